"""`evener-tui import`."""

from __future__ import annotations

import argparse

from evener_tui.cli.confirm import require_yes
from evener_tui.cli.output import say
from evener_tui.extensions.claude import adoption
from evener_tui.extensions.environment.loading import project_folder


def adopt(arguments: argparse.Namespace) -> int:
    cwd = project_folder(arguments.cwd)
    if arguments.undo:
        adoption.undo(cwd)
        say("Neither your Claude Code set-up nor this project's is loaded now. Their deny rules still hold.")
        say("Trust is as it was: `evener-tui trust --revoke` withdraws it. A running session notices after /reload.")
        return 0
    report = adoption.Proposal(cwd, arguments.options).report()
    if not report.found:
        say("There is no Claude Code set-up in this project or in ~/.claude.")
        return 0
    for line in report.lines:
        say(line)
    if not report.waiting:
        say("It is adopted already, with nothing new.")
        return 0
    require_yes("Adopt it?", agreed=arguments.yes)
    adoption.Proposal(cwd, arguments.options).accept(report.digest)
    say("Adopted. A running session notices after /reload.")
    return 0
