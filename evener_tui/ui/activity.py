"""What the session is doing and what waits for it, in words for the screen."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import lru_cache

from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.client.outbox import Outbox
from evener_tui.ui.current import Current
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.styled import Line

_LONG_TURN_SECONDS = 15.0
_LANES = {"queue": "queued", "steer": "steering"}
_queued_draft = lru_cache(maxsize=32)(from_items)


class Activity:
    def __init__(self, current: Current, outbox: Outbox, typeahead: Typeahead, bell: Callable[[], None]) -> None:
        self._current, self._outbox, self._typeahead, self._bell = current, outbox, typeahead, bell
        self._busy_since: float | None = None

    def update(self) -> None:
        """Rings the bell when a long turn has ended."""
        busy, now = self._current.conversation.busy, time.monotonic()
        if not busy and self._busy_since is not None and now - self._busy_since > _LONG_TURN_SECONDS:
            self._bell()
        self._busy_since = (self._busy_since or now) if busy else None

    def waiting(self) -> list[tuple[str, Draft]]:
        conversation = self._current.conversation
        queued = [(_LANES[each.lane], _queued_draft(each.input)) for each in conversation.queue]
        return queued + [("sending", each.draft) for each in self._outbox.waiting if self._outbox.is_late]

    def outage(self) -> Line:
        outage = self._current.conversation.outage
        return (("! ", "bold warning"), (f"{outage} What you send is kept until it is back.", "")) if outage else ()

    def state(self) -> Line:
        conversation = self._current.conversation
        status, viewport = conversation.status, self._current.reading.viewport
        keys = ["Ctrl+S steers", "Ctrl+Q edits the queue"] if conversation.queue else []
        state = ""
        if self._typeahead.held:
            state, keys = "one moment", ["your keys are kept", "Ctrl+C stops waiting"]
        elif conversation.outage:
            state, keys = "reconnecting", ["Enter on an empty draft tries now"]
        elif conversation.launching:
            state, keys = "new session", ["Esc goes back"] * bool(self._current.before_launcher)
        elif status and status.busy:
            state = "waiting for you" if status.question else status.activity or "working"
            keys = ["Esc interrupts", *keys]
        elif status and status.can_continue:
            state = "queue held" if conversation.queue else "stopped"
            keys = [f"Enter on an empty draft {'sends it' if conversation.queue else 'tries again'}", *keys[1:]]
        if viewport.has_more_below() and not self._current.reading.current:
            keys.append("more below: PgDn")
        return (state, "accent"), ("".join(f" · {each}" for each in keys)[0 if state else 3 :], "muted")

    def placeholder(self) -> str:
        if self._current.conversation.busy:
            return "Enter queues a message; Ctrl+S steers with it"
        return "Type a message. / picks a skill or command, @ a file"
