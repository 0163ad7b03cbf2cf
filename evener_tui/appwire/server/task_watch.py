"""The rows of this host's tasks, and telling a client when they change."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress
from itertools import count, islice, takewhile
from pathlib import Path

from msgspec.structs import asdict, replace

from evener_tui.appwire.server.presence import state_of
from evener_tui.appwire.transport.sockets import is_live
from evener_tui.config.folders import sockets_folder
from evener_tui.config.worktrees import worktree_at
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import SessionSummary
from evener_tui.protocol.tasks import TaskList, TaskProgress, TaskRow
from evener_tui.session.store.journal import SESSION_ID, journal_path
from evener_tui.session.store.labels import label_path
from evener_tui.session.store.listing import list_sessions, summary_of
from evener_tui.session.store.progress import load_progress, progress_path

LOOK_EVERY_SECONDS = 0.5
_LOOKS_BETWEEN_DIALS = 6  # only dialling shows that a process was killed, but it wakes one that was not
_RECENT_SECONDS, _MOST_RECENT = 7 * 24 * 3600, 20


def list_tasks(*, dialling: bool = True) -> list[TaskRow]:
    """All that are live, all that lately left a turn unfinished, and the latest of the others. It blocks.

    Without `dialling`, the socket that a killed process has left passes for live.
    """
    present, since = _present(), time.time() - _RECENT_SECONDS
    live = {each for each, has_socket in present.items() if has_socket and (not dialling or is_live(each))}
    recent = takewhile(lambda each: each.updated > since, list_sessions())
    summaries = [
        *(each for each in map(summary_of, present) if each and (each.id in live or each.updated > since)),
        *islice((each for each in recent if each.id not in present), _MOST_RECENT),
    ]
    return [_row(each, live=each.id in live) for each in summaries]


def _present() -> dict[str, bool]:
    """The sessions that have a socket or a note of their state, and for each whether it has a socket."""
    names: list[str] = []
    with suppress(FileNotFoundError):
        names = os.listdir(sockets_folder())
    ids = {name.partition(".")[0] for name in names}
    return {each: f"{each}.sock" in names for each in ids if SESSION_ID.fullmatch(each)}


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
        rows = await asyncio.to_thread(list_tasks, dialling=not params.watch)  # the first look corrects it
        if params.watch:
            self.close()
            self._watching = asyncio.create_task(self._watch(_Told(rows)))
        return TaskList(tuple(rows))

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()

    async def _watch(self, told: _Told) -> None:
        for look in count():
            await asyncio.sleep(LOOK_EVERY_SECONDS)
            with suppress(OSError):  # the next look tries again
                changes = await asyncio.to_thread(told.changes, dialling=look % _LOOKS_BETWEEN_DIALS == 0)
                if changes != TaskList():
                    self._listener(wire.Update("", 0, tasks=changes))


class _Told:
    """The rows as a client has them."""

    def __init__(self, rows: list[TaskRow]) -> None:
        self._rows = {each.id: each for each in rows}
        self._stamps: dict[str, object] = {}  # of the files that each was read from

    def changes(self, *, dialling: bool) -> TaskList:
        changed, gone, present = [], [], _present()
        for task_id in {*self._rows, *(each for each, has_socket in present.items() if has_socket)}:
            old, live = self._rows.get(task_id), present.get(task_id, False)
            is_active = old and old.state in ("working", "waiting")
            if live and dialling and (is_active or task_id not in self._stamps):
                live = is_live(task_id)
            stamp = (live, *(_stamp(path(task_id)) for path in (journal_path, progress_path, label_path)))
            if stamp == self._stamps.get(task_id):
                continue
            if summary := summary_of(task_id):
                self._rows[task_id] = row = _row(summary, live=live)
                if row != old:
                    changed.append(row)
            elif self._rows.pop(task_id, None):
                gone.append(task_id)
            self._stamps[task_id] = stamp
        return TaskList(tuple(changed), tuple(gone))
