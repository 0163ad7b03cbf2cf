"""A client's copy of one thread: read in pages, kept up by updates, and caught up after any gap."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

import msgspec

from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Event
from evener_tui.protocol.reports import QueuedInput, Status


class Follower:
    """`changed` hears each event exactly once, in order, however the link behaves."""

    def __init__(self, client: wire.Client, thread: wire.Thread, changed: Callable[[wire.Update], None]) -> None:
        self.client = client
        self.thread = thread
        self.setup: wire.Setup = thread.evener
        self.status: Status | None = thread.evener.status
        self.queue: tuple[QueuedInput, ...] = thread.evener.queue
        self.events: list[Event] = []
        self._our_notices = tuple(each for each in thread.evener.notices if each.code == wire.OPTIONS_NOT_APPLIED)
        self._changed = changed
        self._serial = 0
        self._held: list[wire.Update] | None = []  # while catching up
        self._reading = asyncio.Lock()

    @property
    def ref(self) -> str:
        return self.thread.ref

    async def catch_up(self) -> None:
        """The step under way is told again from its beginning, so forget what was heard of it."""
        async with self._reading:
            await self._read_on()

    async def _read_on(self) -> None:
        self._held = []
        more = True
        while more:
            page = await self.client.call(wire.THREAD_READ, wire.Read(self.ref, len(self.events)))
            self.thread, state, more = page.thread, page.thread.evener, page.more
            update = wire.Update(self.ref, page.serial, page.events)
            if not more:
                setup = wire.Setup(**{key: getattr(state, key) for key in wire.Setup.__struct_fields__})
                setup = msgspec.structs.replace(setup, notices=setup.notices + self._our_notices)
                update = msgspec.structs.replace(
                    update, live=page.live, status=state.status, queue=state.queue, setup=setup
                )
            self._apply(update)
        held, self._held = self._held or [], None
        for update in held:
            self.take(update)

    def take(self, update: wire.Update) -> None:
        if update.ref != self.ref:
            return
        if update.lost:
            self._held = []
            self._changed(update)
        elif self._held is not None:
            self._held.append(update)
        elif update.serial > self._serial:
            if update.events and update.cursor != len(self.events):  # it went on while nobody told us
                self.take(wire.Update(self.ref, update.serial, lost=True))
            else:
                self._apply(update)

    def _apply(self, update: wire.Update) -> None:
        self._serial = update.serial
        self.events += update.events
        self.status = update.status or self.status
        self.setup = update.setup or self.setup
        self.queue = self.queue if update.queue is None else update.queue
        self._changed(update)
