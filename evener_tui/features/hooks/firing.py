"""Choosing the hooks of an event, and giving them what every hook gets."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, TypeVar
from uuid import uuid4

from evener_tui.changes.writers import Writing
from evener_tui.config.folders import exports_path
from evener_tui.config.secrets import hide
from evener_tui.extensions.claude.setup import CLAUDE_MODES
from evener_tui.extensions.hooks.files import Hook
from evener_tui.features.hooks.runner import HookRunner, Occasion
from evener_tui.features.hooks.state import HookRuns
from evener_tui.protocol import events as ev
from evener_tui.protocol.hooks import HookRow
from evener_tui.protocol.instructions import digest_of
from evener_tui.rules.effects import Effect, Footprint, Writes
from evener_tui.session.runtime import Runtime

T = TypeVar("T")


class Firing:
    """For a session and all its delegates. A method's `runtime` is the one that the hook is about."""

    def __init__(self, session: Runtime) -> None:
        self._session = session
        self.runs = session.store.slice(HookRuns)
        self.runner = HookRunner(self.runs.by_run_id, session.commit)
        self.starting: list[asyncio.Task[None]] = []  # the SessionStart hooks

    def hooks_for(self, event: str, *names: str) -> list[Hook]:
        """Those that wait for a review too. `names` are what their matchers are held against."""
        return [hook for hook in self._session.config.environment.hooks if hook.event == event and hook.matches(*names)]

    async def confirmed(self, hooks: Iterable[Hook]) -> list[Hook]:
        """Looks at each one's scripts again, since a command may have changed them."""
        session, environment = self._session, self._session.config.environment
        ready = []
        for hook in (each for each in hooks if environment.hooks.get(each)):
            now = await asyncio.to_thread(hook.scripts_now, environment.cwd) if hook.is_reviewed else hook.scripts
            if now == hook.scripts:
                ready.append(hook)
            elif (subject := f"{hook.id} {[each.digest for each in now]}") not in session.state.told:
                changed = ", ".join(sorted({each.name for each in set(now) ^ set(hook.scripts)}))
                how = "/trust" if hook.project else "/trust or /trust user"
                message = f"{changed} has changed, so the {hook.event} hook that names it waits for a review: {how}."
                session.commit(ev.Notice("unconfirmed_hooks", message, subject=subject))
        return ready

    async def fire(self, runtime: Runtime, hooks: list[Hook], occasion: str, **given: Any) -> list[ev.HookFinished]:
        """For hooks that the turn waits for."""
        return await self.wait_for(runtime, await self.confirmed(hooks), occasion, **given)

    async def wait_for(self, runtime: Runtime, hooks: list[Hook], occasion: str, **given: Any) -> list[ev.HookFinished]:
        """`hooks` must be `confirmed`, and `occasion` tell this one from the others in the turn."""
        with runtime.showing(f"running a {hooks[0].event} hook") if hooks else nullcontext():
            return await self._run(runtime, hooks, occasion, given)

    def in_background(self, hooks: list[Hook], **given: Any) -> asyncio.Task[None]:
        async def run() -> None:
            await self._run(self._session, await self.confirmed(hooks), uuid4().hex[:8], given)

        return self.runner.in_background(run())

    async def until_started(self) -> None:
        """Waits for the SessionStart hooks that are running, and gives commands the variables that they export."""
        session, exports = self._session, self.runner.exports

        def warn(message: str) -> None:
            if (subject := digest_of(message)) not in session.state.told:
                session.commit(ev.Notice("hook", message, subject=subject))

        if running := [task for task in self.starting if not task.done()]:
            with session.showing("running a SessionStart hook") if session.state.turn else nullcontext():
                await asyncio.wait(running)
        ready = [hook.id for hook, is_confirmed in session.config.environment.hooks.items() if is_confirmed]
        path = exports_path(session.store.header.session_id)
        await exports.apply(session.workspace, path, ready, warn)
        if session.store.kept and session.store.journal.exists:
            exports.save(path, warn)

    async def recorded(self, hook: Hook, after: Sequence[Effect], run: Callable[[], Awaitable[T]]) -> T:
        """For hooks that go on with the agent's work, as a formatter does with the files that a call wrote."""
        footprint = Footprint(frozenset(bytes(each.path) for each in after if isinstance(each, Writes)))
        return await self._session.recorder.command(hook.name, footprint, run)

    async def _run(
        self, runtime: Runtime, hooks: list[Hook], occasion: str, given: dict[str, Any]
    ) -> list[ev.HookFinished]:
        if not hooks:
            return []
        store, workspace, role = self._session.store, self._session.workspace, runtime.state.role
        given |= {
            "session_id": store.header.session_id,
            "transcript_path": str(store.journal.path),
            "cwd": str(workspace.cwd),
            "permission_mode": CLAUDE_MODES[workspace.permissions],
        }
        if role:
            given |= {"agent_id": runtime.store.header.session_id, "agent_type": role.name}
        occasion = f"{runtime.store.header.session_id}/{runtime.state.tally.began}/{hooks[0].event}/{occasion}"
        return await self.runner.run(hooks, Occasion(occasion, given, workspace, self._as_other_writer))

    def _as_other_writer(self, hook: Hook) -> AbstractContextManager[object]:
        if hook.event in ("PostToolUse", "Stop") and not hook.background:  # these are `recorded`
            return nullcontext()
        session_id, project = self._session.store.header.session_id, self._session.workspace.project
        return closing(Writing(session_id, project, Footprint(), label=f"the hook {hook.name}"))


def listing(session: Runtime, runs: HookRuns) -> tuple[HookRow, ...]:
    """It looks at the disk: call it in a thread."""
    environment, rows = session.config.environment, []
    for hook, is_confirmed in environment.hooks.items():
        is_confirmed &= not hook.is_reviewed or hook.scripts_now(environment.cwd) == hook.scripts
        last = runs.latest.get(hook.id)
        source = f"the plugin {hook.plugin_name}" if hook.plugin_name else str(hook.source)
        source = source.removeprefix(f"{session.workspace.project}/")
        rows.append(HookRow(hook.occasion, hide(hook.line), source, is_confirmed, last.reply if last else None))
    return tuple(rows)
