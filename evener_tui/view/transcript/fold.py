"""A session's events, folded into the entries that a transcript shows."""

from __future__ import annotations

from evener_tui.config.looks import DETAIL_LEVELS
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import as_called
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.messages import ReasoningDelta, Retrying, TextDelta, ToolCall
from evener_tui.protocol.results import Approval
from evener_tui.view.hooks import hook_notices
from evener_tui.view.prose.blocks import Blocks
from evener_tui.view.transcript.entries import (
    CHAT,
    FULL,
    INTENT,
    Answer,
    CallEntry,
    CallGroup,
    Checked,
    Compaction,
    Decision,
    Entry,
    FailureEntry,
    Note,
    Receipt,
    RequestEntry,
    TurnSummary,
)
from evener_tui.view.transcript.job_rows import JobRows
from evener_tui.view.transcript.taken_back import TakenBack
from evener_tui.view.transcript.turn_work import TurnWork

_NOTICE_LEVELS = {"warning": CHAT, "info": INTENT, "advisory": FULL}


class Transcript:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.shown: list[list[int]] = [[] for _ in DETAIL_LEVELS]  # so that hidden entries cost nothing to skip
        self.failures: list[FailureEntry] = []
        self.request: RequestEntry | None = None  # the latest
        self.is_answered = True  # the model has replied since that request
        self.stopped_by: str | None = None  # the error code of the latest turn
        self._in_turn = False
        self._work = TurnWork()
        self._scanned = self._work  # of the latest command, whose record may come after its turn has ended
        self._facts: TurnSummary | None = None
        self._taken_back = TakenBack()
        self._jobs = JobRows(self.add, self._touch)
        self._owed: dict[str, Receipt] = {}
        self._doubt = ""  # that the latest receipt gave
        self._streams: dict[bool, Answer] = {}  # by whether it is reasoning
        self._calls: dict[str, CallEntry] = {}
        self._without_row: dict[str, CallEntry] = {}
        self._receipts: dict[str, Receipt] = {}
        self._approvals: dict[str, Approval] = {}
        self._run: CallGroup | None = None
        self._compaction: Compaction | None = None
        self._changed: list[Entry] = []

    def add(self, entry: Entry, lowest: int = CHAT, highest: int = FULL) -> None:
        entry.index = len(self.entries)
        self.entries.append(entry)
        for level in range(lowest, highest + 1):
            self.shown[level].append(entry.index)
        self._changed.append(entry)

    def note(self, code: str, message: str, lowest: int = CHAT, *, error: bool = False) -> None:
        self.add(Note(ev.Notice(code, message, "warning" if error else "info"), error), lowest)

    def apply(self, event: ev.Event | ev.Live) -> list[Entry]:
        """The entries that `event` added or changed."""
        self._changed = []
        self._jobs.apply(event)
        match event:
            case TextDelta() | ReasoningDelta():
                stream = self._stream(isinstance(event, ReasoningDelta))
                stream.blocks.extend(event.text)
                self._touch(stream)
            case ev.ModelReplied():
                self._replied(event)
            case ev.ToolOutput() | ev.ToolFinished():
                self._call_progressed(event)
            case ev.InputAdmitted():
                self._run, self.is_answered = None, False
                self._revise_facts(is_latest=False)
                self.request = RequestEntry(event, list(event.expansions))
                self.add(self.request)
            case ev.InputFailed():
                self.failures.append(
                    FailureEntry(event, bool(self.request and self.request.event.input_id == event.input_id))
                )
                self.add(self.failures[-1])
            case ev.SkillOutcome() | ev.InstructionOutcome():
                self._outcome(event)
            case ev.ApprovalRequested():
                self._approvals[event.call_id] = event.approval
                self._show_call(event.call_id)
            case ev.DelegateStarted():
                self._show_call(event.call_id)
            case ev.ApprovalAnswered() if event.call_id in self._approvals:
                self._decided(Decision(self._approvals.pop(event.call_id), event))
            case ev.CompactionPublished():
                self._compaction = Compaction(event)
                self.add(self._compaction)
            case ev.SkillChecked() if event.checks or event.problem:
                self.add(Checked(event))
            case ev.HookFinished():
                for notice in hook_notices(event):
                    self.add(Note(notice), _NOTICE_LEVELS[notice.level])
            case ev.Notice() if event.message == self._doubt:
                self._doubt = ""
            case ev.Notice():
                self.add(Note(event), _NOTICE_LEVELS[event.level])
            case _:
                self._remark(event)
        return self._changed

    def forget_unsaved(self) -> None:
        """What was streamed is void: it is about to be sent again, or will never be finished."""
        for stream in self._streams.values():
            stream.blocks = Blocks()
            self._touch(stream)
        self._streams = {}

    def _show_retry(self, notice: ev.Notice) -> None:
        """An outage takes one row, however long it lasts."""
        last = self.entries[-1] if self.entries else None
        if isinstance(last, Note) and last.notice.code == notice.code:
            last.notice = notice
            self._touch(last)
        else:
            self.add(Note(notice))

    def _touch(self, entry: Entry) -> None:
        entry.revision += 1
        self._changed.append(entry)

    def _stream(self, reasoning: bool) -> Answer:
        if reasoning not in self._streams:
            self._streams[reasoning] = Answer(Blocks(), reasoning)
            self.add(self._streams[reasoning], FULL if reasoning else CHAT)
        return self._streams[reasoning]

    def _replied(self, event: ev.ModelReplied) -> None:
        message = event.message
        self.is_answered |= event.stop != "interrupted"
        for reasoning, text in ((True, message.reasoning), (False, message.text)):
            if text.strip() and (stream := self._stream(reasoning)).blocks.text != text:
                stream.blocks = Blocks(text)
                self._touch(stream)
        self._streams = {}
        if message.text.strip():
            self._run = None
        if usage := event.usage:
            counts = f"{usage.input_tokens:,} tokens in, {usage.cached_tokens:,} cached, {usage.output_tokens:,} out"
            self.note("usage", counts, FULL)
        self._calls = {}
        for call in map(as_called, message.calls):
            if self._run is None:
                self._run = CallGroup()
                self.add(self._run, CHAT, CHAT)
            self._run.names[call.name] += 1
            self._run.revision += 1
            self._calls[call.id] = CallEntry(call, self._run)
        self._without_row = dict(self._calls)
        self._show_call(next(iter(self._calls), ""))

    def _show_call(self, call_id: str) -> None:
        """A call gets its row when it is first heard of at work, and never before the calls ahead of it."""
        while call_id in self._without_row:
            self.add(self._without_row.pop(next(iter(self._without_row))), INTENT)

    def _call_progressed(self, event: ev.ToolOutput | ev.ToolFinished) -> None:
        call = self._calls.get(event.call_id)
        if call is None:
            return
        if isinstance(event, ev.ToolFinished) and event.name != call.call.name:  # the model had a shortened name
            call.call = ToolCall(call.call.id, event.name, call.call.arguments)
        self._show_call(event.call_id)
        if isinstance(event, ev.ToolOutput):
            call.output = event.text
        else:
            call.finished, call.output = event, ""
            self._work.count(call.call, event.result, denied=bool(call.denial))
            call.run.failed += event.result.is_error
            call.run.revision += 1
            del self._calls[event.call_id]
        self._touch(call)
        if call.finished:
            self._show_call(next(iter(self._calls), ""))

    def _decided(self, decision: Decision) -> None:
        call = self._calls.get(decision.answer.call_id)
        self.add(decision, CHAT, CHAT if call else FULL)
        if call:
            call.decision = decision
            self._touch(call)

    def _outcome(self, event: ev.Outcome) -> None:
        if isinstance(event, ev.SkillOutcome) and event.route == "compaction_reload":
            self._reloaded(event)
        if receipt := self._receipts.get(event.invocation):
            receipt.corrected = event.status == "failed" and receipt.outcome.status != "failed" and not receipt.is_owed
            receipt.outcome, receipt.in_turn = event, self._in_turn
            self._touch(receipt)
        elif _fails_with_its_input(event):
            return
        else:
            receipt = self._receipts[event.invocation] = Receipt(event, self._expansion_of(event), self._in_turn)
            self.add(receipt)
        self._doubt = "" if event.status == "failed" else event.message
        if receipt.is_owed:
            self._owed[event.invocation] = receipt
        else:
            self._owed.pop(event.invocation, None)

    def _reloaded(self, event: ev.SkillOutcome) -> None:
        """A later reload of the same skill, by /reload or for a pin, is not the compaction's."""
        row = self._compaction
        if (
            row
            and event.name in row.event.reloading
            and row.reloads.get(event.name, event).invocation == event.invocation
        ):
            row.reloads[event.name] = event
            row.revision += 1

    def _expansion_of(self, event: ev.Outcome) -> Expansion | None:
        """Moves a command's expansion from its request to its receipt, so that the command has one row."""
        if isinstance(event, ev.InstructionOutcome) and (request := self.request):
            for expansion in request.expansions:
                if expansion.instructions[:1] == (event.instruction,):
                    request.expansions.remove(expansion)
                    request.revision += 1
                    return expansion
        return None

    def _revise_facts(self, *, is_latest: bool = True) -> None:
        if self._facts:
            self._facts.is_latest &= is_latest
            self._facts.revision += 1

    def _set_in_turn(self, in_turn: bool) -> None:
        self._in_turn = in_turn
        for receipt in self._owed.values():
            receipt.in_turn = in_turn
            self._touch(receipt)

    def _remark(self, event: ev.Event | ev.Live) -> None:
        match event:
            case Retrying():
                self.forget_unsaved()
                if event.delay:
                    self._show_retry(ev.Notice("retrying", retry_phrase(event)))
            case ev.TurnStarted():
                self._set_in_turn(True)
            case ev.CallStarted():
                self._work.acted = True
            case ev.RecordingStarted():
                self._scanned = self._work
            case ev.FilesRecorded():
                (self._work if event.began is None else self._scanned).count_recorded(event)
                self._revise_facts()
            case ev.Rewound():
                self.add(self._taken_back.apply(event, self.entries))
                if event.rewind.conversation and not event.failed:
                    self.stopped_by, self.is_answered = None, True
            case ev.TurnFinished():
                self.stopped_by = event.error_code
                self._set_in_turn(False)
                self.forget_unsaved()
                self._run = None
                if event.status == "interrupted":
                    self.note("interrupted", "Interrupted.")
                elif event.message:
                    self.note(event.error_code or "failed", event.message, error=True)
                if self._work.acted:
                    self._facts = TurnSummary(self._work, event)
                    self.add(self._facts)
                self._work = TurnWork()
            case ev.CompactionCancelled(reason="forced_not_published"):
                self.add(Note(ev.Notice(event.reason, f"Not compacted ({event.reason}). {event.message}")))
            case ev.CompactionCancelled():
                self.note(event.reason, f"An automatic compaction was superseded. {event.message}", INTENT)
            case ev.ContextAdded(kind="nudge"):
                self.note("nudge", "The model was told that its context is filling.", INTENT)
            case ev.HandoffDelivered() if event.inventory:
                rows = ", ".join(f"{row.name} ({row.availability})" for row in event.inventory)
                self.note("inventory", f"The model was reminded of its skills: {rows}.", INTENT)
            case ev.SkillPinned():
                what = "pinned: it is reloaded after every compaction" if event.pinned else "no longer pinned"
                self.note("pinned", f"/{event.name} is {what}.", INTENT)


def _fails_with_its_input(event: ev.Outcome) -> bool:
    """The input's own row says so. But a cut prompt corrects a receipt, which an earlier run may have given."""
    selected = isinstance(event, ev.SkillOutcome) and event.route in ("user_slash", "user_selection")
    return selected and event.status == "failed" and event.error_code != "prompt_cut"


def retry_phrase(retry: Retrying) -> str:
    return f"{retry.reason.rstrip('.')}. Trying again in {retry.delay:.0f} s ({retry.attempt} of {retry.attempts})."
