"""What the session is doing and what waits for it, in words for the screen."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import lru_cache

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.client.outbox import Outbox
from evener_tui.text import duration
from evener_tui.ui.current import Current
from evener_tui.ui.questions import Clock
from evener_tui.ui.recovery import would_withdraw
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.composer.box import PLACEHOLDER
from evener_tui.view.styled import Line

_LONG_TURN_SECONDS = 15.0
_LANES = {"queue": "queued", "steer": "steering"}
_queued_draft = lru_cache(maxsize=32)(from_items)


class SessionActivity:
    def __init__(
        self,
        current: Current,
        outbox: Outbox,
        typeahead: Typeahead,
        bell: Callable[[], None],
        redraw: Callable[[], None],
        clock: Clock,
    ) -> None:
        self._current, self._outbox, self._typeahead = current, outbox, typeahead
        self._bell, self._redraw, self._clock = bell, redraw, clock
        self._turn: tuple[Conversation, float] | None = None  # whose turn is running, and when we first saw it
        self._tick: asyncio.TimerHandle | None = None
        self._tasks_waiting = 0

    def update(self) -> None:
        """Times the running turn, and rings when a long one ends or one more task waits.

        No timer runs unless the session is at work.
        """
        before, self._tasks_waiting = self._tasks_waiting, self._current.tasks_waiting
        if self._tasks_waiting > before:
            self._bell()
        conversation, now = self._current.conversation, self._clock()
        began = self._turn[1] if self._turn and self._turn[0] is conversation else now
        if not conversation.busy and now - began > _LONG_TURN_SECONDS:
            self._bell()
        self._turn = (conversation, began) if conversation.busy else None
        status = conversation.status
        if self._tick is None and status and status.busy and not (status.question or conversation.outage):
            self._tick = asyncio.get_running_loop().call_later(1 - (now - began) % 1, self._ticked)

    def _ticked(self) -> None:
        self._tick = None
        self._redraw()

    def waiting(self) -> list[tuple[str, Draft]]:
        conversation = self._current.conversation
        queued = [(_LANES[each.lane], _queued_draft(each.input)) for each in conversation.queue]
        return queued + [("sending", each.draft) for each in self._outbox.waiting if self._outbox.is_late]

    def outage(self) -> Line:
        outage = self._current.conversation.outage
        return (("! ", "bold warning"), (f"{outage} What you send is kept until it is back.", "")) if outage else ()

    def state(self) -> Line:
        """For the rule above the composer."""
        conversation = self._current.conversation
        status, viewport = conversation.status, self._current.reading.viewport
        keys = ["Ctrl+S steers", "Ctrl+Q edits the queue"] if conversation.queue else []
        state = ""
        if self._typeahead.held:
            state, keys = "one moment", ["your keys are kept", "Ctrl+C stops waiting"]
        elif conversation.outage:
            state, keys = "reconnecting", ["Enter on an empty draft tries now"]
        elif conversation.courier and conversation.courier.waiting_for:
            state = f"carrying {conversation.courier.waiting_for} to {conversation.host}"
            keys = ["your message waits", "Esc takes it back"]
        elif conversation.launching:
            state, keys = "new session", ["Esc goes back"] if self._current.before_launcher else []
        elif status and status.question:
            state, keys = "waiting for you", keys[1:]
        elif status and status.busy:
            seconds = int(self._clock() - self._turn[1]) if self._turn else 0
            state, keys = status.activity or "working", ["Esc interrupts", *keys]
            if seconds > 0:
                keys.insert(0, f"turn: {duration(seconds)}")
        elif conversation.own_commands:
            state, keys = "running your command", ["Esc stops it", *keys]
        elif status and status.can_continue:
            limited = self._current.transcript.stopped_by in ("cost_limit", "step_limit", "output_limit")
            state = "queue held" if conversation.queue else "stopped"
            does = "sends it" if conversation.queue else "goes on" if limited else "tries again"
            keys = [f"Enter on an empty draft {does}", *keys[1:]]
            if would_withdraw(conversation, transcript := self._current.transcript):
                keys.insert(1, f"Ctrl+R {'drops the results' if transcript.is_answered else 'takes the input back'}")
        if viewport.has_more_below() and not self._current.reading.current:
            keys.append("more below: PgDn")
        return (state, "accent"), ("".join(f" · {each}" for each in keys)[0 if state else 3 :], "muted")

    def placeholder(self) -> str:
        status = self._current.conversation.status
        if status and status.question:
            return "Or type a message, to queue it"
        if status and status.busy:
            return "Enter queues a message; Ctrl+S steers with it"
        return PLACEHOLDER
