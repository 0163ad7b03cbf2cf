"""Watching one call that changes files. What cannot be recorded is said at once, and never stops the call."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from evener_tui.changes.contents import TOTAL_LIMIT
from evener_tui.changes.recording import Scanner, write_changes
from evener_tui.changes.scan import TooSlow
from evener_tui.changes.versions import FILE_LIMIT, Change, name_of
from evener_tui.permissions.effects import Writes
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.results import Result
from evener_tui.sandbox.policy import real
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.equipment import Equipment
from evener_tui.session.rewind.records import Records, depth_of, project_of
from evener_tui.session.store.journal import SaveFailed
from evener_tui.session.store.store import Store
from evener_tui.text import listed, one_line
from evener_tui.tools.files.threads import in_thread

T = TypeVar("T")
Run = Callable[[], Awaitable[Result]]
Meanwhile = Callable[[str], AbstractContextManager[None]]  # shows an activity for the length of a block

_NAMES_IN_EVENT = 200
_LIMITS = (
    f"Files over {FILE_LIMIT >> 20} MiB are not recorded, nor are new ones once {TOTAL_LIMIT >> 30} GiB is stored."
)
_SETTING = "`[rewind] commands = false` turns the scans off."


def _cause(error: Exception) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


class Watch:
    def __init__(self, store: Store, commit: Callable[..., None]) -> None:
        self._store, self._commit = store, commit
        self.records = Records(store.first_line)
        self._scanner: Scanner | None = None
        self._scanning: asyncio.Task[None] | None = None
        self._given_up = ""  # why no more scans are tried in this run
        self._closing = False
        # Delegates work side by side. Commands that overlap share one record, and a write overlaps nothing.
        self._entering = asyncio.Lock()
        self._running = 0
        self._none_running = asyncio.Event()
        self._none_running.set()
        self._recording: tuple[str, int] | None = None  # the first of those commands, and where its record began

    async def settled(self, *, closing: bool = False) -> None:
        """Returns once all that has run so far is in the journal."""
        self._closing |= closing
        if self._scanning:
            await asyncio.shield(self._scanning)

    async def writes(self, writes: Sequence[Writes], run: Run, equipment: Equipment) -> Result:
        async with self._entering:
            await self._none_running.wait()
            await self.settled()
            return await self._write(writes, run, equipment.workspace)

    async def _write(self, writes: Sequence[Writes], run: Run, workspace: Workspace) -> Result:
        """The record comes first, so no crash can part a write from it. A write that fails is recorded as reversed."""
        changes: list[Change] = []
        try:
            changes, gap = await asyncio.to_thread(self._about_to_write, writes, workspace)
            self._commit(await asyncio.to_thread(self._keep, changes, workspace, gap=gap))
        except SaveFailed:
            raise
        except (OSError, Problem) as error:
            gap = f"The change to {listed([each.name for each in writes])} was not recorded: {_cause(error)}"
            self._commit(ev.FilesRecorded(gap=gap), *self._warning(f"{gap} /undo cannot restore it."))
            changes = []
        try:
            return await run()
        except Exception:
            with suppress(OSError, Problem):  # a restore leaves a file that is as it was in any case
                self._commit(await asyncio.to_thread(self._keep, [each.reversed() for each in changes], workspace))
            raise

    async def command(self, command: str, run: Callable[[], Awaitable[T]], equipment: Equipment, doing: Meanwhile) -> T:
        """Scans before it, so that what changed until then is the user's. The scan after it goes on by itself."""
        async with self._entering:
            if not self._running:
                self._recording = await self._begin(command, equipment, doing)
            self._running += 1
            self._none_running.clear()
        try:
            return await run()
        finally:
            self._running -= 1
            if not self._running:
                self._none_running.set()
                if self._recording:
                    self._scanning = asyncio.create_task(self._scan_after(*self._recording, equipment.workspace))

    async def _begin(self, command: str, equipment: Equipment, doing: Meanwhile) -> tuple[str, int] | None:
        workspace, command = equipment.workspace, one_line(equipment.without_keys(command), 60)
        await self.settled()
        if not equipment.environment.settings.scan_commands:
            obstacle = _SETTING
        elif self._scanner:
            obstacle = await self._catch_up(workspace)
        else:  # the first scan reads every file
            with doing("recording the project's files for /undo"):
                obstacle = await self._catch_up(workspace)
        began = len(self._store.events)
        if obstacle:
            gap = f"What `{command}` changed was not recorded. {obstacle}"
            self._commit(ev.RecordingStarted(command), ev.FilesRecorded(began=began, gap=gap))
            return None
        self._commit(ev.RecordingStarted(command))
        return command, began

    async def _catch_up(self, workspace: Workspace) -> str:
        """Returns why it could not."""
        if real(Path.home()).is_relative_to(real(workspace.project)):
            self._given_up = "The home folder and those above it are not scanned: work in a project's folder."
        obstacle = self._given_up
        try:
            if not obstacle and (not_kept := await in_thread(partial(self._scan_before, workspace))):
                names = listed([name_of(path) for path in not_kept])
                self._commit(*self._warning(f"If a command changes {names}, /undo cannot restore that. {_LIMITS}"))
        except SaveFailed:
            raise
        except TooSlow as error:
            obstacle = self._given_up = f"{error} Have git ignore more of it, and restart. {_SETTING}"
        except (OSError, Problem) as error:
            obstacle = _cause(error)
        if obstacle:
            self._commit(*self._warning(f"/undo cannot restore what commands change. {obstacle}"))
        return obstacle

    async def _scan_after(self, command: str, began: int, workspace: Workspace) -> None:
        events: list[ev.Event]
        try:
            changes = await asyncio.to_thread(self._changes, workspace)
            events = [await asyncio.to_thread(self._keep, changes, workspace, began=began)]
            if lost := [name_of(each.path) for each in changes if not each.is_recorded]:
                events += self._warning(f"/undo cannot restore what `{command}` did to {listed(lost)}. {_LIMITS}")
        except (OSError, Problem) as error:
            gap = f"What `{command}` changed was not recorded. {_cause(error)}"
            events = [ev.FilesRecorded(began=began, gap=gap), *self._warning(f"{gap} /undo cannot restore it.")]
        with suppress(SaveFailed):  # the turn will report the disk, and a preview the missing record
            self._commit(*events)
        if self._scanner and not self._closing:
            await asyncio.to_thread(self._scanner.prepare_next)

    def _warning(self, message: str) -> list[ev.Event]:
        return [] if message in self._store.state.told else [ev.Notice("not_restorable", message, subject=message)]

    # The rest runs on worker threads.

    def _about_to_write(self, writes: Sequence[Writes], workspace: Workspace) -> tuple[list[Change], str]:
        project, changes, outside = project_of(workspace), [], []
        with self.records.opened() as contents:
            for each in writes:
                path = each.path.relative_to(project.root) if project.root in each.path.parents else None
                if (
                    path
                    and each.content is not None
                    and ".git" not in path.parts
                    and not project.is_denied(bytes(path), False)
                ):
                    changes += write_changes(project.root, bytes(path), each.content, contents)
                else:
                    outside.append(each.name)
        return changes, f"{listed(outside)} is outside the project's files, so its change stays." * bool(outside)

    def _scan_before(self, workspace: Workspace, stop: threading.Event) -> list[bytes]:
        project = project_of(workspace)
        with self.records.opened() as contents:
            if self._scanner is None or self._scanner.root != project.root:
                self._scanner = Scanner(project.root)
                contents.keep(self.records.session_id, [])  # a store that no session holds is removed
            return self._scanner.catch_up(project, contents, stop)

    def _changes(self, workspace: Workspace) -> list[Change]:
        assert self._scanner
        with self.records.opened() as contents:
            return self._scanner.changes(project_of(workspace), contents)

    def _keep(
        self, changes: Sequence[Change], workspace: Workspace, *, began: int | None = None, gap: str = ""
    ) -> ev.FilesRecorded:
        if not changes:
            return ev.FilesRecorded(began=began, gap=gap)
        with self.records.opened() as contents:
            record = ev.Record(contents.keep(self.records.session_id, changes), depth_of(workspace))
        paths = [each.path for each in changes if each.concerns_file]
        return ev.FilesRecorded(record, tuple(map(name_of, paths[:_NAMES_IN_EVENT])), len(paths), began, gap)
