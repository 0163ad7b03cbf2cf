"""Tells the model what `auto` closes, and the user when a command has created what the sandbox would protect."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.trust import hold_for_review
from evener_tui.features.confinement import notes
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Effect, Runs
from evener_tui.sandbox.policy import missing_protected_paths
from evener_tui.session.feature import CallWatcher, Feature
from evener_tui.session.prompt import AUTO_MODE
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.slices import Slice
from evener_tui.session.store.state import OpenCall
from evener_tui.text import listed
from evener_tui.tools.files.places import name_of
from evener_tui.tools.long_output import with_notes

_BEGINS = "[The auto mode is on."
_BEGUN = f"{_BEGINS} {AUTO_MODE}]"
_ENDED = "[Commands no longer run unasked in a sandbox, so outside_sandbox has no effect.]"


class ToldOfAuto(Slice):
    is_conversation = True

    def __init__(self) -> None:
        self.is_on: bool | None = None  # as the latest message says; without one, the prompt's word stands

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.ContextAdded) and event.text.startswith((_BEGINS, _ENDED)):
            self.is_on = event.text != _ENDED
        elif isinstance(event, ev.CompactionPublished):
            self.is_on = None


class ConfinementFeature(Feature[Runtime]):
    def __init__(self, session: Runtime) -> None:
        super().__init__(session)
        self._missing: set[Path] = set()  # protected paths that a command or job under way could create
        self._running = 0

    async def before_request(self, runtime: Runtime) -> list[ev.Event]:
        self._report_created()
        is_auto = runtime.workspace.is_auto and "shell" in runtime.config.tools.offered
        told = runtime.store.slice(ToldOfAuto).is_on
        if is_auto == (AUTO_MODE in runtime.config.prompt.system if told is None else told):
            return []
        return [ev.ContextAdded("notice", _BEGUN if is_auto else _ENDED)]

    async def closed(self) -> None:
        with suppress(Problem):
            self._report_created()

    def watch_call(self, runtime: Runtime, call: OpenCall) -> CallWatcher | None:
        return _ConfinedCall(self) if runtime.workspace.is_confined else None

    async def run_watched(self, run: Callable[[], Awaitable[Result]]) -> Result:
        self._running += 1
        try:
            self._missing.update(await asyncio.to_thread(missing_protected_paths, self.session.workspace))
            return await run()
        finally:
            self._running -= 1
            self._report_created()

    def _report_created(self) -> None:
        session, created = self.session, sorted(filter(os.path.lexists, self._missing))
        self._missing = self._missing.difference(created) if self._running or session.jobs.running else set()
        if created:
            hold_for_review(session.workspace.cwd, created)
            names = listed([name_of(session.workspace, path) for path in created])
            said = f"A command has created {names}, which can hold settings or programs that run outside the sandbox."
            session.commit(ev.Notice("protected_path_created", f"{said} Look at it, or take it back with /undo."))


class _ConfinedCall(CallWatcher):
    def __init__(self, feature: ConfinementFeature) -> None:
        self._feature, self._session = feature, feature.session
        self._left_behind: list[str] = []

    def _confined(self, effects: Sequence[Effect]) -> Runs | None:
        always = self._session.workspace.sandbox != "off"
        return next((each for each in effects if isinstance(each, Runs) and (always or each.in_auto_sandbox)), None)

    async def around(self, effects: Sequence[Effect], run: Callable[[], Awaitable[Result]]) -> Result:
        runs, workspace = self._confined(effects), self._session.workspace
        if runs is None:
            return await run()
        if not runs.writes_git:
            return await self._feature.run_watched(run)
        before = await notes.git_state(workspace)
        result = await self._feature.run_watched(run)
        self._left_behind = await notes.left_behind_by_git(before, workspace)
        return result

    async def after(self, result: Result, effects: Sequence[Effect]) -> Result:
        is_of_job = not effects and "job" in (result.details or {})
        runs = self._confined(effects)
        if not (is_of_job or runs) or (runs and runs.only_reads and not result.has_failure):
            return result  # a search can print the words of any error
        found = notes.notes_on(result, self._session.workspace, self._left_behind)
        return replace(result, text=with_notes(result.text, found)) if found else result
