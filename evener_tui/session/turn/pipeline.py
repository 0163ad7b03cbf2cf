"""The way that every tool call takes: prepare, decide, ask, record the start, run, record. Features watch it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial, reduce
from uuid import uuid4

from msgspec.structs import replace

from evener_tui.config.error_log import explain
from evener_tui.config.secrets import find_secrets, hide
from evener_tui.problem import SaveFailed
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import as_called
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.protocol.results import Approval, Result
from evener_tui.rules.decide import Opinion, Verdict, decide
from evener_tui.rules.effects import Calls, Effect, change_nothing
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.rule_lists import Rules
from evener_tui.session.feature import CallWatcher
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall, State
from evener_tui.session.turn import secrets
from evener_tui.session.turn.remembering import remember
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult
from evener_tui.text import near_misses
from evener_tui.tools.files.access import rules_of
from evener_tui.tools.tool import Plan, ToolError

_Moment = Callable[[CallWatcher], Callable[[Sequence[Effect]], Awaitable[Result | None]]]


_UNKNOWN = Result(
    "The call was interrupted, outcome unknown: it may or may not have taken effect. It was not run again.",
    is_error=True,
    brief="interrupted, outcome unknown",
)


def abandoned(
    state: State, why_not_run: str, unsaved: Sequence[ev.Live] = (), ended: Mapping[str, list[ev.Event]] = {}
) -> list[ev.Event]:
    """A result for every open call, none of which will run now. A question that is still open counts as denied.

    A call that had started keeps what `unsaved` has of its output or steps. One that had `ended` keeps its result.
    """
    printed = {live.call_id: live.text for live in unsaved if isinstance(live, ev.ToolOutput)}
    events: list[ev.Event] = []
    for call_id, each in state.open_calls.items():
        if call_id in ended:
            events += ended[call_id]
            continue
        if each.approval:
            events.append(ev.ApprovalAnswered(call_id, "deny"))
        result = _UNKNOWN if each.started or each.delegate else Result(why_not_run, is_error=True, brief="not run")
        if result is _UNKNOWN and printed.get(call_id):
            result = replace(result, text=f"{printed[call_id]}\n[{result.text}]")
        events.append(ev.ToolFinished(call_id, as_called(each.call).name, result))
    return events


def _first_not_given(verdict: Verdict, given: list[tuple[str, str]]) -> Approval | None:
    return next((each for each in verdict.approvals if (each.title, each.body) not in given), None)


class Pipeline:
    def __init__(self, runtime: Runtime, open_call: OpenCall) -> None:
        self._runtime = runtime
        self._config = runtime.config  # the call keeps it, whatever is reloaded meanwhile
        self._open = open_call
        self._call = open_call.call
        self._name = open_call.call.name  # for a server's tool its real one, once the call is prepared
        self._began = self._ended = time.monotonic()
        self._watchers: list[CallWatcher] = []
        self._allowed_by = ""
        self.result: Result | None = None  # as soon as it is known, even if features are still to see it
        self._answers: list[ev.Event] = []  # each is saved with what it leads to, so that a crash cannot part them

    async def run(self) -> None:
        """All but the last step, which is `record`."""
        self._began = time.monotonic()
        try:
            self.result = await self._or_failure(self._result())
        finally:
            self._ended = time.monotonic()

    async def _or_failure(self, work: Awaitable[Result]) -> Result:
        try:
            return await work
        except SaveFailed:
            raise
        except Exception as error:
            return Result(explain(error, f"this {self._call.name} call"), is_error=True)

    async def _result(self) -> Result:
        plan, verdict = await asyncio.to_thread(self._prepare)
        watching = (feature.watch_call(self._runtime, self._open) for feature in self._runtime.features)
        watchers = self._watchers = list(filter(None, watching))
        plan, verdict, refusal = await self._consult(plan, verdict, lambda each: each.before)
        if verdict.approvals and not refusal:
            plan, verdict, refusal = await self._consult(plan, verdict, lambda each: each.asking)
        if refusal := refusal or await self._admit(plan, verdict):
            from evener_tui.session.turn.denials import denial

            judge = partial(self._decide, plan)
            self._runtime.root.announce(await asyncio.to_thread(denial, self._call, plan.effects, refusal, judge))
            return reduce(lambda result, each: each.refused(result), watchers, refusal)
        result = await self._carry_out(plan)
        for at, watcher in enumerate(watchers):
            self.result = reduce(lambda result, each: each.if_cut_short(result, plan.effects), watchers[at:], result)
            result = await watcher.after(result, plan.effects)
        return result

    async def _consult(self, plan: Plan, verdict: Verdict, moment: _Moment) -> tuple[Plan, Verdict, Result | None]:
        """The plan and the verdict as the watchers leave them, and the first refusal."""
        for watcher in self._watchers:
            if refusal := await moment(watcher)(plan.effects):
                return plan, verdict, refusal
            if watcher.opinion or watcher.new_call not in (None, self._call):
                self._call = watcher.new_call or self._call
                plan, verdict = await asyncio.to_thread(self._prepare)
        return plan, verdict, None

    async def _admit(self, plan: Plan, verdict: Verdict) -> Result | None:
        """Asks what must be asked. Gives the call's result if it may not run."""
        given: list[tuple[str, str]] = []
        # A delegate that is resumed was allowed when it started.
        if verdict.approvals and not self._open.delegate:
            async with self._runtime.questions.turn():
                # Decided afresh each time: an earlier answer may have settled it, or the mode may have changed.
                while approval := _first_not_given(verdict := await asyncio.to_thread(self._decide, plan), given):
                    answer = await self._ask(approval)
                    if answer.decision == "deny":
                        lead = "This call needs approval." if answer.unattended else "The user denied this call."
                        return Result(f"{lead} {answer.message}".strip(), is_error=True, verbatim=True)
                    given.append((approval.title, approval.body))
        if self._open.approval and not given:  # it was asked before a restart, and the settings now decide the call
            self._answers.append(ev.ApprovalAnswered(self._call.id, "deny" if verdict.refusal else "once"))
        self._allowed_by = "" if given else hide(verdict.allowed_by)
        return verdict.refusal

    async def _carry_out(self, plan: Plan) -> Result:
        if not change_nothing(plan.effects):
            self._commit(ev.CallStarted(self._call.id))
        elif self._answers:
            self._commit()
        self._began = time.monotonic()
        run = plan.run
        for watcher in reversed(self._watchers):
            run = partial(watcher.around, plan.effects, run)
        result = await self._or_failure(run())
        if secrets.may_bring_more(plan.effects):
            workspace = self._runtime.workspace
            await asyncio.to_thread(find_secrets, workspace.project, workspace.added_folders, quickly=True)
        return replace(result, allowed_by=self._allowed_by) if self._allowed_by else result

    @property
    def _opinion(self) -> Opinion | None:
        """Asking outranks allowing."""
        opinions = filter(None, (each.opinion for each in self._watchers))
        return max(opinions, key=lambda each: each.action == "ask", default=None)

    def _rules(self, more: Sequence[Rule] = ()) -> Rules:
        workspace = self._runtime.workspace
        if more:
            workspace = replace(workspace, rules=(*workspace.rules, *more))
        return rules_of(workspace, frozenset(self._runtime.root.state.grants))

    def _decide(self, plan: Plan, more: Sequence[Rule] = ()) -> Verdict:
        mode = self._runtime.workspace.permissions
        return decide(plan.effects, self._rules(more), mode, self._call.name, self._opinion)

    def _prepare(self) -> tuple[Plan, Verdict]:
        runtime, config, call = self._runtime, self._config, self._call
        workspace, rules = self._runtime.workspace, self._rules()
        tool = config.tools.find(call.name)
        if tool is None:
            offered = ", ".join(near_misses(call.name, config.tools.offered) or config.tools.offered)
            unknown = Result(f"There is no tool called {call.name}. Use one of: {offered}.", True, "no such tool")
            hidden_by_rule = decide((), rules, workspace.permissions, call.name).refusal
            return Plan.answering(unknown), Verdict(refusal=hidden_by_rule)
        given = SessionCall(
            call.id,
            workspace,
            runtime.state.seen_files,
            allows=lambda effect: decide([effect], rules, workspace.permissions).allowed,
            progress=lambda text: runtime.announce(ev.ToolOutput(call.id, text)),
            output_limit=config.budget.output_limit,
            jobs=runtime.jobs,
            uncovered=runtime.uncovered,
            runtime=runtime,
        )
        try:
            plan = tool.plan(call.arguments, given)
            secrets.check_call(call.arguments, plan.effects)
        except ToolError as error:
            plan = Plan.answering(Result(str(error), is_error=True))
        self._name = next((each.tool for each in plan.effects if isinstance(each, Calls)), call.name)
        return plan, decide(plan.effects, rules, workspace.permissions, call.name, self._opinion)

    async def _ask(self, approval: Approval) -> ApprovalAnswer:
        runtime, call = self._runtime, self._call
        for watcher in self._watchers:
            approval = watcher.question(approval)
        approval = secrets.hidden_in(approval, call.arguments)
        if self._open.approval != approval:
            self._commit(ev.ApprovalRequested(call.id, approval))
        answer = await runtime.questions.ask_now(ApprovalQuestion(uuid4().hex, approval, *runtime.asker))
        assert isinstance(answer, ApprovalAnswer)
        if answer.decision == "session" and (events := remember(approval, answer, self._runtime.workspace.project)):
            runtime.root.commit(*events)
        self._answers.append(ev.ApprovalAnswered(call.id, answer.decision, answer.message))
        self._began = time.monotonic()
        return answer

    def _commit(self, *events: ev.Event) -> None:
        self._runtime.commit(*self._answers, *events)
        self._answers = []

    def ending(self) -> list[ev.Event]:
        call, result = self._call, self.result
        assert result
        extra = result.consequences if isinstance(result, SessionResult) else Consequences()
        stored = Result(*(getattr(result, name) for name in Result.__struct_fields__))
        seconds = round(self._ended - self._began, 2)
        finished = ev.ToolFinished(call.id, self._name, stored, seconds, extra.carrier, extra.trace)
        return [*self._answers, finished, *extra.events]

    def record(self) -> None:
        call, extra = self._call, self.result.consequences if isinstance(self.result, SessionResult) else Consequences()
        try:
            self._runtime.commit(*self.ending())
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
