"""The way that every tool call takes: prepare, decide, ask, record the start, run, record the result."""

from __future__ import annotations

import asyncio
import time
from uuid import uuid4

from msgspec.structs import replace

from evener_tui.config.error_log import explain
from evener_tui.permissions.decide import Verdict, decide
from evener_tui.permissions.effects import Reads
from evener_tui.protocol import events as ev
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.protocol.results import Approval, Result
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.journal import SaveFailed
from evener_tui.session.store.state import OpenCall, State
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult
from evener_tui.text import near_misses
from evener_tui.tools.files.access import rules_of
from evener_tui.tools.tool import Plan

REPEAT_LIMIT = 4
_OUTPUT_LIMIT = 30_000

_UNKNOWN = Result(
    "The call was interrupted, outcome unknown: it may or may not have taken effect. It was not run again.",
    is_error=True,
    brief="interrupted, outcome unknown",
)


def abandoned(state: State, why_not_run: str) -> list[ev.Event]:
    """A result for every open call, none of which will run now. A question that is still open counts as denied."""
    events: list[ev.Event] = []
    for call_id, each in state.open_calls.items():
        if each.approval:
            events.append(ev.ApprovalAnswered(call_id, "deny"))
        result = _UNKNOWN if each.started or each.delegate else Result(why_not_run, is_error=True, brief="not run")
        events.append(ev.ToolFinished(call_id, each.call.name, result))
    return events


async def run_call(runtime: Runtime, open_call: OpenCall) -> None:
    runtime.doing(f"running {open_call.call.name}")
    await _Pipeline(runtime, open_call).run()


class _Pipeline:
    def __init__(self, runtime: Runtime, open_call: OpenCall) -> None:
        self._runtime = runtime
        self._equipment = runtime.equipment  # the call keeps it, whatever is reloaded meanwhile
        self._open = open_call
        self._call = open_call.call
        self._began = time.monotonic()
        self._answers: list[ev.Event] = []  # each is saved with what it leads to, so that a crash cannot part them

    async def run(self) -> None:
        try:
            result = await self._result()
        except SaveFailed:
            raise
        except Exception as error:
            result = Result(explain(error, f"this {self._call.name} call"), is_error=True)
        self._record(result)

    async def _result(self) -> Result:
        plan, verdict = await asyncio.to_thread(self._prepare)
        for approval in verdict.approvals:
            answer = await self._ask(approval)
            if answer.decision == "deny":
                return Result(f"The user denied this call. {answer.message}".strip(), is_error=True)
        if (
            self._open.approval and not verdict.approvals
        ):  # it was asked before a restart, and the settings now allow the call
            self._answers.append(ev.ApprovalAnswered(self._call.id, "once"))
        if self._answers or not all(isinstance(effect, Reads) for effect in plan.effects):  # reading twice is harmless
            self._commit(ev.CallStarted(self._call.id))
        self._began = time.monotonic()
        return await plan.run()

    def _prepare(self) -> tuple[Plan, Verdict]:
        runtime, equipment, call = self._runtime, self._equipment, self._call
        tool = equipment.tools.find(call.name)
        if tool is None:
            offered = ", ".join(near_misses(call.name, equipment.tools.offered) or equipment.tools.offered)
            unknown = Result(f"There is no tool called {call.name}. Use one of: {offered}.", True, "no such tool")
            return Plan.answering(unknown), Verdict()
        workspace = equipment.workspace
        rules = rules_of(workspace, runtime.root.state.grants)
        given = SessionCall(
            call.id,
            workspace,
            runtime.state.seen_files,
            allows=lambda effect: decide([effect], rules, workspace.permissions).allowed,
            progress=lambda text: runtime.announce(ev.ToolOutput(call.id, equipment.without_keys(text))),
            output_limit=max(1000, min(_OUTPUT_LIMIT, equipment.budget.usable // 2)),
            runtime=runtime,
        )
        plan = tool.plan(call.arguments, given)
        return plan, decide(plan.effects, rules, workspace.permissions)

    async def _ask(self, approval: Approval) -> ApprovalAnswer:
        runtime, call = self._runtime, self._call
        approval = replace(approval, body=self._equipment.without_keys(approval.body))
        if self._open.approval != approval:
            self._commit(ev.ApprovalRequested(call.id, approval))
        asker = runtime.state.role.name if runtime.state.role else ""
        answer = await runtime.questions.ask(ApprovalQuestion(uuid4().hex, approval, asker))
        assert isinstance(answer, ApprovalAnswer)
        if answer.decision == "session":
            runtime.root.commit(ev.AccessGranted(approval.grant))
        self._answers.append(ev.ApprovalAnswered(call.id, answer.decision, answer.message))
        self._began = time.monotonic()
        return answer

    def _commit(self, *events: ev.Event) -> None:
        self._runtime.commit(*self._answers, *events)
        self._answers = []

    def _record(self, result: Result) -> None:
        runtime, call, hide = self._runtime, self._call, self._equipment.without_keys
        extra = result.consequences if isinstance(result, SessionResult) else Consequences()
        text = result.text if extra.carrier else hide(result.text)  # a skill goes whole, whatever is in it
        if result.is_error and runtime.state.failing_calls[call.name, call.arguments] == REPEAT_LIMIT - 2:
            text += "\n[This same call keeps failing. Change it: one more repeat ends the turn.]"
        stored = Result(
            text, result.is_error, hide(result.brief), hide(result.diff), result.images, result.details, result.seen
        )
        seconds = round(time.monotonic() - self._began, 2)
        try:
            self._commit(
                ev.ToolFinished(call.id, call.name, stored, seconds, extra.carrier, extra.trace), *extra.events
            )
        except SaveFailed as error:
            if not extra.events or self._open.delegate:  # a delegate's work is done, and in its own journal
                raise
            # What could not be saved was not accepted, and had no other effect.
            outcomes = [
                replace(event, status="failed", error_code="save_failed", message=str(error), provisional=False)
                for event in extra.events
                if isinstance(event, ev.SkillOutcome)
            ]
            failure = Result("save_failed: this could not be saved, so it was not done. Try again.", True, "not saved")
            self._commit(ev.ToolFinished(call.id, call.name, failure), *outcomes)
