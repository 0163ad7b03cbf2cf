"""Where a session stands, kept beside its journal so that the overview reads no journal and waits for no process.

It is only a copy: it is not synced, and a session writes it again when it is resumed. Only live and recent
sessions have one, so the overview takes no longer however many are stored.
"""

from __future__ import annotations

import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.tasks import TaskProgress
from evener_tui.session.store.journal import SESSION_ID
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.safe_write import write_atomically

RECENT_SECONDS = 7 * 24 * 3600
_MOST_FINISHED = 20


class _ProgressFile(StoredRecord):
    progress: TaskProgress | None = None


def progress_path(session_id: str) -> Path:
    return state_folder() / "progress" / f"{session_id}.json"


def sessions_with_progress() -> list[str]:
    return [path.stem for path in (state_folder() / "progress").glob("*.json") if SESSION_ID.fullmatch(path.stem)]


def forget_old_progress(live: Container[str]) -> None:
    """Of the sessions that are not live, it keeps the recent ones that are unfinished, and the latest of the rest."""
    with suppress(OSError):  # another session is doing the same
        ended = [(progress_path(each).stat().st_mtime, each) for each in sessions_with_progress() if each not in live]
        finished = 0
        for saved_at, session_id in sorted(ended, reverse=True):
            progress = load_progress(session_id)
            is_finished = progress is None or progress.state not in ("waiting", "working")
            if is_finished:
                finished += 1
            if saved_at < time.time() - RECENT_SECONDS or (is_finished and finished > _MOST_FINISHED):
                progress_path(session_id).unlink()


def load_progress(session_id: str) -> TaskProgress | None:
    """None if the session has never said, as one from an earlier release has not."""
    with suppress(Problem):
        return load_record(progress_path(session_id), _ProgressFile).progress
    return None


def save_progress(session_id: str, progress: TaskProgress) -> None:
    """Never raises: a disk that is full is reported by the journal."""
    with suppress(OSError):
        write_atomically(progress_path(session_id), msgspec.json.encode(_ProgressFile(progress)), sync=False)
