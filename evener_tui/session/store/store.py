"""A journal together with its events and their fold."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

import msgspec

from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import CommandItem, Items, SkillItem, text_of
from evener_tui.session.store.fold import apply
from evener_tui.session.store.journal import Journal
from evener_tui.session.store.state import State
from evener_tui.text import one_line

_TITLE_LIMIT = 100


def new_session_id() -> str:
    return secrets.token_hex(5)


def title_of(items: Items) -> str:
    chips = " ".join(f"/{item.name}" for item in items if isinstance(item, SkillItem | CommandItem))
    return one_line((text_of(items).lstrip() or chips)[: 4 * _TITLE_LIMIT], _TITLE_LIMIT)


class Store:
    """Nothing is written until there is an input to keep: an unused session leaves no file."""

    def __init__(self, journal: Journal, events: Sequence[ev.Event]) -> None:
        header = events[0]
        assert isinstance(header, ev.SessionStarted)
        self.header = header
        self.journal = journal
        self.events = list(events)
        self.state = State()
        try:
            for event in events:
                apply(self.state, event)
        except LookupError:
            journal.close()
            raise Problem(f"{journal.path} is damaged: a line is missing or out of order. It is untouched.") from None

    def commit(self, events: Sequence[ev.Event]) -> None:
        if self.journal.exists:
            self.journal.append(events)
        elif first := next((event for event in events if isinstance(event, ev.InputAccepted)), None):
            header = msgspec.structs.replace(self.header, title=title_of(first.items))
            self.journal.append([header], [*self.events[1:], *events])
            self.header = self.events[0] = header
        self.events += events
        for event in events:
            apply(self.state, event)
