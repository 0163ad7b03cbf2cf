"""A session as one row of the overview."""

from __future__ import annotations

from typing import Annotated

import msgspec

from evener_tui.protocol.reports import Report

Moment = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]  # seconds since the epoch, within what a calendar can show


class TaskProgress(Report, frozen=True):
    """What a session says of itself. The states are those of docs/tasks.md; a later release may have more."""

    state: str = "ended"
    step: str = ""  # its question, its latest call, or the start of its answer
    files_changed: int = 0
    checks: int = 0  # of its skills, those that apply
    checks_met: int = 0
    checks_unmet: int = 0
    jobs: int = 0
    cost_usd: float | None = None
    cost_partial: bool = False


class TaskRow(TaskProgress, frozen=True, kw_only=True):
    id: str
    cwd: str = ""
    title: str = ""
    created: Moment = 0.0
    updated: Moment = 0.0
    live: bool = False
    worktree: str = ""  # its name, if `cwd` is in a task's worktree
    checkout: str = ""  # then, the folder of the checkout that `cwd` stands for


class TaskList(Report, frozen=True):
    tasks: tuple[TaskRow, ...] = ()  # in an update, only those that are new or have changed
    gone: tuple[str, ...] = ()  # in an update, the ids of those that are no longer listed
