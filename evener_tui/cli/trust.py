"""`evener-tui trust`."""

from __future__ import annotations

import argparse
from pathlib import Path

from evener_tui.cli.confirm import require_yes
from evener_tui.cli.output import say
from evener_tui.config.folders import project_levels
from evener_tui.config.keys import hide_keys
from evener_tui.config.trust import change_users_trust, repository_of, set_trust, trust_of
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.extensions.environment.review import confirm_users_review, project_review, trust_project, users_review
from evener_tui.protocol.review import review_lines


def trust(arguments: argparse.Namespace) -> int:
    cwd = checkout_of(project_folder(arguments.cwd))
    if arguments.user:
        return _confirm_own(cwd, arguments)
    project, trusted = project_levels(cwd)[0], trust_of(cwd) is not None
    if arguments.revoke:
        set_trust(cwd, None)
        withdrawn = f"{repository_of(cwd)} is no longer trusted. A running session notices after /reload."
        say(withdrawn if trusted else f"{project} was not trusted.")
        return 0
    review = project_review(cwd)
    say(f"Trusting {project} gives the model its AGENTS.md and skill descriptions, and loads its settings and roles.")
    for line in map(hide_keys, review_lines(review.items, mark_new=trusted)):
        say(line)
    for problem in review.problems:
        say(problem)
    nothing_new = trusted and all(each.confirmed for each in review.items)
    require_yes("Confirm what is new?" if trusted else "Trust it?", agreed=nothing_new or arguments.yes)
    trust_project(cwd, review_digest=review.digest)
    if nothing_new:
        say("It is trusted already, with nothing new.")
    else:
        say("Trusted. A running session notices after /reload.")
    return 0


def _confirm_own(cwd: Path, arguments: argparse.Namespace) -> int:
    if arguments.revoke:
        change_users_trust(confirmed=())
        say("All that needed your review waits for it again. A running session notices after /reload.")
        return 0
    review = users_review(cwd, arguments.options)
    for line in map(hide_keys, review_lines(review.items)):
        say(line)
    if all(each.confirmed for each in review.items):
        say("Nothing of your own plugins and set-up waits for a review.")
        return 0
    require_yes("Confirm what is new?", agreed=arguments.yes)
    confirm_users_review(cwd, arguments.options, review.digest)
    say("Confirmed. A running session notices after /reload.")
    return 0
