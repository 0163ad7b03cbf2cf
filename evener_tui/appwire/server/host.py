"""The sessions that this process owns, from their opening to their end."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from evener_tui.appwire.server.hosted import Hosted
from evener_tui.appwire.server.neighbours import neighbour_notices
from evener_tui.appwire.transport import sockets, stream_server
from evener_tui.protocol.methods import Client, Listener
from evener_tui.session.configuration import Configuration
from evener_tui.session.store.store import Store

Opening = Callable[[], Awaitable[tuple[Store, Configuration]]]


class Host:
    def __init__(self, connect: Callable[[Host, Listener], Client]) -> None:
        self._connect = connect
        self._sockets: dict[str, asyncio.Server] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._serving: set[asyncio.Task[Any]] = set()
        self._emptied = asyncio.Event()
        self.sessions: dict[str, Hosted] = {}

    async def open(
        self,
        opening: Opening,
        listener: Listener,
        client_id: str = "",
        *,
        paused: bool = False,
        source: str = "startup",
    ) -> Hosted:
        await asyncio.gather(*self._closing)  # one of them may still hold this very journal
        store, config = await opening()
        if source in ("startup", "clear") and store.kept:
            idle = {key for key, each in self.sessions.items() if not each.session.is_at_work}
            config.environment.notices += neighbour_notices(config.environment.cwd, idle)
        hosted = Hosted(store, config, self._ended)
        session = hosted.session
        session.paused = paused
        self.sessions[session.id] = hosted
        hosted.join(listener, client_id)
        try:
            await hosted.runtime.features.open(hosted.runtime, source)
        except BaseException:  # nobody would ever leave it
            hosted.end()
            raise
        try:
            if hosted.runtime.store.kept:  # otherwise no other client is to find it
                self._sockets[session.id] = await sockets.listen(session.id, self._serve)
                await self._sockets[session.id].start_serving()
        except OSError as error:
            hosted.unreachable(error)
        except asyncio.CancelledError:  # nobody would ever leave it
            hosted.end()
            raise
        session.wake()
        return hosted

    async def until_empty(self) -> None:
        """Returns when every turn has run to its end and every client has left."""
        while self.sessions or self._closing:
            self._emptied.clear()
            await self._emptied.wait()

    async def close(self) -> None:
        for task in self._serving:  # first, so that no client opens a session behind our back
            task.cancel()
        await asyncio.gather(*self._serving)
        for hosted in list(self.sessions.values()):
            hosted.end()
        await self.until_empty()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)
        with suppress(asyncio.CancelledError):  # the process is ending
            await stream_server.serve(reader, writer, lambda listener: self._connect(self, listener))

    def _ended(self, hosted: Hosted) -> None:
        session = hosted.session
        del self.sessions[session.id]
        if server := self._sockets.pop(session.id, None):
            server.close()
            sockets.socket_path(session.id).unlink(missing_ok=True)
        task = asyncio.create_task(hosted.close())
        self._closing.add(task)
        task.add_done_callback(self._closed)

    def _closed(self, task: asyncio.Task[None]) -> None:
        self._closing.discard(task)
        self._emptied.set()
