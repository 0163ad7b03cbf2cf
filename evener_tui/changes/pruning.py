"""Removing the records that are old, or that no session needs."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from evener_tui.changes.contents import LATEST, Contents, folder_from, stores_folder
from evener_tui.config.folders import under_way_path
from evener_tui.problem import Problem
from evener_tui.system.safe_write import make_private

KEPT_DAYS = 30
_DAY = 24 * 3600


def prune(path: Path, session_exists: Callable[[str], bool]) -> None:
    """A store that a live session has open is left for a later time, as is one that cannot be read."""
    with suppress(OSError, Problem), closing(Contents(path, alone=True)) as contents:
        with contents.transaction() as database:
            sessions = database.execute("SELECT session FROM holds UNION SELECT session FROM snapshots").fetchall()
            gone = [row for row in sessions if row[0] != LATEST and not session_exists(row[0])]
            database.executemany("DELETE FROM holds WHERE session = ?", gone)
            database.execute("DELETE FROM holds WHERE since < ?", (time.time() - KEPT_DAYS * _DAY,))
            killed = [row for row in sessions if row[0] != LATEST and not under_way_path(row[0]).exists()]
            database.executemany("DELETE FROM snapshots WHERE session = ?", killed)
            if needed := database.execute("SELECT 1 FROM holds LIMIT 1").fetchall():
                folders = (folder_from(packed) for (packed,) in database.execute("SELECT folder FROM snapshots"))
                in_snapshots = {version.digest for folder in folders for version in folder.files.values()}
                unheld = database.execute("SELECT digest FROM contents EXCEPT SELECT digest FROM holds").fetchall()
                unused = [row for row in unheld if row[0] not in in_snapshots]
                database.executemany("DELETE FROM contents WHERE digest = ?", unused)
        if not needed:
            path.unlink()


def prune_daily(session_exists: Callable[[str], bool]) -> None:
    marker = make_private(stores_folder()) / "pruned"
    if not marker.exists() or abs(time.time() - marker.stat().st_mtime) > _DAY:
        marker.touch(0o600)
        for path in stores_folder().glob("*.sqlite"):
            prune(path, session_exists)
