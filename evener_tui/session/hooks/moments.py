"""The hooks of a session's life and of its turns: all but those of tool calls."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from uuid import uuid4

from evener_tui.config.folders import exports_path
from evener_tui.config.tool_names import names_of_role
from evener_tui.extensions.hook_files import Hook
from evener_tui.protocol import events as ev
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import text_of
from evener_tui.protocol.reports import ApprovalQuestion, Question
from evener_tui.providers.tokens import estimate
from evener_tui.session.hooks import firing
from evener_tui.session.hooks.firing import fire, hooks_for
from evener_tui.session.instructions import ledger
from evener_tui.session.instructions.resolution import InputRefused
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import PendingInput
from evener_tui.text import one_line

PROLONG_LIMIT = 8
IDLE_SECONDS = 60
ASKING_SECONDS = 1  # a headless run answers sooner, and has nobody to call


def _in_background(runtime: Runtime, hooks: list[Hook], **given: object) -> asyncio.Task[None]:
    async def run() -> None:
        await firing.run(runtime, await firing.confirmed(runtime, hooks), uuid4().hex[:8], **given)

    return runtime.hook_runner.in_background(run())


def opened(runtime: Runtime, source: str) -> None:
    """Reports the hooks that an earlier run left unfinished, and starts SessionStart."""
    runtime.commit(*(each.cut_short() for each in runtime.state.hook_runs.values() if isinstance(each, ev.HookStarted)))
    runtime.opened_by = source
    greet(runtime)


def greet(runtime: Runtime) -> None:
    """Starts the SessionStart hooks that have not run since the session was opened, as after a review."""
    hooks, confirmed = hooks_for(runtime, "SessionStart", runtime.opened_by), runtime.equipment.environment.hooks
    if new := [hook for hook in hooks if confirmed[hook] and hook.id not in runtime.hook_runner.greeted]:
        runtime.hook_runner.greeted |= {hook.id for hook in new}
        runtime.hook_runner.greetings.append(_in_background(runtime, new, source=runtime.opened_by))
    if hooks_for(runtime, "SessionStart") or exports_path(runtime.store.header.session_id).exists():
        runtime.hook_runner.in_background(started(runtime))  # for the user's own `!` commands, which wait for nothing


async def started(runtime: Runtime) -> None:
    """Waits for the SessionStart hooks that are running, and gives commands the variables that such hooks export."""

    def warn(message: str) -> None:
        if (subject := digest_of(message)) not in runtime.state.told:
            runtime.commit(ev.Notice("hook", message, subject=subject))

    runner, path = runtime.hook_runner, exports_path(runtime.store.header.session_id)
    if running := [task for task in runner.greetings if not task.done()]:
        with runtime.meanwhile("running a SessionStart hook") if runtime.state.turn else nullcontext():
            await asyncio.wait(running)
    ready = [hook.id for hook, is_confirmed in runtime.equipment.environment.hooks.items() if is_confirmed]
    await runner.exports.apply(runtime.equipment.workspace, path, ready, warn)
    if runtime.store.kept and runtime.store.journal.exists:
        runner.exports.save(path, warn)


async def greetings(runtime: Runtime) -> list[ev.Event]:
    """What SessionStart hooks have for the next request. It waits for those that are still running."""
    if runtime.depth or not runtime.equipment.environment.hooks:
        return []
    await started(runtime)
    for handoff in list(runtime.state.handoffs):
        await fire(runtime, hooks_for(runtime, "SessionStart", "compact"), handoff.request_id, source="compact")
    # A rewind takes back what was told, so a greeting that it removed from the context goes again.
    return _as_instructions(each for each in runtime.state.greetings.values() if each.run_id not in runtime.state.told)


def _as_instructions(replies: Iterable[ev.HookFinished], input_id: str | None = None) -> list[ev.Event]:
    events: list[ev.Event] = []
    for each in (each for each in replies if each.reply.context):
        text = f"[From the user's {each.event} hook:]\n{each.reply.context}"
        name, cut = f"the output of the hook {each.name}", "its middle is left out" * each.reply.cut
        instruction = Instruction(
            "hook", name, "turn" if input_id else "compaction", "", digest_of(text), estimate(text), cut=cut
        )
        events += ledger.added(f"{input_id}/{each.run_id}" if input_id else each.run_id, instruction, text, input_id)
    return events


async def submitted(runtime: Runtime, pending: PendingInput) -> list[ev.Event]:
    """What UserPromptSubmit hooks add to an input. Raises `InputRefused` if one rejects it."""
    hooks = [] if runtime.depth else hooks_for(runtime, "UserPromptSubmit")
    replies = await fire(runtime, hooks, pending.id, prompt=text_of(pending.items)) if hooks else []
    for each in replies:
        if each.reply.refuses:
            raise InputRefused("hook_blocked", f"The hook {each.name} rejected it. {each.reply.words}".strip())
        if each.reply.outcome == "interrupted":
            raise InputRefused("hook_blocked", f"The hook {each.name} was cut short. Send it again.")
    return _as_instructions(replies, pending.id)


async def ending(runtime: Runtime) -> list[ev.Event]:
    """The end of a turn whose answer is complete, unless a Stop hook makes it go on."""
    state, root, role, finished = runtime.state, runtime.root, runtime.state.role, ev.TurnFinished("completed")
    hooks = hooks_for(runtime, "SubagentStop", *names_of_role(role.name)) if role else hooks_for(runtime, "Stop")
    if not (hooks and state.tally.replies):
        return [finished]
    answer = next((each.message.text for each in reversed(state.context.entries) if each.kind == "reply"), "")
    given = {"stop_hook_active": state.tally.prolonged > 0, "last_assistant_message": answer}
    run = partial(fire, runtime, hooks, str(state.tally.replies), **given)
    # It may format what the turn changed. Where nothing has changed yet, the first scan would cost too much.
    watched = root.recording.has_changed_files and not role
    replies = await (root.recording.hooks(hooks[0].name, (), run) if watched else run())
    objections = [
        f"[The hook {each.name} does not let you stop yet:]\n{each.reply.words}"
        for each in replies
        if each.reply.refuses
    ]
    if not objections or root.state.tally.stopped_by:
        return [finished]
    if state.tally.prolonged >= PROLONG_LIMIT:
        return [ev.Notice("hook_limit", f"A hook has made the turn go on {PROLONG_LIMIT} times, so it ends."), finished]
    return [ev.ContextAdded("notice", "\n".join(objections), prolongs=True)]


async def compacting(runtime: Runtime, request: ev.CompactionRequested) -> None:
    trigger = "manual" if request.origin == "user" else "auto"
    hooks = hooks_for(runtime, "PreCompact", trigger)
    await fire(runtime, hooks, request.request_id, trigger=trigger, custom_instructions=request.instructions)


def asking(runtime: Runtime, question: Question) -> None:
    kind, message = "elicitation_dialog", "evener-tui has a question for you"
    if isinstance(question, ApprovalQuestion):
        kind = "permission_prompt"
        message = f"evener-tui needs your permission: {one_line(question.approval.title, 200)}"
    _remind(runtime, ASKING_SECONDS, kind, message, lambda: runtime.questions.question is question)


def idle(runtime: Runtime) -> None:
    state, turn, message = runtime.state, runtime.state.last_turn, "evener-tui is waiting for your input"
    _remind(runtime, IDLE_SECONDS, "idle_prompt", message, lambda: state.last_turn is turn and state.turn is None)


def _remind(runtime: Runtime, seconds: float, kind: str, message: str, still_waits: Callable[[], bool]) -> None:
    def notify() -> None:
        if still_waits():
            hooks = hooks_for(runtime, "Notification", kind)
            _in_background(runtime, hooks, notification_type=kind, message=message, title="evener-tui")

    if hooks_for(runtime, "Notification", kind):
        if runtime.hook_runner.reminder:
            runtime.hook_runner.reminder.cancel()
        runtime.hook_runner.reminder = asyncio.get_running_loop().call_later(seconds, notify)


async def closing(runtime: Runtime) -> None:
    reason = "other" if runtime.store.header.headless else "prompt_input_exit"
    if hooks := hooks_for(runtime, "SessionEnd", reason):
        await _in_background(runtime, hooks, reason=reason)
    if runtime.has_run_hooks:
        await runtime.hook_runner.close()
