"""A session's way into the content store. All of it blocks."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from evener_tui.changes.contents import Contents, store_path
from evener_tui.changes.project import Project
from evener_tui.changes.pruning import prune_daily
from evener_tui.changes.versions import Recording
from evener_tui.protocol import events as ev


class Records:
    def __init__(self, first_line: ev.SessionStarted, session_exists: Callable[[str], bool]) -> None:
        """The store goes by the directory in which the session began, so it is still found after a move."""
        self.session_id = first_line.session_id
        self._path, self._session_exists = store_path(first_line.cwd), session_exists
        self._contents: Contents | None = None
        self._using = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[Contents]:
        """One thread at a time. The store then stays open, so that the session's snapshot is not pruned."""
        with self._using:
            if self._contents is None:
                prune_daily(self._session_exists)
                self._contents = Contents(self._path)
            yield self._contents

    def close(self) -> None:
        with self._using:
            if self._contents:
                self._contents.close()
                self._contents = None


def load(record: ev.Record, project: Project, contents: Contents) -> Recording:
    """With paths from the project's root as it is now: a `git init` can have moved that up or down."""
    recording = contents.recording(record.digest)
    if project.depth == record.depth:
        return recording
    root_then = bytes(project.cwd) + b"/.." * record.depth

    def moved(path: bytes) -> bytes:
        return project.relative(os.path.normpath(os.path.join(root_then, path)))

    changes = [replace(each, path=moved(each.path)) for each in recording.changes]
    return replace(recording, changes=changes, sources=recording.sources and list(map(moved, recording.sources)))
