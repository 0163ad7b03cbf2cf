"""A journal together with its events and their fold."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from evener_tui.config.folders import project_levels
from evener_tui.config.secrets import hide
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import title_of
from evener_tui.protocol.messages import ToolMessage
from evener_tui.session.store.conversation import Conversation, conversation_of, put_back
from evener_tui.session.store.fold import apply
from evener_tui.session.store.hiding import without_secrets
from evener_tui.session.store.journal import Journal, NoJournal, Transaction, read_transactions
from evener_tui.session.store.labels import labelled
from evener_tui.session.store.slices import Slice, conversation_in, rewound_to
from evener_tui.session.store.state import State
from evener_tui.system.files import decode_text, read_bytes
from evener_tui.system.git import git_folders
from evener_tui.text import one_line

S = TypeVar("S", bound=Slice)


def _branch(cwd: str) -> str:
    """Read from git's files, since running git in a project that is not trusted could run its programs."""
    with suppress(OSError, Problem, ValueError):
        git, _ = git_folders(project_levels(Path(cwd))[0])
        kind, _, name = decode_text(read_bytes(git / "HEAD")).partition("refs/heads/")
        return one_line(name, 100) if kind.strip() == "ref:" and name.strip() != ".invalid" else ""
    return ""


def _conversation_rewinds(events: Iterable[ev.Event]) -> list[int]:
    """The position that each goes back to."""
    return [to for to in map(rewound_to, events) if to is not None]


class Store:
    """Nothing is written until there is an input to keep: an unused session leaves no file."""

    def __init__(self, journal: Journal, transactions: Sequence[Transaction]) -> None:
        header = transactions[0].events[0]
        assert isinstance(header, ev.SessionStarted)
        self.header = labelled(header)
        self.first_line = header  # as it was before any rename or move
        self.journal = journal
        self.untimed = 0  # how many of the first events are from journal format 1
        self._transactions: list[Transaction] = []
        self._conversations: dict[int, Conversation | None] = dict.fromkeys(  # by the position that a rewind goes to
            _conversation_rewinds(event for each in transactions for event in each.events)
        )
        self._slices: dict[type[Slice], Slice] = {}
        self.events: list[ev.Event] = []
        self.state = State()
        try:
            for transaction in transactions:
                self._take(transaction)
        except LookupError:
            journal.close()
            raise Problem(f"{journal.path} is damaged: a line is missing or out of order. It is untouched.") from None

    @property
    def kept(self) -> bool:
        return not isinstance(self.journal, NoJournal)

    @classmethod
    def new(cls, cwd: str, parent: str | None = None, *, headless: bool = False, kept: bool = True) -> Store:
        session_id = os.urandom(5).hex()
        header = ev.SessionStarted(ev.FORMAT_VERSION, session_id, cwd, time.time(), "", parent, _branch(cwd), headless)
        return cls((Journal if kept else NoJournal)(session_id), [Transaction([header], header.created)])

    @classmethod
    def open(cls, session_id: str) -> Store:
        """Takes the journal's lock, and reads all of it."""
        journal = Journal(session_id)
        return cls(journal, journal.open())

    @classmethod
    def read(cls, session_id: str) -> Store:
        """Without the lock, so only for looking at."""
        journal = Journal(session_id)
        return cls(journal, read_transactions(journal.path))

    def with_results_hidden(self) -> Store:
        """Release 0.2 journalled the secrets in results. They are hidden from here on; the file stays as it is."""
        results = (each for each in self.state.context.entries if isinstance(each.message, ToolMessage))
        if all(each.holds or hide(each.message.text) == each.message.text for each in results):
            return self
        transactions = [
            Transaction([without_secrets(one) if isinstance(one, ev.ToolFinished) else one for one in events], when)
            for events, when in self._transactions
        ]
        return Store(self.journal, transactions)

    def slice(self, kind: type[S]) -> S:
        if kind not in self._slices:
            new = self._slices[kind] = kind()
            for event in conversation_in(self.events) if kind.is_conversation else self.events:
                new.fold(event)
        return cast(S, self._slices[kind])

    def commit(self, events: Sequence[ev.Event]) -> None:
        saved_at = time.time()
        if self.journal.exists:
            saved_at = self.journal.append(events).time
        elif first := next((event for event in events if isinstance(event, ev.InputAccepted)), None):
            header = msgspec.structs.replace(self.header, title=title_of(first.items))
            saved_at = self.journal.append([*self.events[1:], *events], header).time
            self.header = self.first_line = self.events[0] = header
        self._take(Transaction(events, saved_at))

    def _take(self, transaction: Transaction) -> None:
        for position in _conversation_rewinds(transaction.events):
            self._slices = {kind: each for kind, each in self._slices.items() if not kind.is_conversation}
            if position not in self._conversations:
                self._conversations[position] = None
                self._replay()
        self._fold(self.state, transaction, len(self.events))
        for each in self._slices.values():
            for event in transaction.events:
                each.fold(event)
        self._transactions.append(transaction)
        self.events += transaction.events
        if not transaction.time:
            self.untimed = len(self.events)

    def _replay(self) -> None:
        """Folds all again on the side, to pass by the moment that a new rewind goes back to."""
        state, position = State(), 0
        for transaction in self._transactions:
            self._fold(state, transaction, position)
            position += len(transaction.events)

    def _fold(self, state: State, transaction: Transaction, position: int) -> None:
        """A rewind is the first event of its transaction. Only moments that one goes back to are copied."""
        if self._conversations:
            self._note_conversation(state, range(position, position + len(transaction.events)))
            for to in _conversation_rewinds(transaction.events[:1]):
                put_back(state, self._conversations[to] or {})
        apply(state, transaction.events, transaction.time)

    def _note_conversation(self, state: State, positions: range) -> None:
        for position in positions:
            if position in self._conversations and self._conversations[position] is None:
                self._conversations[position] = conversation_of(state)
