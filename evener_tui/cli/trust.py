"""`evener-tui trust`."""

from __future__ import annotations

import argparse

from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import say
from evener_tui.config.folders import project_levels
from evener_tui.config.keys import KeyMask
from evener_tui.config.trust import repository_of, set_trust, trust_of
from evener_tui.problem import Problem
from evener_tui.protocol.review import review_lines
from evener_tui.session.environment import project_folder
from evener_tui.session.review import project_review, trust_project


def trust(arguments: argparse.Namespace) -> int:
    cwd = project_folder(arguments.cwd)
    project, trusted = project_levels(cwd)[0], trust_of(cwd) is not None
    if arguments.revoke:
        set_trust(cwd, None)
        withdrawn = f"{repository_of(cwd)} is no longer trusted. A running session notices after /reload."
        say(withdrawn if trusted else f"{project} was not trusted.")
        return 0
    review = project_review(cwd)
    say(f"Trusting {project} gives the model its AGENTS.md and skill descriptions, and loads its settings and roles.")
    for line in map(KeyMask(), review_lines(review.items, mark_new=trusted)):
        say(line)
    nothing_new = trusted and all(each.confirmed for each in review.items)
    if not (nothing_new or arguments.yes or confirm("Confirm what is new?" if trusted else "Trust it?")):
        raise Problem("Nothing was changed. Answer y, or pass --yes, to agree.")
    trust_project(cwd, review_digest=review.digest)
    say(
        "It is trusted already, with nothing new."
        if nothing_new
        else "Trusted. A running session notices after /reload."
    )
    return 0
