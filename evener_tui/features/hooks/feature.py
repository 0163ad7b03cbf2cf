"""Which hooks run at each moment of a session."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

from evener_tui.config.folders import exports_path
from evener_tui.features.hooks.calls import CallHooks
from evener_tui.features.hooks.firing import Firing
from evener_tui.features.hooks.state import ContextsGiven
from evener_tui.protocol import events as ev
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import text_of
from evener_tui.protocol.reports import ApprovalQuestion, Question
from evener_tui.providers.tokens import estimate
from evener_tui.rules.language.tool_names import names_of_role
from evener_tui.session.feature import Feature
from evener_tui.session.instructions import ledger
from evener_tui.session.instructions.resolution import InputRefused
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall, PendingInput
from evener_tui.text import one_line

PROLONG_LIMIT = 8
IDLE_SECONDS = 60
ASKING_SECONDS = 1  # a headless run answers sooner, and has nobody to call


class HooksFeature(Feature[Runtime]):
    def __init__(self, session: Runtime) -> None:
        super().__init__(session)
        self._firing = Firing(session)
        self._source = ""
        self._started: set[str] = set()  # the ids of the SessionStart hooks that have run since it was opened
        self._reminder: asyncio.TimerHandle | None = None

    async def opened(self, source: str) -> None:
        unfinished = [each for each in self._firing.runs.by_run_id.values() if isinstance(each, ev.HookStarted)]
        self.session.commit(*(each.cut_short() for each in unfinished))
        self._source = source
        self.reloaded()

    def reloaded(self) -> None:
        """Starts the SessionStart hooks that have not run yet, as after a review."""
        firing, confirmed = self._firing, self.session.config.environment.hooks
        hooks = firing.hooks_for("SessionStart", self._source)
        if new := [hook for hook in hooks if confirmed[hook] and hook.id not in self._started]:
            self._started |= {hook.id for hook in new}
            firing.starting.append(firing.in_background(new, source=self._source))
        if firing.hooks_for("SessionStart") or exports_path(self.session.store.header.session_id).exists():
            firing.runner.in_background(firing.until_started())  # for the user's `!` commands, which wait for nothing

    def waiting(self, question: Question | None) -> None:
        state, turn = self.session.state, self.session.state.last_turn
        if question is None:
            message = "evener-tui is waiting for your input"
            self._remind(IDLE_SECONDS, "idle_prompt", message, lambda: state.last_turn is turn and state.turn is None)
            return
        kind, message = "elicitation_dialog", "evener-tui has a question for you"
        if isinstance(question, ApprovalQuestion):
            kind = "permission_prompt"
            message = f"evener-tui needs your permission: {one_line(question.approval.title, 200)}"
        self._remind(ASKING_SECONDS, kind, message, lambda: self.session.questions.question is question)

    def _remind(self, seconds: float, kind: str, message: str, still_waits: Callable[[], bool]) -> None:
        def notify() -> None:
            if still_waits():
                hooks = self._firing.hooks_for("Notification", kind)
                self._firing.in_background(hooks, notification_type=kind, message=message, title="evener-tui")

        if self._firing.hooks_for("Notification", kind):
            if self._reminder:
                self._reminder.cancel()
            self._reminder = asyncio.get_running_loop().call_later(seconds, notify)

    async def interrupted(self) -> None:
        await self._firing.runner.stop()

    async def closed(self) -> None:
        if self._reminder:
            self._reminder.cancel()
        reason = "other" if self.session.store.header.headless else "prompt_input_exit"
        if hooks := self._firing.hooks_for("SessionEnd", reason):
            await self._firing.in_background(hooks, reason=reason)
        await self._firing.runner.close()

    async def input(self, runtime: Runtime, pending: PendingInput) -> list[ev.Event]:
        hooks = [] if runtime.depth else self._firing.hooks_for("UserPromptSubmit")
        replies = await self._firing.fire(runtime, hooks, pending.id, prompt=text_of(pending.items))
        for each in replies:
            if each.reply.refuses:
                raise InputRefused("hook_blocked", f"The hook {each.name} rejected it. {each.reply.words}".strip())
            if each.reply.outcome == "interrupted":
                raise InputRefused("hook_blocked", f"The hook {each.name} was cut short. Send it again.")
        return _as_instructions(replies, pending.id)

    def reason_to_stop(self) -> ev.TurnFinished | None:
        name = self._firing.runs.stopped_by
        return ev.TurnFinished("failed", f"Stopped by the hook {name}.", "hook_stopped") if name else None

    async def before_compaction(self, runtime: Runtime, request: ev.CompactionRequested) -> None:
        trigger = "manual" if request.origin == "user" else "auto"
        given = {"trigger": trigger, "custom_instructions": request.instructions}
        await self._firing.fire(runtime, self._firing.hooks_for("PreCompact", trigger), request.request_id, **given)

    async def before_request(self, runtime: Runtime) -> list[ev.Event]:
        """What SessionStart hooks have for the model."""
        firing = self._firing
        if runtime.depth or not runtime.config.environment.hooks:
            return []
        await firing.until_started()
        for each in list(runtime.state.handoffs):
            await firing.fire(runtime, firing.hooks_for("SessionStart", "compact"), each.request_id, source="compact")
        given = runtime.store.slice(ContextsGiven).run_ids
        return _as_instructions(each for each in firing.runs.start_contexts.values() if each.run_id not in given)

    def watch_call(self, runtime: Runtime, call: OpenCall) -> CallHooks:
        return CallHooks(self._firing, runtime, call)

    async def turn_ending(self, runtime: Runtime) -> list[ev.Event]:
        firing, state, role = self._firing, runtime.state, runtime.state.role
        hooks = firing.hooks_for("SubagentStop", *names_of_role(role.name)) if role else firing.hooks_for("Stop")
        if not (hooks and state.tally.replies):
            return []
        answer = next((each.message.text for each in reversed(state.context.entries) if each.kind == "reply"), "")
        given = {"stop_hook_active": state.tally.prolonged > 0, "last_assistant_message": answer}
        run = partial(firing.fire, runtime, hooks, str(state.tally.replies), **given)
        # It may format what the turn changed. Where nothing has changed yet, the first scan would cost too much.
        is_watched = not role and self.session.has_recorder and self.session.recorder.has_recorded
        replies = await (firing.recorded(hooks[0], (), run) if is_watched else run())
        objections = [
            f"[The hook {each.name} does not let you stop yet:]\n{each.reply.words}"
            for each in replies
            if each.reply.refuses
        ]
        if not objections or firing.runs.stopped_by:
            return []
        if state.tally.prolonged >= PROLONG_LIMIT:
            return [ev.Notice("hook_limit", f"A hook has made the turn go on {PROLONG_LIMIT} times, so it ends.")]
        return [ev.ContextAdded("notice", "\n".join(objections), prolongs=True)]


def _as_instructions(replies: Iterable[ev.HookFinished], input_id: str | None = None) -> list[ev.Event]:
    events: list[ev.Event] = []
    for each in (each for each in replies if each.reply.context):
        text = f"[From the user's {each.event} hook:]\n{each.reply.context}"
        name, cut = f"the output of the hook {each.name}", "its middle is left out" if each.reply.cut else ""
        lifetime = "turn" if input_id else "compaction"
        instruction = Instruction("hook", name, lifetime, "", digest_of(text), estimate(text), cut=cut)
        events += ledger.added(f"{input_id}/{each.run_id}" if input_id else each.run_id, instruction, text, input_id)
    return events
