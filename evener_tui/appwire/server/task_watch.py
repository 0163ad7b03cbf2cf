"""The rows of this host's tasks, and telling a client when they change."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec.structs import asdict, replace

from evener_tui.appwire.server.presence import state_of
from evener_tui.appwire.transport.sockets import live_sessions, sessions_with_sockets
from evener_tui.config.worktrees import worktree_at
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import SessionSummary
from evener_tui.protocol.tasks import TaskList, TaskProgress, TaskRow
from evener_tui.session.store.journal import SESSION_ID
from evener_tui.session.store.labels import label_path
from evener_tui.session.store.listing import summary_of
from evener_tui.session.store.progress import RECENT_SECONDS, load_progress, progress_path, sessions_with_progress

LOOK_EVERY_SECONDS = 0.5
_LOOKS_BETWEEN_DIALS = 6  # only dialling shows that a process was killed, but it wakes one that was not


def _row(summary: SessionSummary, *, live: bool) -> TaskRow:
    progress = load_progress(summary.id) or TaskProgress(state_of(summary.id) if live else "ended")
    if summary.problem:
        progress = TaskProgress("failed", summary.problem)
    elif not live:
        progress = replace(progress, jobs=0, state="paused" if progress.state == "working" else progress.state)
    place = worktree_at(summary.cwd)
    return TaskRow(
        **asdict(progress),
        id=summary.id,
        cwd=summary.cwd,
        title=summary.title,
        created=summary.created,
        updated=summary.updated,
        live=live,
        worktree=place.name if place else "",
        checkout=str(place.in_checkout(Path(summary.cwd))) if place else "",
    )


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


class TaskWatch:
    """One for each connection that has asked. It looks at files on the host, so an idle link carries nothing."""

    def __init__(self, listener: wire.Listener) -> None:
        self._listener = listener
        self._watching: asyncio.Task[None] | None = None

    async def answer(self, params: wire.ListTasks) -> TaskList:
        told = _ToldRows()
        listed = await asyncio.to_thread(told.changes, dialling=not params.watch)  # the first look corrects it
        if params.watch:
            self.close()
            self._watching = asyncio.create_task(self._watch(told))
        return listed

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()

    async def _watch(self, told: _ToldRows) -> None:
        for look in count():
            await asyncio.sleep(LOOK_EVERY_SECONDS)
            with suppress(OSError):  # the next look tries again
                changes = await asyncio.to_thread(told.changes, dialling=look % _LOOKS_BETWEEN_DIALS == 0)
                if changes != TaskList():
                    self._listener(wire.Update("", 0, tasks=changes))


class _ToldRows:
    """The rows as a client has them."""

    def __init__(self) -> None:
        self._rows: dict[str, TaskRow] = {}
        self._stamps: dict[str, object] = {}  # of the files that each was read from

    def changes(self, *, dialling: bool) -> TaskList:
        """It blocks. Without `dialling`, the socket that a killed process has left passes for live."""
        live = live_sessions() if dialling else sessions_with_sockets()
        since = time.time() - RECENT_SECONDS
        rows: dict[str, TaskRow] = {}
        stamps: dict[str, object] = {}
        for task_id in filter(SESSION_ID.fullmatch, {*live, *sessions_with_progress()}):
            progress = _stamp(progress_path(task_id)) or state_of(task_id)  # an earlier release says only its state
            stamps[task_id] = (task_id in live, progress, _stamp(label_path(task_id)))
            if task_id in self._rows and stamps[task_id] == self._stamps[task_id]:
                rows[task_id] = self._rows[task_id]
            elif (summary := summary_of(task_id)) and (task_id in live or summary.updated > since):
                rows[task_id] = _row(summary, live=task_id in live)
        before, self._rows, self._stamps = self._rows, rows, stamps
        changed = (row for row in rows.values() if row != before.get(row.id))
        return TaskList(tuple(changed), tuple(before.keys() - rows.keys()))
