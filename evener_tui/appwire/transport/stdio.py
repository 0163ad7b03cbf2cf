"""The standard input and output as a pair of streams, on which nothing else can read or write."""

from __future__ import annotations

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from evener_tui.appwire.transport.sockets import Streams
from evener_tui.protocol.methods import MESSAGE_LIMIT

_CHUNK = 1 << 16
_FLUSH_SECONDS = 5  # for what is still on its way out


@asynccontextmanager
async def standard_streams() -> AsyncIterator[Streams]:
    """From now on, what a library or a child prints goes to stderr, and what it reads is empty."""
    # Opened first, so that it stands in for a stderr that is closed.
    nothing = os.open(os.devnull, os.O_RDWR)
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    # Threads copy, because the standard streams may be files, which asyncio cannot wait on.
    ours, theirs = socket.socketpair()
    threading.Thread(target=_copy_in, args=(incoming, theirs), daemon=True).start()
    output = threading.Thread(target=_copy_out, args=(theirs, outgoing), daemon=True)
    output.start()
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MESSAGE_LIMIT)
    try:
        yield reader, writer
    finally:
        writer.close()
        await asyncio.to_thread(output.join, _FLUSH_SECONDS)


def _copy_in(incoming: int, bridge: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(incoming, _CHUNK):
            bridge.sendall(data)
    with suppress(OSError):
        bridge.shutdown(socket.SHUT_WR)


def _copy_out(bridge: socket.socket, outgoing: int) -> None:
    with suppress(OSError):
        while data := bridge.recv(_CHUNK):
            while data:
                data = data[os.write(outgoing, data) :]
    os.close(outgoing)
    with suppress(OSError):
        bridge.shutdown(socket.SHUT_RDWR)
