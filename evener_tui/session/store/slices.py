"""A feature's own part of the state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from evener_tui.protocol import events as ev


class Slice:
    """`store.slice(Kind)` makes one from the journal, and keeps it up to date. Ask again each time that you need it."""

    is_conversation: ClassVar[bool] = False  # then a rewind of the conversation takes it back too

    def fold(self, event: ev.Event) -> None:
        """Gets every event of one journal, in order. No I/O and no clock, and it must not raise."""


def rewound_to(event: ev.Event) -> int | None:
    """The position that the conversation goes back to, if this event does that."""
    return event.rewind.to if type(event) is ev.Rewound and event.rewind.conversation and not event.failed else None


def conversation_in(events: Sequence[ev.Event]) -> list[ev.Event]:
    """The events that no rewind has taken back."""
    standing, at = [], len(events)
    while at:
        standing.append(events[at - 1])
        to = rewound_to(events[at - 1])
        at = at - 1 if to is None else min(to, at - 1)
    return standing[::-1]
