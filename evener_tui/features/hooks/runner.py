"""A session's hooks at work. Each run is journalled before it starts, and none is ever done twice."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

import msgspec
from msgspec import Struct

from evener_tui.config.keys import hide_keys
from evener_tui.extensions.hooks.files import Hook
from evener_tui.features.hooks.exports import Exports
from evener_tui.features.hooks.launch import HookLauncher
from evener_tui.features.hooks.replies import failure, read_reply
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.hooks import HookReply
from evener_tui.sandbox.workspace import Workspace

_CLOSING_SECONDS = 5.0  # for hooks in the background, when the session ends


class Occasion(Struct, frozen=True):
    id: str  # the same after a restart, and for no other occasion
    given: Mapping[str, Any]  # the hook's input
    workspace: Workspace
    writing: Callable[[Hook], AbstractContextManager[object]]  # around each run, for undo


class HookRunner:
    def __init__(self, runs: Mapping[str, ev.HookStarted | ev.HookFinished], commit: Callable[..., None]) -> None:
        self._runs, self._commit = runs, commit
        self._background: set[asyncio.Task[Any]] = set()
        self._launcher = HookLauncher()
        self.exports = Exports()

    async def run(self, hooks: Iterable[Hook], occasion: Occasion) -> list[ev.HookFinished]:
        """Runs them side by side, and a command that several name once. One that is `async` gives no reply."""
        strictest_last = sorted(hooks, key=lambda hook: (not hook.background, hook.blocks_on_failure))
        project = occasion.workspace.project
        unique = {(hook.line, hook.plugin_root, hook.project or project): hook for hook in strictest_last}.values()
        for hook in unique:
            if hook.background:
                self.in_background(self._once(hook, occasion))
        return await asyncio.gather(*(self._once(hook, occasion) for hook in unique if not hook.background))

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        async def quietly() -> None:
            with suppress(Problem):  # the journal cannot be written, which the turn reports
                await work

        task = asyncio.create_task(quietly())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def stop(self, *, after: float = 0) -> None:
        """Ends what is running in the background."""
        deadline = time.monotonic() + after
        while self._background and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait(self._background, timeout=left)
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    async def close(self) -> None:
        await self.stop(after=_CLOSING_SECONDS)
        await self._launcher.close()

    async def _once(self, hook: Hook, occasion: Occasion) -> ev.HookFinished:
        started = ev.HookStarted(f"{occasion.id}/{hook.id}", hook.event, hook.name)
        if earlier := self._runs.get(started.run_id):
            return earlier if isinstance(earlier, ev.HookFinished) else earlier.cut_short()
        self._commit(started)
        began, finished = time.monotonic(), started.cut_short()
        try:
            with occasion.writing(hook):
                reply = await self._reply(hook, occasion)
            seconds = round(time.monotonic() - began, 2)
            finished = ev.HookFinished(started.run_id, hook.event, started.name, reply, seconds)
        finally:
            self._commit(finished)
        return finished

    async def _reply(self, hook: Hook, occasion: Occasion) -> HookReply:
        if hook.fault:
            return failure(hook, hook.fault)
        # A guard that looks for secrets must see them.
        given = hide_keys(msgspec.json.encode({**occasion.given, "hook_event_name": hook.event}).decode()) + "\n"
        try:
            with self.exports.file_for(hook) as variables:
                ran = await self._launcher.run(hook, given.encode(), occasion.workspace, variables)
        except (OSError, ValueError) as error:
            return failure(hook, f"It could not start: {error}.")
        except Problem as error:
            return failure(hook, str(error))
        return read_reply(hook, ran)
