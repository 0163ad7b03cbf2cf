"""A session in another process. Nothing is assumed about what it accepts."""

from __future__ import annotations

import asyncio
import socket
import subprocess
import sys
import threading
from typing import Any

from evener_tui.appwire.transport.sockets import ANSWER_LIMIT, Streams
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.protocol import methods as wire

_ANSWER_SECONDS = 20


async def spawn_session_process() -> Streams:
    """A process in a session of its own, so that it outlives the hub's connection."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "evener_tui", "serve", "--stdio"],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return await asyncio.open_unix_connection(sock=ours, limit=ANSWER_LIMIT)


class Relay:
    def __init__(self, streams: Streams, listener: wire.Listener) -> None:
        self.ref = ""
        self._listener = listener
        self._client = StreamClient(*streams, listener, self._lost)

    @property
    def closed(self) -> bool:
        return not self._client.connected

    async def open(self, method: wire.Method[Any, wire.Opened], params: wire.Target) -> wire.Opened:
        try:
            hello: wire.Hello = await self._promptly(wire.INITIALIZE, wire.GREETING)
            if hello.protocol_version < wire.PROTOCOL_VERSION:
                message = f"The session is running in evener-tui {hello.server_version}, which is too old to attach to."
                raise wire.WireError(wire.FAILED, f"{message} Quit it there, upgrade that copy, and resume.")
            opened = await self._client.call(method, params)
        except BaseException:
            await self.close()
            raise
        self.ref = opened.thread.ref
        return opened

    async def call(self, method: wire.Method[Any, Any], params: wire.OnThread) -> Any:
        """A selection goes only to a target that has just said, on this connection, that it takes them."""
        items = params.input if isinstance(params, wire.Input) else ()
        if any(type(item) in wire.GATED_ITEMS for item in items):
            try:
                page: wire.Page = await self._promptly(wire.THREAD_READ, wire.Read(params.ref, limit=0))
            except wire.WireError as error:
                message = f"The selection was not sent, because the target's capabilities could not be read. {error}"
                raise wire.WireError(wire.UNREACHABLE, message) from None
            page.thread.evener.capabilities.check(items)
        return await self._client.call(method, params)

    async def close(self) -> None:
        await self._client.close()

    async def _promptly(self, method: wire.Method[Any, Any], params: wire.Message) -> Any:
        try:
            return await asyncio.wait_for(self._client.call(method, params), _ANSWER_SECONDS)
        except TimeoutError:
            raise wire.WireError(wire.UNREACHABLE, f"The session did not answer in {_ANSWER_SECONDS} s.") from None

    def _lost(self) -> None:
        if self.ref:
            self._listener(wire.Update(self.ref, 0, lost=True))
