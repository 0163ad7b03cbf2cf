"""The kinds of entry that a transcript shows, and its detail levels."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct, field

from evener_tui.config.looks import DETAIL_LEVELS
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import Approval
from evener_tui.view.parts import Part
from evener_tui.view.prose.blocks import Blocks
from evener_tui.view.transcript.turn_work import TurnWork

CHAT, INTENT, TOOLS, ACTIVITY, FULL = range(len(DETAIL_LEVELS))


class Entry(Struct, eq=False, kw_only=True):
    index: int = 0
    revision: int = 0  # counts changes, so that a layout knows when it is stale
    opened: bool | None = None  # by the reader; otherwise the detail level decides
    taken_back: bool = False  # by a rewind


class RequestEntry(Entry):
    event: ev.InputAdmitted
    expansions: list[Expansion]  # those with no receipt to show them: the first release gave commands none


class FailureEntry(Entry):
    event: ev.InputFailed
    follows_request: bool = False  # the latest request is this same input, so its text is not shown twice
    recovered: bool = False


class Answer(Entry):
    blocks: Blocks
    reasoning: bool = False


class CallGroup(Entry):
    """Stands for consecutive calls where they are not shown one by one."""

    names: Counter[str] = field(default_factory=Counter)
    failed: int = 0


class CallEntry(Entry):
    call: ToolCall
    run: CallGroup
    output: str = ""
    finished: ev.ToolFinished | None = None
    decision: Decision | None = None  # the latest, if the user was asked

    @property
    def denial(self) -> ev.ApprovalAnswered | None:
        return self.decision.answer if self.decision and self.decision.answer.decision == "deny" else None


class OwnCommand(Entry):
    """One that the user ran with `!`."""

    started: ev.JobStarted
    output: str = ""
    ended: ev.JobEnded | None = None
    sent: bool = False  # its receipt says the rest


class Receipt(Entry):
    outcome: ev.Outcome
    expansion: Expansion | None = None  # of a command
    in_turn: bool = False  # a turn is running, so what is still owed is on its way
    corrected: bool = False  # it had said "delivered"

    @property
    def is_owed(self) -> bool:
        outcome = self.outcome
        return outcome.status == "pending" or (isinstance(outcome, ev.SkillOutcome) and outcome.provisional)


class Checked(Entry):
    event: ev.SkillChecked


class Decision(Entry):
    """It has a row of its own only where its call has none."""

    approval: Approval
    answer: ev.ApprovalAnswered


class Compaction(Entry):
    event: ev.CompactionPublished
    reloads: dict[str, ev.SkillOutcome] = {}


class TurnSummary(Entry):
    """Ends a turn that changed or ran anything."""

    work: TurnWork
    event: ev.TurnFinished
    is_latest: bool = True  # no input has come since, so /diff and /undo are about this turn


class Note(Entry):
    notice: ev.Notice
    error: bool = False


class Banner(Entry):
    parts: tuple[Part, ...]
