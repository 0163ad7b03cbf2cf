"""TCP plumbing, for either side of the sandbox."""

from __future__ import annotations

import asyncio
import errno
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

LOOPBACK = ("127.0.0.1", "::1")
CHUNK = 1 << 16
CONNECT_SECONDS = 30
_MOST_CONNECTIONS = 128  # for one listener, so that a command cannot use up this process's descriptors

NewSocket = Callable[[socket.AddressFamily], socket.socket]  # decides the side; it may block


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def close(self) -> None:
        self.writer.close()


class Listener:
    """Hands each connection to `serve`, and closes it afterwards. Closing the listener ends them all."""

    def __init__(self, sockets: list[socket.socket], serve: Callable[[Stream], Awaitable[None]]) -> None:
        self.port: int = sockets[0].getsockname()[1]
        self._sockets, self._serve = sockets, serve
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._tasks = {asyncio.create_task(self._accept(each)) for each in sockets}

    async def _accept(self, listening: socket.socket) -> None:
        while True:
            await self._room.acquire()
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listening)
            except OSError:  # out of descriptors, for now
                self._room.release()
                await asyncio.sleep(0.1)
            else:
                self._tasks.add(task := asyncio.create_task(self._handle(accepted)))
                task.add_done_callback(self._tasks.discard)

    async def _handle(self, accepted: socket.socket) -> None:
        try:
            with suppress(OSError, EOFError), closing(Stream(*await asyncio.open_connection(sock=accepted))) as stream:
                await self._serve(stream)
        finally:
            self._room.release()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            for each in self._sockets:
                each.close()


def listen(new_socket: NewSocket, port: int, addresses: Iterable[str] = LOOPBACK) -> list[socket.socket]:
    """On each of `addresses` that exists. Raises `OSError` if the port is taken on any."""
    sockets: list[socket.socket] = []
    with ExitStack() as unless_all:
        for address in addresses:
            try:
                made = unless_all.enter_context(new_socket(_family(address)))
                made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                made.bind((address, port))
            except OSError as error:
                if sockets and error.errno in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):  # no IPv6
                    continue
                raise
            made.listen(socket.SOMAXCONN)
            made.setblocking(False)
            sockets.append(made)
        unless_all.pop_all()
    return sockets


def is_served(new_socket: NewSocket, port: int) -> bool:
    """Whether something holds this loopback port. It is not contacted."""
    return any(_bind_error(new_socket, each, port) in (errno.EADDRINUSE, errno.EACCES) for each in LOOPBACK)


def is_this_machine(address: str) -> bool:
    """Loopback, or the address of any interface: only for those is the route's source the address itself."""
    if address.removeprefix("::ffff:").startswith("127.") or address in ("0.0.0.0", "::", "::1", "::ffff:0.0.0.0"):
        return True
    with suppress(OSError), socket.socket(_family(address), socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))  # for UDP this only looks up the route, and sends nothing
        return bool(probe.getsockname()[0] == address)
    return False


def _bind_error(new_socket: NewSocket, address: str, port: int) -> int | None:
    try:
        with new_socket(_family(address)) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((address, port))
    except OSError as error:
        return error.errno
    return None


async def connect(new_socket: NewSocket, addresses: Iterable[str], port: int) -> Stream:
    """To the first of `addresses` that answers. Raises `OSError`."""
    failures: list[OSError] = []
    waiting = list(addresses)
    while waiting:
        address = waiting.pop(0)
        try:
            with ExitStack() as unless_connected:
                made = unless_connected.enter_context(await asyncio.to_thread(new_socket, _family(address)))
                made.setblocking(False)
                async with asyncio.timeout(3 if waiting else CONNECT_SECONDS):  # IPv6 often fails in silence
                    await asyncio.get_running_loop().sock_connect(made, (address, port))
                unless_connected.pop_all()
            return Stream(*await asyncio.open_connection(sock=made))
        except OSError as error:
            failures.append(error)
    raise failures[0]


async def join(one: Stream, other: Stream) -> None:
    """Passes bytes both ways until both ways have ended, or one breaks."""
    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as both:
            both.create_task(pour(one, other))
            both.create_task(pour(other, one))


async def pour(source: Stream, sink: Stream) -> None:
    while data := await source.reader.read(CHUNK):
        sink.writer.write(data)
        await sink.writer.drain()
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
    else:  # TLS, to the user's proxy
        sink.close()


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
