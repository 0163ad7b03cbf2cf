"""Everything that can happen in a session.

Journals store these and released clients decode them. So a field is never renamed, a new one has a default, and a
`Literal` never gains a value: add a field or an event instead.
"""

from __future__ import annotations

import re
from typing import Any, Literal

import msgspec

from evener_tui.config.options import Options, Permissions
from evener_tui.protocol.catalog import Expansion, SkillVersion
from evener_tui.protocol.checks import CallOutcome, Check, CheckVerdict, MatchedPart
from evener_tui.protocol.hooks import HookReply
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.items import Items
from evener_tui.protocol.messages import (
    AssistantMessage,
    Image,
    ReasoningDelta,
    Retrying,
    Stop,
    TextDelta,
    Usage,
    Value,
)
from evener_tui.protocol.results import Approval, CommandPart, Result
from evener_tui.protocol.todos import Todo

FORMAT_VERSION = 3

Lane = Literal["start", "queue", "steer"]
Route = Literal["user_slash", "user_selection", "model_tool", "compaction_reload", "role_preload"]
Decision = Literal["once", "session", "deny"]
Availability = Literal["already_present", "reloadable", "requires_user_activation", "unavailable", "permanent"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class _Event(msgspec.Struct, frozen=True, omit_defaults=True, tag=_snake_case, gc=False):
    pass


class SessionStarted(_Event, frozen=True):
    """A journal's whole first line: all that a list of sessions reads."""

    version: int
    session_id: str
    cwd: str
    created: float
    title: str = ""
    parent: str | None = None  # of a delegate
    branch: str = ""  # git's, when the session began
    headless: bool = False  # nobody was there: it was started by `evener-tui run`


class OptionsChosen(_Event, frozen=True):
    """The options that a resumed session starts from."""

    options: Options


class Preload(Value, frozen=True):
    skill: SkillVersion
    document: str


class RoleFrozen(_Event, frozen=True):
    """A delegate's permanent prompt."""

    name: str
    prompt: str
    tools: tuple[str, ...] | None
    preloads: tuple[Preload, ...] = ()
    disallowed_tools: tuple[str, ...] = ()
    max_steps: int | None = None
    task: str = ""  # its first words


class MutationApplied(_Event, frozen=True):
    mutation_id: str


class InputAccepted(_Event, frozen=True):
    input_id: str
    lane: Lane
    items: Items


class InputsSteered(_Event, frozen=True):
    """Queued inputs join the running turn. Each keeps its identity, and so its prepared commands."""

    input_ids: tuple[str, ...]


class InputCancelled(_Event, frozen=True):
    input_id: str


class TurnStarted(_Event, frozen=True):
    input_id: str | None  # None: another try at what is still unanswered


class ExpansionStarted(_Event, frozen=True):
    input_id: str
    name: str


class ExpansionFinished(_Event, frozen=True):
    input_id: str
    expansion: Expansion


class InputAdmitted(_Event, frozen=True):
    input_id: str
    items: Items
    expansions: tuple[Expansion, ...] = ()
    steering: bool = False


class InputFailed(_Event, frozen=True):
    """Nothing of this input is sent from now on, even if it had been admitted."""

    input_id: str
    items: Items
    message: str
    error_code: str
    steering: bool = False


class Carrier(Value, frozen=True):
    """Marks a message that holds a skill's whole document."""

    invocation: str
    skill: SkillVersion


class ContextAdded(_Event, frozen=True):
    """A message from the runtime to the model."""

    kind: Literal["skill", "notice", "nudge", "inventory"]
    text: str
    carrier: Carrier | None = None
    input_id: str | None = None
    planning: bool | None = None  # if it tells the model that plan mode has begun or ended
    jobs: tuple[str, ...] = ()  # those whose end it tells of
    images: tuple[Image, ...] = ()  # of an MCP server's resource
    prolongs: bool = False  # the model has replied, and yet another reply is due


class SkillOutcome(_Event, frozen=True):
    """Where one invocation stands. A later outcome for the same invocation replaces it.

    `pending` and a provisional `already_present` are obligations: a real request must still hold the body.
    """

    invocation: str
    name: str
    route: Route
    status: Literal["pending", "already_present", "delivered", "failed"]
    error_code: str | None
    message: str = ""
    provisional: bool = False
    skill: SkillVersion | None = None
    previous: SkillVersion | None = None  # what was loaded before, if it differs
    tokens: int = 0  # an estimate
    unlike_lock: str = ""  # how its files differ from those in `skills.lock`


class InstructionOutcome(_Event, frozen=True):
    """As `SkillOutcome`, for every other kind of instruction. The first, `pending`, directly follows its text."""

    invocation: str
    instruction: Instruction
    status: Literal["pending", "delivered", "failed"]
    error_code: str | None
    message: str = ""


Outcome = SkillOutcome | InstructionOutcome


class SkillActivated(_Event, frozen=True):
    """A server answered a request that held this body whole, and its count of tokens showed no cut."""

    invocation: str
    name: str
    route: Route
    skill: SkillVersion


class SkillPinned(_Event, frozen=True):
    name: str
    pinned: bool


class ReloadsRequested(_Event, frozen=True):
    """These loaded skills are read from disk again for the next request."""

    names: tuple[str, ...]


class WindowLearned(_Event, frozen=True):
    """The server showed that it takes less than it was thought to. This holds until a model is chosen again."""

    tokens: int | None  # none: forget it
    by_cutting: bool = False  # it cut a prompt, where others refuse it
    instead_of: int | None = None  # what the settings or the server's list said; once that changes, this is void


class ResultsLeftOut(_Event, frozen=True):
    """These results of the latest calls are replaced by `instead`, so that the request can be sent."""

    call_ids: tuple[str, ...]
    instead: str


class ModelReplied(_Event, frozen=True):
    message: AssistantMessage
    usage: Usage | None = None
    stop: Stop | Literal["interrupted"] = "end"
    prompt_digest: str = ""  # of the model, prompt and tools that `usage` counts; empty if it is not believed
    model: str = ""


class UsageRecorded(_Event, frozen=True):
    """A request that this journal has no `ModelReplied` for: a compaction's, or any of a delegate's."""

    purpose: Literal["turn", "note", "summary"]
    model: str
    usage: Usage | None  # none if the server did not say
    call_id: str | None = None  # of the `delegate` call that it was made for
    failed: bool = False  # an attempt that brought no reply: it costs money, but is no step

    @property
    def is_step(self) -> bool:
        return self.purpose == "turn" and not self.failed


class ApprovalRequested(_Event, frozen=True):
    call_id: str
    approval: Approval


class ApprovalAnswered(_Event, frozen=True):
    call_id: str
    decision: Decision
    message: str = ""


class AccessGranted(_Event, frozen=True):
    """Holds for this session and its delegates."""

    grant: str


class AccessRevoked(_Event, frozen=True):
    grant: str


class ModeChosen(_Event, frozen=True):
    mode: Permissions


class PlanAccepted(_Event, frozen=True):
    plan: str


class CallStarted(_Event, frozen=True):
    """Saved before a call that can change something. With no `ToolFinished` after it, the outcome is unknown."""

    call_id: str


class DelegateStarted(_Event, frozen=True):
    call_id: str
    session_id: str
    position: int = 0  # in its journal, where this task begins: later than the start if it was given another


class JobStarted(_Event, frozen=True):
    """Saved before it runs. With no `JobEnded` after it, the next run reports it as lost, and never starts it again."""

    job_id: str
    command: str
    by_user: bool = False  # typed after `!`
    private: bool = False  # typed after `!!`: the model hears nothing of it
    left_behind: bool = False  # the command has ended, and this is what it left running, such as a daemon
    delegate: str = ""  # the id of its session, if it is one. That alone does go on in the next run.


class JobEnded(_Event, frozen=True):
    job_id: str
    outcome: str  # "exit 0", "stopped", or that it was lost
    exit_code: int | None = None
    seconds: float = 0.0
    output: str = ""  # of the user's own command, or a delegate's report
    cut: str = ""  # what `output` lacks
    parts: tuple[CommandPart, ...] = ()  # as in `Result`. A job that was left behind has none: its call has them.


class ToolFinished(_Event, frozen=True):
    call_id: str
    name: str
    result: Result
    seconds: float = 0.0
    carrier: Carrier | None = None
    trace: tuple[str, ...] = ()  # what a delegate did, a line a step


class HookStarted(_Event, frozen=True):
    """Saved before it runs. A delegate's are in its parent's journal."""

    run_id: str  # it ends in the hook's id
    event: str
    name: str

    def cut_short(self) -> HookFinished:
        return HookFinished(self.run_id, self.event, self.name, HookReply("interrupted"))


class HookFinished(_Event, frozen=True):
    run_id: str
    event: str
    name: str
    reply: HookReply
    seconds: float = 0.0


class ChecksLoaded(_Event, frozen=True):
    """A skill's checks, as they are from now on. All three kinds about checks are in the session's own journal."""

    name: str
    skill: str  # its name across upgrades and projects
    checks: tuple[Check, ...] = ()
    problem: str = ""  # why they could not be read
    delegate: str = ""  # the id of the one that loaded the skill


class CallMatched(_Event, frozen=True):
    """A call matches some rules of those checks. A later one with the same id replaces it."""

    id: str
    label: str
    matches: dict[str, CallOutcome]  # by rule
    delegates: tuple[str, ...] = ()  # the ids of the one that made it, and of its parent
    recordings: tuple[int, ...] = ()  # the position of its `RecordingStarted`, and of its job's
    job_id: str = ""
    parts: tuple[MatchedPart, ...] = ()  # of its command, in order
    written: dict[str, bool] = {}  # the files that a file tool wrote, and whether each was new


class SkillChecked(_Event, frozen=True):
    name: str
    checks: tuple[CheckVerdict, ...]
    skill: str = ""
    problem: str = ""
    delegate: str = ""

    @property
    def unmet(self) -> int:
        return sum(each.status == "unmet" for each in self.checks)


class OutputRequested(_Event, frozen=True):
    """The answer to this input must be a JSON value that is valid by this schema."""

    input_id: str
    schema: dict[str, Any]


class OutputAccepted(_Event, frozen=True):
    """The latest reply, as such a value. A hook or a check may still send the model back."""

    value: Any


class TodosSet(_Event, frozen=True):
    todos: tuple[Todo, ...]  # the whole list


class NotePinned(_Event, frozen=True):
    note: str  # empty clears it
    generation: int
    by_user: bool = False  # the user and the model each have a note, and neither overwrites the other's


class Selection(Value, frozen=True):
    """Which skills to reload after a compaction."""

    state: Literal["valid", "absent", "invalid"] = "absent"
    names: tuple[str, ...] = ()
    error_code: Literal["invalid_selection", "unknown_skill"] | None = None


class CompactionRequested(_Event, frozen=True):
    request_id: str
    origin: Literal["user", "tool", "automatic"]
    selection: Selection
    instructions: str = ""
    confirmed: bool = False  # the user was asked about this automatic one
    carry: tuple[str, ...] = ()  # the invocations of commands and files to keep word for word
    summary: str = ""  # if it came with the note. It is void once the conversation has gone on.


class CompactionCancelled(_Event, frozen=True):
    request_id: str
    reason: Literal["superseded", "forced_not_published"]
    message: str


class CompactionPublished(_Event, frozen=True):
    """Replaces the context, consumes the request and the note, and opens the handoff."""

    request_id: str
    summary: str
    note: str
    kept: tuple[int, ...]  # positions in the old context that stay, after the summary
    selection: Selection
    tokens_before: int
    tokens_after: int  # an estimate, with the reloads
    reloading: tuple[str, ...] = ()  # pinned and selected: they go with the next request
    retained: tuple[str, ...] = ()  # still whole in the tail
    dropped: tuple[str, ...] = ()  # loaded, and no longer in context
    extractive: bool = False  # the summary is excerpts, not the model's
    dropped_instructions: tuple[Instruction, ...] = ()  # of every kind, with skills' files that had been read
    carried: tuple[Instruction, ...] = ()  # kept because the user asked


class InventoryRow(Value, frozen=True):
    name: str
    description: str
    provenance: Literal["ordinary", "preload"]
    availability: Availability
    detail: str = ""


class HandoffDelivered(_Event, frozen=True):
    request_ids: tuple[str, ...]
    inventory: tuple[InventoryRow, ...] = ()  # what the reminder listed, if there was one


class Notice(_Event, frozen=True, tag="warning"):
    """Something to tell the user. `warning` shows at every detail level, `info` from intent on."""

    code: str
    message: str
    level: Literal["warning", "info", "advisory"] = "warning"
    category: str | None = None
    details: tuple[str, ...] = ()  # one for each diagnostic, when many are folded into this row
    subject: str = ""  # what it is about, if that is to be told only once


class Record(Value, frozen=True):
    """A list of changes to files, in the content store."""

    digest: str
    depth: int = 0  # its paths start this many folders above the session's directory


class RecordingStarted(_Event, frozen=True):
    """A command is about to run. Until a `FilesRecorded` for it that does not go on, not all it changed is known."""

    command: str
    job_id: str = ""  # if it has become a job


class FilesRecorded(_Event, frozen=True):
    """What a write is about to change, or what a command did. A delegate's are in its parent's journal."""

    record: Record | None = None  # none if nothing changed
    files: tuple[str, ...] = ()  # the names of the first of them
    count: int = 0
    began: int | None = None  # for a command: the position of its `RecordingStarted` among the session's events
    gap: str = ""  # what was not recorded, and why
    goes_on: bool = False  # its job is still running
    reaches_further: bool = False  # it ran a program that may change what no scan sees
    unwatched: tuple[str, ...] = ()  # the folders that such a program may have changed, and that are too large to watch


class LeftFile(Value, frozen=True):
    path: str
    reason: str
    conflict: bool = False
    unsure: bool = False  # it would have gone back if the user had added it


class Rewind(Value, frozen=True):
    id: str  # of the mutation that asked for it
    to: int  # the position of an event: things go back to how they were just before it
    input_id: str  # the first input that is taken back, or for a redo brought back
    files: bool
    conversation: bool
    redo: bool  # it reverses the latest rewind that still stands
    summary: str
    record: Record | None = None  # of the changes that it makes
    left: tuple[LeftFile, ...] = ()
    differing: tuple[str, ...] = ()  # the files that will not be as the conversation has them
    copies: str = ""  # the folder with what it replaces
    stays: tuple[str, ...] = ()  # a sentence for each other thing of the agent's that does not go back


class RewindStarted(_Event, frozen=True):
    """Saved before a file is touched. With no `Rewound` after it, it is finished when the session is next opened."""

    rewind: Rewind


class Rewound(_Event, frozen=True):
    rewind: Rewind
    message: str
    left: tuple[LeftFile, ...] = ()  # with those that only turned out so on the way
    restored: tuple[str, ...] = ()  # the URIs of the files that it wrote
    failed: bool = False  # it was reversed, so nothing has changed


class TurnFinished(_Event, frozen=True):
    status: Literal["completed", "interrupted", "failed"]
    message: str = ""  # why it failed, unless an `InputFailed` beside it says so
    error_code: str | None = None
    cost_usd: float | msgspec.UnsetType | None = msgspec.UNSET  # with its delegates and summaries; null if unknown
    seconds: float = 0.0


Event = (
    SessionStarted
    | OptionsChosen
    | RoleFrozen
    | MutationApplied
    | InputAccepted
    | InputsSteered
    | InputCancelled
    | TurnStarted
    | ExpansionStarted
    | ExpansionFinished
    | InputAdmitted
    | InputFailed
    | ContextAdded
    | SkillOutcome
    | InstructionOutcome
    | SkillActivated
    | SkillPinned
    | ReloadsRequested
    | WindowLearned
    | ResultsLeftOut
    | ModelReplied
    | UsageRecorded
    | ApprovalRequested
    | ApprovalAnswered
    | AccessGranted
    | AccessRevoked
    | ModeChosen
    | PlanAccepted
    | CallStarted
    | DelegateStarted
    | JobStarted
    | JobEnded
    | ToolFinished
    | HookStarted
    | HookFinished
    | ChecksLoaded
    | CallMatched
    | SkillChecked
    | OutputRequested
    | OutputAccepted
    | TodosSet
    | NotePinned
    | CompactionRequested
    | CompactionCancelled
    | CompactionPublished
    | HandoffDelivered
    | Notice
    | RecordingStarted
    | FilesRecorded
    | RewindStarted
    | Rewound
    | TurnFinished
)


class ToolOutput(_Event, frozen=True):
    """The latest output of a running call or `!` command, in place of any before; for a delegate, a line a step."""

    call_id: str
    text: str


class CallDenied(_Event, frozen=True):
    """A call, a delegate's too, or a command's connection to a host."""

    tool: str
    subject: str
    reason: str
    allow: tuple[str, ...] = ()  # the rules that, given together as --allow, would have let it run


# What clients see as it happens and no journal keeps.
Live = TextDelta | ReasoningDelta | Retrying | ToolOutput | CallDenied | Notice
