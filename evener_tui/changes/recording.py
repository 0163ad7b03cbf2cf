"""Finding out what one call changes: exactly for a write, and by comparing two scans for a command."""

from __future__ import annotations

import os
import stat
import threading
from pathlib import Path

from evener_tui.changes.contents import Contents
from evener_tui.changes.scan import Project, Scan
from evener_tui.changes.snapshot import Snapshot, differences
from evener_tui.changes.stat_index import WORTH_IT_FROM, StatIndex
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Change, Version


def write_changes(root: Path, path: bytes, content: bytes, contents: Contents) -> list[Change]:
    """What writing `content` is about to do, with the folders that it makes."""
    tree = Tree(root)
    before, data = tree.read(path)
    if before and before.is_recorded:
        contents.put(data)
    changes = [Change(path, before, Version(before.mode if before else stat.S_IFREG | 0o644, contents.put(content)))]
    while (path := os.path.dirname(path)) and tree.read(path)[0] is None:
        changes.append(Change(path, None, Version(stat.S_IFDIR | 0o755)))
    return changes


class Scanner:
    """Keeps a project's latest snapshot, so that each scan reads only what is different."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._snapshot: Snapshot | None = None
        self._index: StatIndex | None = None

    def catch_up(self, project: Project, contents: Contents, stop: threading.Event) -> list[bytes]:
        """Takes in what has changed, as nobody's doing. Returns the files that it could not record."""
        scan = Scan(project, contents, self._snapshot, stop)
        self._snapshot = scan.run(self._index)
        return scan.not_kept

    def changes(self, project: Project, contents: Contents) -> list[Change]:
        """Since `catch_up`."""
        before = self._snapshot
        assert before
        self._snapshot = Scan(project, contents, before, threading.Event()).run(self._index)
        return list(differences(before, self._snapshot))

    def prepare_next(self) -> None:
        """Spends time now, while nobody waits, to make the next scans quicker."""
        if snapshot := self._snapshot:
            files = sum(len(folder.files) for folder in snapshot.folders.values())
            if (self._index.files_missing(snapshot) if self._index else files) >= WORTH_IT_FROM:
                self._index = StatIndex(self.root, snapshot)
