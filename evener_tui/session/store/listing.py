"""The stored sessions, from each journal's first line and its label alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evener_tui.config.worktrees import checkout_of, worktree_at
from evener_tui.lazy_regex import lazy_regex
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
from evener_tui.text import counted, one_line

_WHOLE_ID = lazy_regex("[0-9a-f]{10}")  # one that is gone never stands for a session whose title mentions it
_LONGER_THAN_A_WORD = 5  # of hexadecimal digits
_MOST_LISTED = 10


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
    return SessionSummary(
        session_id, header.cwd, header.title, header.created, updated, "", header.headless, header.branch
    )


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


def find_session(name: str, cwd: Path | None = None) -> str:
    """The one session with this id, whole name or start of an id.

    With `cwd`, also the one there that `is_known_by` it. What deletes or rewinds gives none, and so takes no guess.
    """
    is_id = bool(SESSION_ID.fullmatch(name))
    if is_id and journal_path(name).exists():
        return name
    by_id = [session_id for _, session_id in _journals() if session_id.startswith(name)] if is_id else []
    sessions = [] if _WHOLE_ID.fullmatch(name) else list(list_sessions())
    named = [each for each in sessions if _words(each.title) == _words(name) != []]
    found = named or [each for each in sessions if is_known_by(each, name)]
    may_be_word = cwd and len(name) < _LONGER_THAN_A_WORD and len(found) > 1  # such as `db` or `add`
    if len(by_id) == 1 and not (named or may_be_word):
        return by_id[0]
    here = [each for each in found if cwd and each.cwd and _is_in(Path(each.cwd), cwd)]
    if len(here) == 1 or len(named) == 1:
        return (here or named)[0].id
    raise Problem(_not_one(name, here or found))


def is_known_by(session: SessionSummary, text: str) -> bool:
    """Whether `text` starts its id, or each word of it is in its title, its branch or its worktree's name."""
    place = worktree_at(session.cwd) if session.cwd else None
    names = f"{session.title} {session.branch} {place.name if place else ''}".casefold()
    words = _words(text)
    return bool(words) and (session.id.startswith(text) or all(word in names for word in words))


def _words(text: str) -> list[str]:
    return text.casefold().split()


def _not_one(name: str, found: list[SessionSummary]) -> str:
    name = one_line(name, 80)
    if not found:
        return f"No sessions have an id or a name like `{name}`. `evener-tui sessions` lists them."
    rows = [f"  {each.id}  {each.cwd}  {each.title}" for each in found[:_MOST_LISTED]]
    if len(found) > _MOST_LISTED:
        rows.append(f"  and {len(found) - _MOST_LISTED:,} more")
    return "\n".join([f"`{name}` could mean {counted(len(found), 'session')}. Give the id:", *rows])
