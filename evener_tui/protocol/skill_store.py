"""Skills that were added from elsewhere, and changes to them, as clients see those."""

from __future__ import annotations

from typing import Literal

from evener_tui.protocol.changes import FileDiff
from evener_tui.protocol.reports import Report
from evener_tui.protocol.review import Scope

SkillAction = Literal["add", "update", "sync", "remove", "unlock"]  # `unlock` removes the entry, and keeps the files
SkillState = Literal["unchanged", "changed", "outdated", "missing"]  # `outdated`: as installed, but the lock moved on


class AddedSkill(Report, frozen=True):
    name: str
    scope: Scope
    state: SkillState
    source: str
    path: str
    ref: str
    commit: str
    digest: str
    changes: tuple[str, ...]  # a file's name, and then `added`, `changed` or `deleted`


class AddedSkills(Report, frozen=True):
    skills: tuple[AddedSkill, ...] = ()
    problems: tuple[str, ...] = ()  # one for each lock that cannot be read


class SkillOffer(Report, frozen=True):
    name: str
    origin: str
    description: str = ""
    size: str = ""
    scripts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # what `check` says, invisible characters, and what is left out
    diffs: tuple[FileDiff, ...] = ()  # from the installed copy


class SkillsReview(Report, frozen=True):
    folder: str
    offers: tuple[SkillOffer, ...] = ()
    unchanged: tuple[str, ...] = ()  # a sentence for each skill that needs nothing
    refused: tuple[str, ...] = ()  # and for each that the action cannot be done to
    note: str = ""  # about the source
