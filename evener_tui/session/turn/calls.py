"""Running the tool calls of one reply, in order, with the approvals that they need."""

from __future__ import annotations

import time
from uuid import uuid4

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import ToolCall, Value
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.protocol.results import Approval, Result
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.journal import SaveFailed
from evener_tui.session.store.state import State
from evener_tui.text import near_misses
from evener_tui.tools.tool import Call, ToolError

REPEAT_LIMIT = 4
_OUTPUT_LIMIT = 30_000

UNKNOWN = Result(
    "The call was interrupted, outcome unknown: it may or may not have taken effect. It was not run again.",
    is_error=True,
    brief="interrupted, outcome unknown",
)
NOT_RUN = Result("The user interrupted before this call ran.", is_error=True, brief="not run")


class Consequences(Value, frozen=True):
    events: tuple[ev.Event, ...] = ()
    carrier: ev.Carrier | None = None
    trace: tuple[str, ...] = ()


class SessionResult(Result, frozen=True):
    """The result of a tool that changes the session: both are saved in one transaction."""

    consequences: Consequences = Consequences()


def abandoned(state: State, *, interrupted: bool) -> list[ev.Event]:
    """Results for calls that will not run. Only a live process knows which of them never began."""
    return [
        ev.ToolFinished(call.id, call.name, NOT_RUN if interrupted and (at or state.approval) else UNKNOWN)
        for at, call in enumerate(state.open_calls)
    ]


async def run_calls(runtime: Runtime) -> None:
    while runtime.state.open_calls:
        call = runtime.state.open_calls[0]
        runtime.doing(f"running {call.name}")
        run = _Run(runtime, call)
        run.record(await run.result())


class _Run:
    def __init__(self, runtime: Runtime, call: ToolCall) -> None:
        self._runtime = runtime
        self._call = call
        self._started = time.monotonic()

    async def result(self) -> Result:
        runtime, call = self._runtime, self._call
        tool = runtime.tools.get(call.name) or runtime.unlisted_tools.get(call.name)
        if tool is None:
            offered = ", ".join(near_misses(call.name, runtime.tools) or runtime.tools)
            return Result(f"There is no tool called {call.name}. Use one of: {offered}.", True, "no such tool")
        output_limit = max(1000, min(_OUTPUT_LIMIT, runtime.budget.usable // 2))
        grants = runtime.root.state.grants
        context = Call(call.id, runtime.workspace, grants, self._ask, self._progress, output_limit, self._unasked)
        return await tool.invoke(call.arguments, context)

    def record(self, result: Result) -> None:
        runtime, call = self._runtime, self._call
        extra = result.consequences if isinstance(result, SessionResult) else Consequences()
        hide = runtime.without_keys
        text = result.text if extra.carrier else hide(result.text)  # a skill goes whole, whatever is in it
        if result.is_error and runtime.state.failing_calls[call.name, call.arguments] == REPEAT_LIMIT - 2:
            text += "\n[This same call keeps failing. Change it: one more repeat ends the turn.]"
        stored = Result(text, result.is_error, hide(result.brief), hide(result.diff), result.images, result.details)
        seconds = round(time.monotonic() - self._started, 2)
        try:
            runtime.commit(
                ev.ToolFinished(call.id, call.name, stored, seconds, extra.carrier, extra.trace),
                *extra.events,
            )
        except SaveFailed as error:
            if not extra.events or runtime.state.delegate:  # a delegate's work is done, and in its own journal
                raise
            # What could not be saved was not accepted, and had no other effect.
            outcomes = [
                replace(event, status="failed", error_code="save_failed", message=str(error), provisional=False)
                for event in extra.events
                if isinstance(event, ev.SkillOutcome)
            ]
            failure = Result("save_failed: this could not be saved, so it was not done. Try again.", True, "not saved")
            runtime.commit(ev.ToolFinished(call.id, call.name, failure), *outcomes)

    def _progress(self, text: str) -> None:
        self._runtime.announce(ev.ToolOutput(self._call.id, self._runtime.without_keys(text)))

    def _unasked(self) -> None:
        """A question left open from before a restart would go on vouching that the call has not run."""
        if self._runtime.state.approval:
            self._runtime.commit(ev.ApprovalAnswered(self._call.id, "once"))

    async def _ask(self, approval: Approval) -> None:
        runtime, call = self._runtime, self._call
        approval = replace(approval, body=runtime.without_keys(approval.body))
        if runtime.state.approval != (request := ev.ApprovalRequested(call.id, approval)):
            runtime.commit(request)
        asker = runtime.state.role.name if runtime.state.role else ""
        answer = await runtime.questions.ask(ApprovalQuestion(uuid4().hex, approval, asker))
        assert isinstance(answer, ApprovalAnswer)
        if answer.decision == "session":
            runtime.root.commit(ev.AccessGranted(approval.grant))
        runtime.commit(ev.ApprovalAnswered(call.id, answer.decision, answer.message))
        self._started = time.monotonic()
        if answer.decision == "deny":
            raise ToolError(f"The user denied this call. {answer.message}".strip())
