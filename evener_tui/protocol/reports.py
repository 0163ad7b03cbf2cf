"""What a session tells its clients about itself. None of it is stored."""

from __future__ import annotations

from typing import Literal

import msgspec

from evener_tui.config.options import Permissions, SandboxMode
from evener_tui.protocol.catalog import Switch
from evener_tui.protocol.events import Availability, Decision, Lane
from evener_tui.protocol.instructions import Instruction, LedgerRow
from evener_tui.protocol.items import Items
from evener_tui.protocol.logins import Account
from evener_tui.protocol.messages import ModelInfo
from evener_tui.protocol.permissions import RuleChoice
from evener_tui.protocol.results import Approval
from evener_tui.protocol.todos import Todo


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
    switch: Switch = "on"


class Carriable(Report, frozen=True):
    """A command or an attached file in the context, which a compaction can keep word for word."""

    invocation: str
    instruction: Instruction
    stays: bool = False  # it is recent, or its turn is unfinished, so it is kept anyway


class CompactionPlan(Report, frozen=True):
    skills: tuple[SkillReport, ...]
    note: str
    tokens_now: int
    tokens_without_reloads: int  # a prediction
    window: int
    usable: int
    possible: bool  # there is something to summarise
    selection: tuple[str, ...] | None = None  # the model's, for an automatic compaction
    carriable: tuple[Carriable, ...] = ()


class ApprovalQuestion(Report, frozen=True, tag="approval"):
    id: str
    approval: Approval
    asker: str = ""  # the delegate's role, if it is one
    task: str = ""  # the start of that delegate's task, which tells it from others of its role


class CompactionQuestion(Report, frozen=True, tag="compaction"):
    id: str
    plan: CompactionPlan


class PlanQuestion(Report, frozen=True, tag="plan"):
    id: str
    plan: str  # in Markdown
    modes: tuple[Permissions, ...]  # those in which the work can go on, strictest first


class Option(Report, frozen=True):
    label: str
    description: str = ""


class Query(Report, frozen=True):
    text: str
    options: tuple[Option, ...] = ()
    multiple: bool = False  # several options may be chosen


class AskQuestion(Report, frozen=True, tag="ask"):
    id: str
    queries: tuple[Query, ...]  # at least one
    asker: str = ""  # as in `ApprovalQuestion`
    task: str = ""
    server: str = ""  # the MCP server that asks, if it is not a model


Question = ApprovalQuestion | CompactionQuestion | PlanQuestion | AskQuestion


class ApprovalAnswer(RuleChoice, frozen=True, tag="approval"):
    decision: Decision
    message: str = ""
    unattended: bool = False  # there is no user to ask, so a denial is not theirs


class CompactionChoice(Report, frozen=True, tag="compaction"):
    """`None` leaves that part as it is."""

    reload_skills: tuple[str, ...] | None = None
    note: str | None = None
    pinned: tuple[str, ...] | None = None
    carry: tuple[str, ...] = ()  # see `Carriable.invocation`


class PlanAnswer(Report, frozen=True, tag="plan"):
    mode: Permissions | None = None  # one of the question's; none keeps planning
    message: str = ""


class Response(Report, frozen=True):
    chosen: tuple[str, ...] = ()  # the labels of options
    text: str = ""


class AskAnswer(Report, frozen=True, tag="ask"):
    responses: tuple[Response, ...] = ()  # in the order of the queries; one that is missing or empty is declined
    message: str = ""  # the user's words in place of the missing ones
    unattended: bool = False  # there is no user to ask
    declined: bool = False  # `message` is then no answer, but a remark


Answer = ApprovalAnswer | CompactionChoice | PlanAnswer | AskAnswer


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
    account: Account | None = None
    can_withdraw: bool = False  # `turn/withdraw` has something to take back
    cost_usd: float | None = None  # of the session so far; none if no request had a price
    cost_partial: bool = False  # some requests had none
    effort: str | None = None
    takes_effort: bool = False
    web_search: bool | None = None  # none: the provider has no search
    jobs: tuple[str, ...] = ()  # the ids of those that are running; the user's own begin with `!`
    skill_names: tuple[str, ...] = ()  # those in the context, or that the next request brings back
    others_waiting: int = 0  # how many other sessions on this host wait for an answer
    todos: tuple[Todo, ...] = ()
    modes: tuple[Permissions, ...] = ()  # those that `thread/mode/set` takes


class ContextPart(Report, frozen=True):
    label: str
    tokens: int


class ContextReport(Report, frozen=True):
    window: int
    reserve: int
    parts: tuple[ContextPart, ...]
    request: str = ""  # the next request's body, if asked for
    ledger: tuple[LedgerRow, ...] = ()


class Spending(Report, frozen=True):
    label: str
    requests: int = 0
    input_tokens: int = 0  # with the cached ones
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0  # of the requests that have a price
    on_plan: int = 0  # requests that a subscription paid for; they are among the unpriced
    unpriced: int = 0  # how many have none
    estimated: int = 0  # how many were priced by us, and not by the provider


class CostReport(Report, frozen=True):
    total: Spending
    by_model: tuple[Spending, ...]
    by_purpose: tuple[Spending, ...]  # conversation, delegates, compaction
    by_turn: tuple[Spending, ...]  # each is labelled with the start of its input
    prices_date: str = ""  # of the shipped table, if the current model's prices are from there
    prices: tuple[float, float] | None = None  # the current model's: see `ModelInfo`


class ProjectPlugins(Report, frozen=True):
    folders: tuple[str, ...]
    spans: tuple[str, ...]
    digest: str


class LocalServer(Report, frozen=True):
    """A model server that answers on the host. The first three are what `provider/add` takes."""

    name: str
    base: str
    base_url: str
    models: tuple[ModelInfo, ...]


class SessionSummary(Report, frozen=True):
    id: str
    cwd: str
    title: str
    created: float
    updated: float
    problem: str = ""  # why it cannot be opened
    headless: bool = False
    branch: str = ""  # git's, when it began
