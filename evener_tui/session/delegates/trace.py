"""What a delegate's parent hears of it: a line a step, what it spends, its warnings and its answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.messages import AssistantMessage, Retrying, TextDelta, ToolCall
from evener_tui.protocol.results import Result
from evener_tui.session.delegates.assignments import Assignment, names_of_delegates
from evener_tui.session.runtime import Runtime
from evener_tui.session.turn.session_tool import Consequences, SessionResult
from evener_tui.text import counted, one_line
from evener_tui.tools.long_output import fitted_through, with_notes

_LATEST = 40
_REPORTED = 40
_BOOKKEEPING = ("todo", "compact_context")


class Trace:
    """Of one task. A delegate that is given another gets a new one."""

    def __init__(self, parent: Runtime, assignment: Assignment, progress: Callable[[str], None]) -> None:
        self.on_step: Callable[[str], None] = lambda _: None
        self._parent, self._assignment, self._progress = parent, assignment, progress
        self._usages_to_skip = assignment.usages  # after a restart its events are all heard again
        self._endings: list[ev.TurnFinished | ev.InputFailed] = []
        self._calls: dict[str, ToolCall] = {}
        self._lines: list[str] = []
        self._replies: list[AssistantMessage] = []
        self._unsaved_text = ""  # of a reply that has not ended
        self.warnings: list[ev.Event] = []

    def committed(self, events: Sequence[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.ModelReplied | ev.UsageRecorded):
                self._pass_on_usage(event)
            if isinstance(event, ev.ModelReplied):
                self._replies.append(event.message)
                self._unsaved_text = ""
            if isinstance(event, ev.TurnFinished | ev.InputFailed):
                self._endings.append(event)
            if line := self._line(event):
                self._lines.append(one_line(line, 200))
                self.on_step(self._lines[-1])
            if line or isinstance(event, ev.ModelReplied):
                running = [f"▸ {each.name} {one_line(call_subject(each), 120)} …" for each in self._calls.values()]
                self._progress("\n".join([*self._lines[-_LATEST:], *running[:1]]))

    def announced(self, live: ev.Live) -> None:
        if isinstance(live, TextDelta):
            self._unsaved_text += live.text
        elif isinstance(live, Retrying):
            self._unsaved_text = ""

    def changed(self) -> None:
        pass

    def result(self, fault: str = "") -> Result:
        self._progress("\n".join([*self._lines[-_LATEST:], "finished"]))  # its row waits for the calls ahead
        consequences = Consequences(tuple(self.warnings), trace=tuple(self._lines))
        details, last = {"session_id": self._assignment.delegate}, self._endings[-1] if self._endings else None
        if isinstance(last, ev.TurnFinished) and last.status == "completed":
            text, steps = self._with_id(self._answer()), counted(len(self._replies), "step")
            return SessionResult(text, brief=steps, details=details, consequences=consequences)
        causes = filter(None, [*(each.message for each in self._endings), fault])
        text = self.so_far(f"The delegate failed. {' '.join(causes)}")
        return SessionResult(text, True, details=details, consequences=consequences)

    def so_far(self, lead: str) -> str:
        """For a delegate that did not finish."""
        sections = [lead]
        if self._lines:
            sections += ["What it had done:", *self._lines[-_REPORTED:]]
        if said := [text for text in (*(each.text for each in self._replies), self._unsaved_text) if text.strip()]:
            sections += ["What it had said:", self._fitted(said)]
        return self._with_id("\n".join(sections))

    def _with_id(self, report: str) -> str:
        if not self._parent.store.kept:
            return report
        names = {session_id: name for name, session_id in names_of_delegates(self._parent.events).items()}
        return with_notes(report, [f"To give it more to do: resume {names[self._assignment.delegate]}"])

    def _fitted(self, texts: list[str]) -> str:
        parent = self._parent
        return fitted_through(
            parent.jobs.output(parent.config.budget.output_limit), "\n\n".join(texts), parent.workspace
        )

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
        said = [self._fitted(reports), last.text] if reports else [last.text]
        return "\n\n".join(filter(None, said)) or "The delegate finished without an answer."

    def _pass_on_usage(self, event: ev.ModelReplied | ev.UsageRecorded) -> None:
        self._usages_to_skip -= 1
        if self._usages_to_skip < 0:
            if isinstance(event, ev.ModelReplied):
                event = ev.UsageRecorded("turn", event.model, event.usage)
            self._parent.commit(replace(event, call_id=self._assignment.paid_under))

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
        self.warnings.append(ev.Notice("delegate", f"In the delegate: {message}"))
