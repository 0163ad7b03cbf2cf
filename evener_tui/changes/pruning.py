"""Removing the records that are old, or that no session needs."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from evener_tui.changes.contents import Contents, stores_folder
from evener_tui.config.folders import make_private
from evener_tui.problem import Problem

KEPT_DAYS = 30
_DAY = 24 * 3600


def prune(path: Path, session_exists: Callable[[str], bool]) -> None:
    """A store that a live session has open is left for a later time, as is one that cannot be read."""
    with suppress(OSError, Problem), closing(Contents(path, alone=True)) as contents:
        with contents.transaction() as database:
            sessions = database.execute("SELECT DISTINCT session FROM holds").fetchall()
            gone = [row for row in sessions if not session_exists(row[0])]
            database.executemany("DELETE FROM holds WHERE session = ?", gone)
            database.execute("DELETE FROM holds WHERE since < ?", (time.time() - KEPT_DAYS * _DAY,))
            if needed := database.execute("SELECT 1 FROM holds LIMIT 1").fetchall():
                in_use = "SELECT digest FROM holds UNION SELECT digest FROM snapshot"
                database.execute(f"DELETE FROM contents WHERE digest NOT IN ({in_use})")
        if not needed:
            path.unlink()


def prune_daily(session_exists: Callable[[str], bool]) -> None:
    marker = make_private(stores_folder()) / "pruned"
    if not marker.exists() or abs(time.time() - marker.stat().st_mtime) > _DAY:
        marker.touch(0o600)
        for path in stores_folder().glob("*.sqlite"):
            prune(path, session_exists)
