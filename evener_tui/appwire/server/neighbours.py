"""Telling a new session that another is at work in the same files."""

from __future__ import annotations

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.config.folders import project_levels
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.session.store.journal import journal_path, read_header
from evener_tui.session.store.labels import labelled
from evener_tui.system.paths import real
from evener_tui.text import listed, one_line


def neighbour_notices(cwd: Path, leaving: Container[str]) -> list[Notice]:
    """A session that has had no input is not at work, nor are those that the user is `leaving` for this one."""
    root, titles = real(project_levels(cwd)[0]), []
    for session_id in sorted(each for each in live_sessions() if each not in leaving):
        with suppress(Problem, OSError):
            header = labelled(read_header(journal_path(session_id)))
            if real(project_levels(Path(header.cwd))[0]) == root:
                titles.append(f"“{one_line(header.title, 40)}”")
    if not titles:
        return []
    who = "Other sessions are" if titles[1:] else "Another session is"
    message = f"{who} at work in these files: {listed(titles, 3)}."
    if os.path.exists(root / ".git"):
        message += " For a copy of your own, use /worktree NAME or --worktree NAME."
    return [Notice("shared_folder", message)]
