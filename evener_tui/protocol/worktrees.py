"""What a host tells its clients about tasks' worktrees."""

from __future__ import annotations

from evener_tui.protocol.changes import Diffs
from evener_tui.protocol.reports import Report

COMMITS_STAY = "It was applied, but that brings only the changes, and not the commits."
CONFLICTS = "Nothing was changed, because of conflicts:"


class WorktreeRow(Report, frozen=True):
    name: str
    branch: str
    path: str
    state: str  # live (a session is in it), idle, or missing (its folder was deleted)
    changed_files: int  # since it was made, committed or not
    commits: int  # that are nowhere else
    own_work: tuple[str, ...]  # a line for each thing that is nowhere else
    can_undo: bool  # it has been applied
    problem: str = ""  # why it could not be examined


class Worktrees(Report, frozen=True):
    worktrees: tuple[WorktreeRow, ...]


class ApplyPreview(Report, frozen=True):
    summary: str
    diffs: Diffs  # of the checkout
    conflicts: tuple[str, ...]  # each file, and why. With any, nothing can be applied.
    digest: str  # for `worktree/apply`, which then does exactly this or nothing


class ApplyOutcome(Report, frozen=True):
    lines: tuple[str, ...]
    can_undo: bool = False
