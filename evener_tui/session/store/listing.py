"""The stored sessions, from each journal's first line and its label alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evener_tui.config.worktrees import checkout_of
from evener_tui.problem import Problem
from evener_tui.protocol.events import InputAccepted
from evener_tui.protocol.items import Items, title_of
from evener_tui.protocol.reports import SessionSummary
from evener_tui.session.store.journal import (
    SESSION_ID,
    NeverSaved,
    journal_path,
    read_first_transaction,
    read_header,
    sessions_folder,
)
from evener_tui.session.store.labels import labelled, labelled_sessions


def _journals() -> list[tuple[float, str]]:
    """The time and the id of each, latest first. There may be thousands, so no `Path` is made."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(sessions_folder()) as entries:
        for entry in entries:
            session_id, _, suffix = entry.name.partition(".")
            if suffix == "jsonl" and SESSION_ID.fullmatch(session_id):
                with suppress(FileNotFoundError):  # deleted just now, or a broken link
                    found.append((entry.stat().st_mtime, session_id))
    return sorted(found, reverse=True)


def list_sessions() -> Iterator[SessionSummary]:
    """Most recently used first. Delegates are part of their parents."""
    with_label = labelled_sessions()
    for updated, session_id in _journals():
        if summary := _summary(session_id, updated, has_label=session_id in with_label):
            yield summary


def summary_of(session_id: str) -> SessionSummary | None:
    """As `list_sessions` has it, if it does."""
    with suppress(FileNotFoundError):
        return _summary(session_id, journal_path(session_id).stat().st_mtime, has_label=True)
    return None


def _summary(session_id: str, updated: float, *, has_label: bool) -> SessionSummary | None:
    try:
        header = read_header(journal_path(session_id))
    except NeverSaved:
        return None
    except (Problem, OSError) as error:
        return SessionSummary(session_id, "", "", updated, updated, str(error))
    if header.parent is not None:
        return None
    header = labelled(header) if has_label else header
    return SessionSummary(session_id, header.cwd, header.title, header.created, updated, "", header.headless)


def latest_session(cwd: Path, *, for_person: bool = False) -> str:
    """A person means their own, and one that a script started only if there is no other."""
    headless = []
    for summary in list_sessions():
        # An unreadable one may be the one that is meant: going on with an older one would hide that.
        if summary.problem and _mentions(summary.id, cwd):
            raise Problem(summary.problem)
        if summary.cwd and _is_in(Path(summary.cwd), cwd):
            if not (for_person and summary.headless):
                return summary.id
            headless.append(summary.id)
    if headless:
        return headless[0]
    raise Problem(f"There is no session to continue in {cwd}. Start one without --continue.")


def _is_in(folder: Path, cwd: Path) -> bool:
    """A checkout's sessions include those of its worktrees, for as long as each is there."""
    return os.path.realpath(cwd) in (os.path.realpath(folder), str(checkout_of(folder))) and os.path.isdir(folder)


def _mentions(session_id: str, cwd: Path) -> bool:
    with suppress(OSError), journal_path(session_id).open("rb") as file:
        return msgspec.json.encode(str(cwd)) in file.readline(1 << 16)
    return False


def started_with(cwd: Path, input_id: str, items: Items) -> str | None:
    """The session that began with this very input, if there is one."""
    title = title_of(items)
    for summary in list_sessions():
        if (summary.cwd, summary.title) == (str(cwd), title):
            with suppress(Problem, OSError):
                if InputAccepted(input_id, "start", items) in read_first_transaction(journal_path(summary.id)):
                    return summary.id
    return None


def find_session(prefix: str) -> str:
    """The id that is, or alone starts with, `prefix`."""
    if journal_path(prefix).exists():
        return prefix
    found = [session_id for _, session_id in _journals() if session_id.startswith(prefix)]
    if len(found) != 1:
        raise Problem(f"{len(found) or 'No'} sessions have an id like `{prefix}`. `evener-tui sessions` lists them.")
    return found[0]
