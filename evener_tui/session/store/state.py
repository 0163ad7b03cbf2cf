"""All that a session knows. Only the fold changes it."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct, field

from evener_tui.config.options import Options, Permissions
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion, SkillVersion
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.items import Items
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import Approval, Seen
from evener_tui.protocol.todos import Todo
from evener_tui.session.store.context import Context
from evener_tui.session.store.tally import Spent, Tally

USER_ROUTES = ("user_slash", "user_selection")


class PendingInput(Struct):
    id: str
    lane: ev.Lane
    items: Items
    expansions: dict[str, Expansion | None] = {}  # None: started, not finished
    was_steering: bool = False  # its turn ended before it could join


class OpenCall(Struct):
    """A call that the model made, and that has no result yet."""

    call: ToolCall
    approval: Approval | None = None  # asked for, and not answered
    started: bool = False  # it may have had an effect, so it is never run again
    delegate: str | None = None  # the id of the session that works on it


class Loaded(Struct, frozen=True):
    """The record of a successful ordinary activation."""

    skill: SkillVersion
    authorized: bool  # a user once invoked this name at this exact source

    def authorizes(self, skill: SkillVersion) -> bool:
        return self.authorized and self.skill.source.path == skill.source.path


class ConversationState(Struct):
    """What a rewind of the conversation takes back."""

    told_planning: bool | None = False  # whether the context says that plan mode is on; none if a summary blurs it
    plan_to_deliver: str = ""  # accepted, and not yet in the context
    turns: int = 0
    last_turn: ev.TurnFinished | None = None
    awaiting_reply: bool = False
    unanswered: dict[str, ev.InputAdmitted] = {}  # no model has replied since
    working_on: set[str] = set()  # the ids of the inputs of a turn that is unfinished
    context: Context = field(default_factory=Context)
    seen_files: dict[str, Seen] = {}  # by URI
    todos: tuple[Todo, ...] = ()
    failing_calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The ledger. What is whole in the next request is known to `context`.
    instructions: dict[tuple[str, str], Instruction] = {}  # the latest of each kind and name
    obligations: dict[str, ev.Outcome] = {}  # by invocation: not delivered yet
    uncounted: dict[str, ev.Outcome] = {}  # delivered, but no server has counted them
    loaded: dict[str, Loaded] = {}
    pinned: list[str] = []
    reloads_due: list[str] = []  # skills to read again for the next request
    failed_reloads: set[str] = set()  # those that are pinned are due at the next turn
    touched_files: set[str] = set()  # the URIs that tools read or wrote since the last reply
    told: set[str] = set()  # each `Notice.subject`
    note: ev.NotePinned = field(default_factory=lambda: ev.NotePinned("", 0))
    user_note: str = ""
    undelivered_note: str = ""  # published, and not yet in an answered request
    notes_delivered: int = 0
    compactions: dict[str, ev.CompactionRequested] = {}
    handoffs: list[ev.CompactionPublished] = []
    just_compacted: bool = False
    said_this_cycle: set[str] = set()  # so that pressure is announced once


class State(ConversationState):
    """With all that stays through a rewind. What only one feature needs is a `Slice`."""

    time: float = 0.0  # of the latest transaction
    header: ev.SessionStarted | None = None
    options: Options = field(default_factory=Options)
    role: ev.RoleFrozen | None = None
    mutations: set[str] = set()
    mode: Permissions | None = None  # the latest that was chosen
    grants: set[str] = set()
    inputs: dict[str, PendingInput] = {}  # accepted, and not yet admitted
    held: bool = False  # the last turn was stopped, so the queue waits for the user
    turn: ev.TurnStarted | None = None
    tally: Tally = field(default_factory=Tally)
    spent: Spent = field(default_factory=Spent)  # by the whole session
    learned_window: ev.WindowLearned | None = None
    open_calls: dict[str, OpenCall] = {}  # by call id, in the order asked
    rewinding: ev.Rewind | None = None  # started, and not ended
    jobs: dict[str, tuple[ev.JobStarted, ev.JobEnded | None]] = {}
    preloads: dict[str, SkillVersion] = {}

    @property
    def notes(self) -> str:
        """What the next compaction hands on."""
        return "\n\n".join(dict.fromkeys(filter(None, (self.undelivered_note, self.user_note, self.note.note))))

    @property
    def note_invocation(self) -> str:
        """A note that no model has read yet becomes part of the next, and so they share a receipt."""
        return f"note-{self.notes_delivered}"

    @property
    def owed_skills(self) -> list[ev.SkillOutcome]:
        return [each for each in self.obligations.values() if isinstance(each, ev.SkillOutcome)]

    def compaction_from(self, *origins: str) -> ev.CompactionRequested | None:
        return next((each for each in self.compactions.values() if each.origin in origins), None)

    def holds(self, skill: SkillVersion) -> bool:
        """Whether the next request has this very document in it, whole."""
        carrier = self.context.present.get(skill.source.name)
        held = (carrier.skill if carrier else None, self.preloads.get(skill.source.name))
        return any(each and each.rendered_digest == skill.rendered_digest for each in held)
