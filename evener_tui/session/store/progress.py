"""Where a session stands, kept beside its journal so that the overview reads no journal and waits for no process.

It is only a copy: it is not synced, and a session writes it again when it is resumed.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.tasks import TaskProgress
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.safe_write import folder_at, make_private, replace_file


class _ProgressFile(StoredRecord):
    progress: TaskProgress | None = None


def progress_path(session_id: str) -> Path:
    return state_folder() / "progress" / f"{session_id}.json"


def load_progress(session_id: str) -> TaskProgress | None:
    """None if the session has never said, as one from an earlier release has not."""
    with suppress(Problem):
        return load_record(progress_path(session_id), _ProgressFile).progress
    return None


def save_progress(session_id: str, progress: TaskProgress) -> None:
    """Never raises: a disk that is full is reported by the journal."""
    path = progress_path(session_id)
    with suppress(OSError), folder_at(make_private(path.parent).resolve()) as folder:
        data = msgspec.json.encode(_ProgressFile(progress))
        replace_file(folder, os.fsencode(path.name), data, mode=0o600, sync=False)
