"""AppWire's methods and the types that they carry. The published schema is made from this file."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, Protocol, TypeVar

import msgspec

from evener_tui.config.options import Effort, Options, Permissions
from evener_tui.problem import Problem
from evener_tui.protocol.authoring import MemoryFiles, SkillSurvey, SkillText
from evener_tui.protocol.carry import FilePiece, Parcel
from evener_tui.protocol.catalog import Inventory, Switch
from evener_tui.protocol.changes import Diffs, RewindOutcome, RewindPoints, RewindPreview
from evener_tui.protocol.checks import ChecksDraft
from evener_tui.protocol.events import Event, Live, Notice
from evener_tui.protocol.hooks import HookRow
from evener_tui.protocol.items import CommandItem, FileItem, ImageItem, Items, SkillItem
from evener_tui.protocol.jobs import JobList, JobOutput
from evener_tui.protocol.logins import BegunLogin, Credentials, LoginProvider, Logins, Registration
from evener_tui.protocol.messages import ModelInfo
from evener_tui.protocol.permissions import PermissionsReport
from evener_tui.protocol.plugins import PluginList, PluginReview
from evener_tui.protocol.reports import (
    Answer,
    CompactionPlan,
    ContextReport,
    CostReport,
    LocalServer,
    QueuedInput,
    SkillReport,
    Status,
)
from evener_tui.protocol.review import ImportReport, Review, Scope
from evener_tui.protocol.servers import LoginAddress, ResourceList, ServerList
from evener_tui.protocol.skill_store import AddedSkills, SkillAction, SkillsReview
from evener_tui.protocol.tasks import TaskList
from evener_tui.protocol.worktrees import ApplyOutcome, ApplyPreview, Worktrees

PROTOCOL_VERSION = 2
MESSAGE_LIMIT = 32 << 20

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
FAILED = -32000
NOT_SAVED = -32001  # nothing was recorded: the same mutation can be sent again
HOLDS_KEY = -32002  # nothing was recorded: see `Input.refuse_keys`
CONFLICT = -32013
UNREACHABLE = -32014


class WireError(Problem):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def new_mutation_id() -> str:
    return os.urandom(8).hex()


MutationId = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]


class Message(msgspec.Struct, frozen=True, rename="camel"):
    pass


GATED_ITEMS: dict[type, str] = {SkillItem: "skill", CommandItem: "command", FileItem: "file"}  # each has a capability


class Capabilities(Message, frozen=True):
    """Absent reads as false."""

    skill_input: bool = False
    command_input: bool = False
    file_input: bool = False

    def check(self, items: Items) -> None:
        for item in items:
            if (kind := GATED_ITEMS.get(type(item))) and not getattr(self, f"{kind}_input"):
                raise WireError(
                    INVALID_PARAMS,
                    f"The target does not accept selections: {kind} input is unsupported on this target. "
                    "Upgrade or restart its session, then send again.",
                )


class PluginInfo(Message, frozen=True):
    name: str
    description: str
    enabled: bool


class Setup(Message, frozen=True):
    """What a session discovered, or would."""

    capabilities: Capabilities = Capabilities()
    diagnostics: Inventory = Inventory()
    notices: tuple[Notice, ...] = ()
    plugins: tuple[PluginInfo, ...] = ()
    options: Options = Options()
    hints: bool = False  # whether a client should offer the skill that a draft seems to be for
    resource_servers: tuple[str, ...] = ()  # the MCP servers that have resources
    output_due: bool = False  # unfinished work has an output schema; it is up to date when the session opens


class ThreadState(Setup, frozen=True):
    status: Status | None = None  # none unless the thread is live
    queue: tuple[QueuedInput, ...] = ()


class Thread(Message, frozen=True):
    ref: str
    id: str = ""
    cwd: str = ""
    title: str = ""
    created: float = 0.0
    updated: float = 0.0
    live: bool = False
    problem: str = ""  # why it cannot be opened
    evener: ThreadState = ThreadState()
    state: str = ""  # in a list: working, waiting (for the user), idle or ended
    headless: bool = False
    passage: str = ""  # in a search: where the words were found
    worktree: str = ""  # its name, if `cwd` is in a task's worktree
    checkout: str = ""  # then, the folder of the checkout that `cwd` stands for


class Update(Message, frozen=True, omit_defaults=True):
    """The `thread/update` notification. Each optional part is there only if it changed."""

    ref: str
    serial: int
    events: tuple[Event, ...] = ()
    live: tuple[Live, ...] = ()  # later than `events`
    status: Status | None = None
    queue: tuple[QueuedInput, ...] | None = None
    setup: Setup | None = None
    lost: bool = False  # no more updates will come: resume the thread, and read on
    cursor: int = 0  # of the first of `events`, so that a gap shows
    tasks: TaskList | None = None  # with no `ref`, for a client that watches `task/list`


class Nothing(Message, frozen=True):
    pass


class Greeting(Message, frozen=True):
    protocol_version: int = PROTOCOL_VERSION  # the newest that the client speaks
    knows_auto: bool = False  # the permission mode; without that, a session that uses it is refused


class Hello(Message, frozen=True):
    protocol_version: int = 0  # the newest that both speak
    server_version: str = ""


class Target(Message, frozen=True):
    cwd: str = "."
    options: Options = Options()


class Start(Target, frozen=True):
    input: Items = ()
    client_mutation_id: MutationId = msgspec.field(default_factory=new_mutation_id)
    client_id: str = ""
    headless: bool = False
    clearing: bool = False  # it takes the place of another session, as after `/clear`
    prefers_auto: bool = False  # that mode, if none is set and the host can enforce it
    offers_auto: bool = False  # it can be switched to, though the session does not start in it


class Resume(Target, frozen=True):
    ref: str = ""  # or what `--resume` takes; empty means the latest in `cwd`
    client_id: str = ""
    moved: bool = False  # if the session's folder is gone, `cwd` is where it is now
    paused: bool = False  # unfinished work does not go on until something is sent
    prefers_auto: bool = False  # as in `Start`, for a session that was last in that mode


class Fork(Resume, frozen=True):
    pass


class Opened(Message, frozen=True):
    thread: Thread


class Threads(Message, frozen=True):
    threads: tuple[Thread, ...]


class ListTasks(Message, frozen=True):
    watch: bool = False  # changes follow as updates, for as long as the connection lasts


class OnThread(Message, frozen=True):
    ref: str


class Read(OnThread, frozen=True):
    cursor: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0)] = 5000


class Page(Opened, frozen=True):
    events: tuple[Event, ...] = ()
    cursor: int = 0  # of the next page
    more: bool = False
    live: tuple[Live, ...] = ()  # of the step under way
    serial: int = 0  # updates up to this one are already in the thread as read


class Mutation(OnThread, frozen=True):
    client_mutation_id: MutationId = msgspec.field(default_factory=new_mutation_id)


class Input(Mutation, frozen=True):
    input: Items = ()
    refuse_keys: bool = False  # refuse it if its text holds a key that is set up on the host


class OnQueued(Mutation, frozen=True, kw_only=True):
    input_id: str  # the `clientMutationId` that queued it


class Compact(Mutation, frozen=True):
    instructions: str = ""
    reload_skills: tuple[str, ...] | None = None
    note: str | None = None
    pinned: tuple[str, ...] | None = None
    carry: tuple[str, ...] = ()


class Applied(Message, frozen=True):
    ref: str = ""
    client_mutation_id: str = ""


class Reply(OnThread, frozen=True):
    question_id: str
    answer: Answer


class Leave(OnThread, frozen=True):
    interrupt: bool = False  # stop the turn and the jobs, unless another client is still there


class OnJob(OnThread, frozen=True):
    job_id: str


class RunShell(Mutation, frozen=True, kw_only=True):
    command: str
    private: bool = False  # keep it from the model


class Named(OnThread, frozen=True):
    name: str


ServerChange = Literal["on", "off", "restart", "logout", "cancel login"]


class ChangeServer(Named, frozen=True):
    change: ServerChange


class AddServers(OnThread, frozen=True):
    servers: dict[str, Any]  # as `mcpServers` in mcp.json, but with no variables to fill in

    def __repr__(self) -> str:
        """Without the entries, which hold keys."""
        return f"AddServers({list(self.servers)})"


class LoginRedirect(Named, frozen=True):
    address: str  # that the browser was sent back to

    def __repr__(self) -> str:
        """Without the address, which holds a code."""
        return f"LoginRedirect({self.name!r})"


class Pin(Named, frozen=True):
    pinned: bool


class SwitchSkill(Named, frozen=True):
    switch: Switch


class CreateSkill(Named, frozen=True):
    description: Annotated[str, msgspec.Meta(max_length=100_000)]
    scope: Scope = "project"


class OpenSkill(Named, frozen=True):
    with_text: bool = False  # for a client that cannot open the host's file


class SaveSkill(Named, frozen=True):
    text: str
    digest: str


class SaveChecks(Named, frozen=True):
    text: str


class SetChecks(OnThread, frozen=True):
    is_last_turn: bool = False  # every verdict is reported, and a check that is pending is unmet
    required: bool = False  # a check that is unmet or unreadable fails the turn


class SetOutput(OnThread, frozen=True):
    schema: dict[str, Any]
    input_id: str = ""  # the `clientMutationId` of an input that is yet to be sent; if empty, the latest input


class ReadContext(OnThread, frozen=True):
    with_request: bool = False


class SetTrust(OnThread, frozen=True):
    trusted: bool
    review_digest: str = ""  # from `thread/review/read`: confirms all that it lists
    scope: Scope = "project"


class SetImport(OnThread, frozen=True):
    adopted: bool
    digest: str = ""  # from `thread/import/read`


class Hooks(Message, frozen=True):
    hooks: tuple[HookRow, ...]


class ReadReview(OnThread, frozen=True):
    scope: Scope = "project"


class ReadDiff(OnThread, frozen=True):
    whole_session: bool = False


class RewindChoice(Message, frozen=True):
    input_id: str = ""  # go back to before this input; if empty, by `turns`
    turns: Annotated[int, msgspec.Meta(ge=1)] = 1
    files: bool = True
    conversation: bool = True
    redo: bool = False  # reverse the latest rewind, whatever the rest says
    added: tuple[str, ...] = ()  # the paths of the unsure changes to take back too
    add_all: bool = False


class PreviewRewind(OnThread, frozen=True):
    choice: RewindChoice = RewindChoice()


class StartRewind(Mutation, frozen=True):
    choice: RewindChoice = RewindChoice()
    digest: str = ""  # of a preview: if the rewind would now be another, it is a conflict


class Search(Message, frozen=True):
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


class Tail(Message, frozen=True):
    events: tuple[Event, ...] = ()  # the last of a long session; none if all of it is quick to read


class Glimpse(Message, frozen=True):
    said: tuple[str, ...]  # the start of each of the latest messages
    saved_copies: int  # of files that its rewinds replaced, which go with it if it is deleted


class Skills(Message, frozen=True):
    skills: tuple[SkillReport, ...]


class Lines(Message, frozen=True):
    lines: tuple[str, ...]


class Models(Message, frozen=True):
    models: tuple[ModelInfo, ...]
    problems: tuple[str, ...]


class SavedLogin(Models, frozen=True):
    is_first: bool = False  # to that provider, on this host


class StartLogin(Message, frozen=True):
    account: Registration  # with only a provider, for a new one


class SaveLogin(Message, frozen=True):
    credentials: Credentials


class OnLogin(Message, frozen=True):
    provider: LoginProvider


class PastedLogin(OnLogin, frozen=True):
    text: str  # the address that the browser was sent back to, or the code that it showed

    def __repr__(self) -> str:
        return f"PastedLogin({self.provider!r})"


class LocalServers(Message, frozen=True):
    servers: tuple[LocalServer, ...]


class NewProvider(Message, frozen=True):
    name: str
    base: str  # one of the presets
    base_url: str | None = None
    key: str = ""

    def __repr__(self) -> str:
        """Without the key, which is not set up yet and so would not be masked in a log."""
        return f"NewProvider({self.name!r})"


class SetMode(OnThread, frozen=True):
    mode: Permissions | None = None  # none: the next in the cycle


class SetEffort(OnThread, frozen=True):
    effort: Effort | None = None  # none: the model's own default


class SetWebSearch(OnThread, frozen=True):
    on: bool


class PathQuery(Message, frozen=True):
    cwd: str
    path: Annotated[str, msgspec.Meta(max_length=4096)]


class ReviewPlugin(Message, frozen=True):
    name: str  # with or without `@market`
    of: Literal["offer", "upgrade", "installed"] = "offer"  # `upgrade` first fetches its marketplace again
    operation_id: MutationId = msgspec.field(default_factory=new_mutation_id)


PluginAction = Literal[
    "install", "enable", "disable", "remove", "marketplace add", "marketplace refresh", "marketplace remove"
]


class ChangePlugins(Message, frozen=True):
    action: PluginAction
    target: Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
    digest: str = ""  # to install: that of the review which the user agreed to
    cwd: str = "."  # where a marketplace's relative path starts
    operation_id: MutationId = msgspec.field(default_factory=new_mutation_id)


class ReviewSkills(Message, frozen=True):
    action: SkillAction
    cwd: str = "."
    scope: Scope | None = None  # none: the project's, unless only the user's lock has something to act on
    source: Annotated[str, msgspec.Meta(max_length=4096)] = ""  # to add from
    names: tuple[str, ...] = ()  # none: all
    operation_id: MutationId = msgspec.field(default_factory=new_mutation_id)

    def __repr__(self) -> str:
        """Without the source, which may hold a token."""
        return f"ReviewSkills({self.action!r})"


class ChangeSkills(Message, frozen=True):
    review_id: str  # the `operationId` of this connection's latest review
    names: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]  # those of its offers that the user agreed to
    operation_id: MutationId = msgspec.field(default_factory=new_mutation_id)


class Progress(Message, frozen=True):
    operation_id: str
    cancel: bool = False


class InFolder(Message, frozen=True):
    cwd: str = "."  # in a checkout, or in one of its worktrees


class ApplyWorktree(InFolder, frozen=True, kw_only=True):
    name: str
    undo: bool = False  # take its last apply back instead
    digest: str = ""  # of a preview: if the apply would now be another, it fails


class RemoveWorktree(InFolder, frozen=True, kw_only=True):
    name: str
    discard: bool = False  # save what is nowhere else under a ref, and do not refuse


class FromLaptop(Message, frozen=True):
    laptop: str  # 12 random hexadecimal digits, a hyphen and its name


class CompareParcels(FromLaptop, frozen=True):
    digest: str  # of all that the laptop would have there


class HeldParcels(Message, frozen=True):
    digests: dict[str, str] | None  # by place; none if there is no difference


class UpdateParcels(FromLaptop, frozen=True):
    parcels: dict[str, Parcel] = {}  # by place
    removed: tuple[str, ...] = ()


class MissingFiles(Message, frozen=True):
    received: dict[str, int]  # by digest: how many of its bytes are there


class SendPieces(FromLaptop, frozen=True):
    pieces: tuple[FilePiece, ...]


class UseCarried(OnThread, frozen=True):
    laptop: str
    selections: dict[str, Items] = {}  # by name: the answer lists those that would not get this laptop's
    used: bool = True


class Preview(Message, frozen=True):
    cwd: str
    model: str
    setup: Setup


P = TypeVar("P", bound=Message)
R = TypeVar("R")

METHODS: dict[str, Method[Any, Any]] = {}


@dataclass(frozen=True)
class Method(Generic[P, R]):
    name: str
    params: type[P]
    result: type[R]
    slow: bool = False  # it changes no journal and may take a while, so later requests do not wait for it

    def __post_init__(self) -> None:
        METHODS[self.name] = self


INITIALIZE = Method("initialize", Greeting, Hello)
CATALOG_READ = Method("catalog/read", Target, Preview, slow=True)
MODEL_LIST = Method("model/list", Target, Models, slow=True)
PROVIDER_FIND = Method("provider/find", Nothing, LocalServers, slow=True)
PROVIDER_ADD = Method("provider/add", NewProvider, Models)
LOGIN_LIST = Method("login/list", Nothing, Logins)
LOGIN_START = Method("login/start", StartLogin, BegunLogin)
LOGIN_PASTE = Method("login/paste", PastedLogin, Nothing)
LOGIN_CANCEL = Method("login/cancel", OnLogin, Nothing)
LOGIN_WAIT = Method("login/wait", OnLogin, Credentials, slow=True)
LOGIN_SAVE = Method("login/save", SaveLogin, SavedLogin, slow=True)
LOGIN_REMOVE = Method("login/remove", OnLogin, Lines, slow=True)
PLUGIN_LIST = Method("plugin/list", Nothing, PluginList, slow=True)
PLUGIN_REVIEW = Method("plugin/review", ReviewPlugin, PluginReview, slow=True)
PLUGIN_CHANGE = Method("plugin/change", ChangePlugins, Lines, slow=True)
PLUGIN_PROGRESS = Method("plugin/progress", Progress, Lines)
WORKTREE_LIST = Method("worktree/list", InFolder, Worktrees, slow=True)
WORKTREE_PREVIEW = Method("worktree/preview", ApplyWorktree, ApplyPreview, slow=True)
WORKTREE_APPLY = Method("worktree/apply", ApplyWorktree, ApplyOutcome, slow=True)
WORKTREE_REMOVE = Method("worktree/remove", RemoveWorktree, Lines, slow=True)
SKILLS_ADDED = Method("skillStore/list", Target, AddedSkills, slow=True)
SKILLS_REVIEW = Method("skillStore/review", ReviewSkills, SkillsReview, slow=True)
SKILLS_CHANGE = Method("skillStore/change", ChangeSkills, Lines, slow=True)
CARRY_COMPARE = Method("carry/compare", CompareParcels, HeldParcels, slow=True)
CARRY_UPDATE = Method("carry/update", UpdateParcels, MissingFiles, slow=True)
CARRY_SEND = Method("carry/send", SendPieces, Nothing, slow=True)
CARRY_DELETE = Method("carry/delete", FromLaptop, Nothing, slow=True)
CARRY_USE = Method("thread/carry/use", UseCarried, Lines)
PATH_COMPLETE = Method("path/complete", PathQuery, Lines, slow=True)
IMAGE_READ = Method("image/read", PathQuery, ImageItem, slow=True)
TASK_LIST = Method("task/list", ListTasks, TaskList, slow=True)
THREAD_LIST = Method("thread/list", Nothing, Threads)
THREAD_START = Method("thread/start", Start, Opened)
THREAD_RESUME = Method("thread/resume", Resume, Opened)
THREAD_FORK = Method("thread/fork", Fork, Opened)
THREAD_SEARCH = Method("thread/search", Search, Threads, slow=True)
THREAD_GLIMPSE = Method("thread/glimpse", OnThread, Glimpse, slow=True)
THREAD_TAIL = Method("thread/tail", Resume, Tail, slow=True)
THREAD_RENAME = Method("thread/rename", Named, Nothing)
THREAD_DELETE = Method("thread/delete", OnThread, Nothing)
THREAD_READ = Method("thread/read", Read, Page)
THREAD_LEAVE = Method("thread/leave", Leave, Nothing)
THREAD_DETACH = Method("thread/detach", OnThread, Nothing)
THREAD_ANSWER = Method("thread/answer", Reply, Nothing)
THREAD_RELOAD = Method("thread/reload", OnThread, Lines)
CONTEXT_READ = Method("thread/context/read", ReadContext, ContextReport)
COST_READ = Method("thread/cost/read", OnThread, CostReport)
COMPACT_PLAN = Method("thread/compact/plan", OnThread, CompactionPlan)
COMPACT_START = Method("thread/compact/start", Compact, Applied)
MODEL_SET = Method("thread/model/set", Named, Nothing)
EFFORT_SET = Method("thread/effort/set", SetEffort, Nothing)
WEB_SEARCH_SET = Method("thread/webSearch/set", SetWebSearch, Nothing)
MODE_SET = Method("thread/mode/set", SetMode, Nothing)
SKILL_LIST = Method("thread/skill/list", OnThread, Skills)
SKILL_READ = Method("thread/skill/read", Named, Lines)
SKILL_PIN = Method("thread/skill/pin", Pin, Nothing)
SKILL_SURVEY = Method("thread/skill/survey", OnThread, SkillSurvey, slow=True)
SKILL_LOOK = Method("thread/skill/look", OnThread, Nothing)
SKILL_SWITCH = Method("thread/skill/switch", SwitchSkill, Nothing)
SKILL_CREATE = Method("thread/skill/create", CreateSkill, SkillText)
SKILL_OPEN = Method("thread/skill/open", OpenSkill, SkillText)
SKILL_SAVE = Method("thread/skill/save", SaveSkill, Nothing)
MEMORY_LIST = Method("thread/memory/list", OnThread, MemoryFiles)
MEMORY_OPEN = Method("thread/memory/open", OpenSkill, SkillText)
MEMORY_SAVE = Method("thread/memory/save", SaveSkill, Nothing)
FOLDER_ADD = Method("thread/folder/add", Named, Lines)
FOLDER_REMOVE = Method("thread/folder/remove", Named, Nothing)
CHECKS_DRAFT = Method("thread/checks/draft", Named, ChecksDraft, slow=True)
CHECKS_SAVE = Method("thread/checks/save", SaveChecks, Nothing)
CHECKS_SET = Method("thread/checks/set", SetChecks, Nothing)
MODEL_REQUIRE = Method("thread/script/requireModel", OnThread, Nothing)
OUTPUT_SET = Method("thread/script/setOutput", SetOutput, Nothing)
PERMISSIONS_READ = Method("thread/permissions/read", OnThread, PermissionsReport)
PERMISSIONS_REMOVE = Method("thread/permissions/remove", Named, Nothing)
PERMISSIONS_EXPLAIN = Method("thread/permissions/explain", Named, Lines, slow=True)
REVIEW_READ = Method("thread/review/read", ReadReview, Review)
TRUST_SET = Method("thread/trust/set", SetTrust, Nothing)
IMPORT_READ = Method("thread/import/read", OnThread, ImportReport, slow=True)
IMPORT_SET = Method("thread/import/set", SetImport, Nothing)
HOOK_LIST = Method("thread/hook/list", OnThread, Hooks)
DIFF_READ = Method("thread/diff/read", ReadDiff, Diffs, slow=True)
REWIND_LIST = Method("thread/rewind/list", OnThread, RewindPoints)
REWIND_PREVIEW = Method("thread/rewind/preview", PreviewRewind, RewindPreview)
REWIND_START = Method("thread/rewind/start", StartRewind, RewindOutcome)
JOB_LIST = Method("thread/job/list", OnThread, JobList)
JOB_READ = Method("thread/job/read", OnJob, JobOutput)
JOB_STOP = Method("thread/job/stop", OnJob, Nothing)
JOB_BACKGROUND = Method("thread/job/background", OnJob, Nothing)
SHELL_RUN = Method("thread/shell/run", RunShell, Applied)
MCP_LIST = Method("thread/mcp/list", OnThread, ServerList)
MCP_ADD = Method("thread/mcp/add", AddServers, Nothing)
MCP_CHANGE = Method("thread/mcp/change", ChangeServer, Nothing, slow=True)
MCP_LOGIN = Method("thread/mcp/login/start", Named, LoginAddress, slow=True)
MCP_LOGIN_PASTE = Method("thread/mcp/login/paste", LoginRedirect, Nothing)
MCP_LOGIN_WAIT = Method("thread/mcp/login/wait", Named, Nothing, slow=True)
MCP_RESOURCES = Method("thread/mcp/resources", Named, ResourceList, slow=True)
TURN_START = Method("turn/start", Input, Applied)
TURN_QUEUE = Method("turn/queue", Input, Applied)
TURN_STEER = Method("turn/steer", Input, Applied)
TURN_DRAIN = Method("turn/drainAsSteer", Input, Applied)
TURN_PROMOTE = Method("turn/promoteQueued", OnQueued, Applied)
TURN_CANCEL = Method("turn/cancelQueued", OnQueued, Applied)
TURN_CONTINUE = Method("turn/continue", Mutation, Applied)
TURN_WITHDRAW = Method("turn/withdraw", Mutation, Applied)
TURN_INTERRUPT = Method("turn/interrupt", Mutation, Applied)

GREETING = Greeting(PROTOCOL_VERSION, knows_auto=True)
UPDATE = "thread/update"
OPTIONS_NOT_APPLIED = "options_not_applied"  # a notice in the answer to `thread/resume`, for that client alone

Listener = Callable[[Update], None]


class Client(Protocol):
    """One end of AppWire, whatever is in between. A failed call raises `WireError`."""

    async def call(self, method: Method[P, R], params: P) -> R: ...

    async def close(self) -> None: ...


def method_to_open(target: Target) -> Method[Any, Opened]:
    """It starts, resumes or forks, by the type of `target`."""
    if isinstance(target, Fork):
        return THREAD_FORK
    return THREAD_RESUME if isinstance(target, Resume) else THREAD_START


def ref_of(session_id: str) -> str:
    return f"local:{session_id}"


def id_of(ref: str) -> str:
    return ref.removeprefix("local:")
