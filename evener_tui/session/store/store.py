"""A journal together with its events and their fold."""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from evener_tui.config.files import decode_text, read_bytes
from evener_tui.config.folders import project_levels
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import CommandItem, FileItem, Items, SkillItem, text_of
from evener_tui.session.store.fold import apply
from evener_tui.session.store.journal import Journal, Transaction
from evener_tui.session.store.state import State
from evener_tui.text import one_line

_TITLE_LIMIT = 100


def title_of(items: Items) -> str:
    names = [f"/{item.name}" for item in items if isinstance(item, SkillItem | CommandItem)]
    chips = " ".join([*names, *(f"@{item.name}" for item in items if isinstance(item, FileItem))])
    return one_line((text_of(items).lstrip() or chips)[: 4 * _TITLE_LIMIT], _TITLE_LIMIT)


def _branch(cwd: str) -> str:
    """Read from git's files, since running git in a project that is not trusted could run its programs."""
    git = project_levels(Path(cwd))[0] / ".git"
    with suppress(OSError, Problem, ValueError):
        if git.is_file():  # a linked worktree
            git = git.parent / decode_text(read_bytes(git)).removeprefix("gitdir:").strip()
        kind, _, name = decode_text(read_bytes(git / "HEAD")).partition("refs/heads/")
        return one_line(name, 100) if kind.strip() == "ref:" and name.strip() != ".invalid" else ""
    return ""


class Store:
    """Nothing is written until there is an input to keep: an unused session leaves no file."""

    def __init__(self, journal: Journal, transactions: Sequence[Transaction]) -> None:
        header = transactions[0].events[0]
        assert isinstance(header, ev.SessionStarted)
        self.header = header
        self.journal = journal
        self.events: list[ev.Event] = []
        self.state = State()
        try:
            for transaction in transactions:
                self._take(transaction)
        except LookupError:
            journal.close()
            raise Problem(f"{journal.path} is damaged: a line is missing or out of order. It is untouched.") from None

    @classmethod
    def new(cls, cwd: str, parent: str | None = None) -> Store:
        header = ev.SessionStarted(ev.FORMAT_VERSION, secrets.token_hex(5), cwd, time.time(), "", parent, _branch(cwd))
        return cls(Journal(header.session_id), [Transaction([header], header.created)])

    @classmethod
    def open(cls, session_id: str) -> Store:
        """Takes the journal's lock, and reads all of it."""
        journal = Journal(session_id)
        return cls(journal, journal.open())

    def commit(self, events: Sequence[ev.Event]) -> None:
        saved_at = time.time()
        if self.journal.exists:
            saved_at = self.journal.append(events).time
        elif first := next((event for event in events if isinstance(event, ev.InputAccepted)), None):
            header = msgspec.structs.replace(self.header, title=title_of(first.items))
            saved_at = self.journal.append([*self.events[1:], *events], header).time
            self.header = self.events[0] = header
        self._take(Transaction(events, saved_at))

    def _take(self, transaction: Transaction) -> None:
        self.events += transaction.events
        apply(self.state, transaction.events, transaction.time)
