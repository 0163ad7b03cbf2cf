"""What a session tells its clients about itself. None of it is stored."""

from __future__ import annotations

from typing import Literal

import msgspec

from evener_tui.config.options import Permissions, SandboxMode
from evener_tui.protocol.events import Availability, Decision, Lane
from evener_tui.protocol.items import Items
from evener_tui.protocol.results import Approval


class Report(msgspec.Struct, frozen=True, rename="camel"):
    pass


class QueuedInput(Report, frozen=True):
    id: str
    lane: Lane
    input: Items


class SkillReport(Report, frozen=True):
    name: str
    description: str
    state: Literal["never_loaded", "present", "dropped", "permanent"]
    availability: Availability | None = None  # of a loaded skill
    tokens: int = 0  # an estimate, of the text on disk now
    changed: bool = False  # on disk, since it was loaded
    pinned: bool = False
    stays: bool = False  # it is in the recent tail, so a compaction now would keep it anyway
    detail: str = ""  # why it is unavailable
    reloading: bool = False  # the next request brings it back


class CompactionPlan(Report, frozen=True):
    skills: tuple[SkillReport, ...]
    note: str
    tokens_now: int
    tokens_without_reloads: int  # a prediction
    window: int
    usable: int
    possible: bool  # there is something to summarise
    selection: tuple[str, ...] | None = None  # the model's, for an automatic compaction


class ApprovalQuestion(Report, frozen=True, tag="approval"):
    id: str
    approval: Approval
    asker: str = ""  # the delegate's role, if it is one


class CompactionQuestion(Report, frozen=True, tag="compaction"):
    id: str
    plan: CompactionPlan


Question = ApprovalQuestion | CompactionQuestion


class ApprovalAnswer(Report, frozen=True, tag="approval"):
    decision: Decision
    message: str = ""


class CompactionChoice(Report, frozen=True, tag="compaction"):
    """`None` leaves that part as it is."""

    reload_skills: tuple[str, ...] | None = None
    note: str | None = None
    pinned: tuple[str, ...] | None = None


Answer = ApprovalAnswer | CompactionChoice


class Status(Report, frozen=True):
    model: str
    window: int
    window_assumed: bool
    tokens: int
    tokens_estimated: bool  # no server has counted this context yet
    skills_present: int
    permissions: Permissions
    sandbox: SandboxMode
    trusted: bool
    saved: bool  # a journal exists
    busy: bool = False
    activity: str = ""
    can_continue: bool = False  # `turn/continue` has something to do
    question: Question | None = None
    problem: str = ""  # why no input can be taken until the model is changed


class ContextPart(Report, frozen=True):
    label: str
    tokens: int


class ContextReport(Report, frozen=True):
    window: int
    reserve: int
    parts: tuple[ContextPart, ...]
    request: str = ""  # the next request's body, if asked for


class ProjectPlugins(Report, frozen=True):
    folders: tuple[str, ...]
    spans: tuple[str, ...]
    digest: str


class SessionSummary(Report, frozen=True):
    id: str
    cwd: str
    title: str
    created: float
    updated: float
    problem: str = ""  # why it cannot be opened
