"""What a delegate's parent hears of it: a line a step, what it spends, its warnings and its answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.messages import AssistantMessage, Retrying, TextDelta, ToolCall
from evener_tui.protocol.results import Result
from evener_tui.session.store.store import Store
from evener_tui.session.turn.session_tool import Consequences, SessionResult
from evener_tui.text import counted, one_line
from evener_tui.tools.long_output import fitted
from evener_tui.tools.tool import Call

_LATEST = 40
_REPORTED = 40
_BOOKKEEPING = ("todo", "compact_context")


class Trace:
    def __init__(self, call: Call, commit_to_parent: Callable[[ev.Event], None], usages_recorded: int) -> None:
        self._call = call
        self._commit_to_parent = commit_to_parent
        self._usages_to_skip = usages_recorded  # a resumed delegate's events are all heard again
        self._calls: dict[str, ToolCall] = {}
        self._lines: list[str] = []
        self._replies: list[AssistantMessage] = []
        self._unsaved_text = ""  # of a reply that has not ended
        self._warnings: list[ev.Event] = []

    def committed(self, events: Sequence[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.ModelReplied | ev.UsageRecorded):
                self._pass_on_usage(event)
            if isinstance(event, ev.ModelReplied):
                self._replies.append(event.message)
                self._unsaved_text = ""
            if line := self._line(event):
                self._lines.append(one_line(line, 200))
            if line or isinstance(event, ev.ModelReplied):
                running = [f"▸ {each.name} {one_line(call_subject(each), 120)} …" for each in self._calls.values()]
                self._call.progress("\n".join([*self._lines[-_LATEST:], *running[:1]]))

    def announced(self, live: ev.Live) -> None:
        if isinstance(live, TextDelta):
            self._unsaved_text += live.text
        elif isinstance(live, Retrying):
            self._unsaved_text = ""

    def changed(self) -> None:
        pass

    def result(self, store: Store, fault: str = "") -> Result:
        self._call.progress("\n".join([*self._lines[-_LATEST:], "finished"]))  # its row waits for the calls ahead
        consequences = Consequences(tuple(self._warnings), trace=tuple(self._lines))
        details = {"session_id": store.header.session_id}
        if store.state.last_turn and store.state.last_turn.status == "completed":
            steps = counted(len(self._replies), "step")
            return SessionResult(self._answer(), brief=steps, details=details, consequences=consequences)
        causes = [event.message for event in store.events if isinstance(event, ev.TurnFinished | ev.InputFailed)]
        text = self.so_far(f"The delegate failed. {' '.join(filter(None, [*causes, fault]))}")
        return SessionResult(text, True, details=details, consequences=consequences)

    def so_far(self, lead: str) -> str:
        """For a delegate that did not finish."""
        sections = [lead]
        if self._lines:
            sections += ["What it had done:", *self._lines[-_REPORTED:]]
        if said := [text for text in (*(each.text for each in self._replies), self._unsaved_text) if text.strip()]:
            sections += ["What it had said:", fitted("\n\n".join(said), self._call)]
        return "\n".join(sections)

    def _answer(self) -> str:
        """Its last message, after those that may be its real report: models often write that beside a last call."""
        *earlier, last = self._replies
        worked = [at for at, reply in enumerate(earlier) if any(each.name not in _BOOKKEEPING for each in reply.calls)]
        after_work = worked[-1] + 1 if worked else 0
        reports = [
            reply.text
            for at, reply in enumerate(earlier)
            if reply.text.strip() and (at >= after_work or len(reply.text) > len(last.text))
        ]
        said = [fitted("\n\n".join(reports), self._call), last.text] if reports else [last.text]
        return "\n\n".join(filter(None, said)) or "The delegate finished without an answer."

    def _pass_on_usage(self, event: ev.ModelReplied | ev.UsageRecorded) -> None:
        self._usages_to_skip -= 1
        if self._usages_to_skip < 0:
            if isinstance(event, ev.ModelReplied):
                event = ev.UsageRecorded("turn", event.model, event.usage)
            self._commit_to_parent(replace(event, call_id=self._call.id))

    def _line(self, event: ev.Event) -> str:
        match event:
            case ev.ModelReplied():
                self._calls = {call.id: call for call in event.message.calls}
            case ev.ToolFinished():
                outcome = event.result.brief or ("failed" if event.result.is_error else "done")
                return f"▸ {event.name} {one_line(call_subject(self._calls.pop(event.call_id)), 120)} · {outcome}"
            case ev.SkillActivated():
                return f"✓ {event.name} delivered whole · {event.route.replace('_', ' ')}"
            case ev.SkillOutcome(status="failed"):
                self._warn(f"/{event.name} was not delivered ({event.error_code}). {event.message}")
            case ev.InstructionOutcome(status="failed"):
                self._warn(f"{event.instruction.label} was not delivered ({event.error_code}). {event.message}")
            case ev.Notice(code="web_search"):
                return f"▸ {event.message}"
            case ev.Notice(level="warning"):
                self._warn(event.message)
            case ev.ApprovalAnswered():
                return "✗ denied" if event.decision == "deny" else "✓ allowed"
            case ev.CompactionPublished():
                dropped = ", ".join(each.label for each in event.dropped_instructions)
                return f"◆ compacted · dropped {dropped}" if dropped else "◆ compacted"
        return ""

    def _warn(self, message: str) -> None:
        self._warnings.append(ev.Notice("delegate", f"In the delegate: {message}"))
