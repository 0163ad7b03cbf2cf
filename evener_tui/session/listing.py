"""The stored sessions, from each journal's first line alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.session.journal import journal_path, read_header, sessions_folder
from evener_tui.session.reports import SessionSummary


def _journals() -> list[tuple[float, Path]]:
    return sorted(((path.stat().st_mtime, path) for path in sessions_folder().glob("*.jsonl")), reverse=True)


def list_sessions() -> Iterator[SessionSummary]:
    """Most recently used first. Delegates are part of their parents."""
    for updated, path in _journals():
        try:
            header = read_header(path)
        except (Problem, OSError) as error:
            yield SessionSummary(path.stem, "", "", updated, updated, str(error))
        else:
            if header.parent is None:
                yield SessionSummary(path.stem, header.cwd, header.title, header.created, updated)


def latest_session(cwd: Path) -> str:
    for summary in list_sessions():
        # An unreadable one may be the one that is meant: going on with an older one would hide that.
        if summary.problem and _mentions(summary.id, cwd):
            raise Problem(summary.problem)
        if summary.cwd and os.path.realpath(summary.cwd) == os.path.realpath(cwd):
            return summary.id
    raise Problem(f"There is no session to continue in {cwd}. Start one without --continue.")


def _mentions(session_id: str, cwd: Path) -> bool:
    with journal_path(session_id).open("rb") as file:
        return os.fsencode(f'"{cwd}"') in file.readline(1 << 16)


def find_session(prefix: str) -> str:
    """The id that is, or alone starts with, `prefix`."""
    if journal_path(prefix).exists():
        return prefix
    found = [path.stem for _, path in _journals() if path.stem.startswith(prefix)]
    if len(found) != 1:
        raise Problem(f"{len(found) or 'No'} sessions have an id like `{prefix}`. `evener-tui sessions` lists them.")
    return found[0]
