"""Loopback ports that are the same on both sides: a job's server for the user, and a local database for commands."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Mapping, Set
from contextlib import closing, suppress
from functools import partial

from evener_tui.sandbox.network.connections import (
    LOOPBACK,
    Listener,
    NewSocket,
    Stream,
    connect,
    is_served,
    join,
    listen,
)

_MOST_PUBLISHED = 32


class Ports:
    def __init__(self, inside: NewSocket, tell: Callable[[str, str], None]) -> None:
        """`tell` takes the code and the text of a notice for the user."""
        self._inside, self._tell = inside, tell
        self.published: dict[int, Listener] = {}  # they listen outside
        self.let_through: dict[int, Listener] = {}  # they listen inside
        self._told: dict[int, str] = {}
        self._changing = asyncio.Lock()

    async def publish(self, served: Mapping[int, str]) -> None:
        """Exactly these: each port, and the address at which it answers inside. One that is taken is tried again."""
        async with self._changing:
            for port in self.published.keys() - served.keys():
                await self.published.pop(port).close()
            for port in sorted(served.keys() - self.published.keys())[: _MOST_PUBLISHED - len(self.published)]:
                try:
                    sockets = listen(socket.socket, port)
                except OSError as error:
                    cause = "needs root" if isinstance(error, PermissionError) else "is taken"
                    text = f"A job serves on port {port}, but you cannot reach it: that port {cause} on this machine."
                    self._tell_once(port, "port_taken", f"{text} Have the job use another.")
                else:
                    addresses = tuple(dict.fromkeys((served[port], *LOOPBACK)))
                    self.published[port] = Listener(sockets, partial(_relay, self._inside, addresses, port))
                    self._tell_once(port, "port_open", f"A job serves on localhost:{port}.")

    def _tell_once(self, port: int, code: str, text: str) -> None:
        """A server that restarts at each edit is no news."""
        if self._told.get(port) != code:
            self._told[port] = code
            self._tell(code, text)

    async def is_this_machines(self, port: int) -> bool:
        """Whether a service outside holds it. A job's port stays published for a moment after its server has gone."""
        async with self._changing:
            return port not in self.published and is_served(socket.socket, port)

    async def let_in(self, allowed: Set[int]) -> None:
        """Only while this machine serves them, since a command may want such a port for a server of its own."""
        async with self._changing:
            wanted = {port for port in allowed - self.published.keys() if is_served(socket.socket, port)}
            for port in self.let_through.keys() - wanted:
                await self.let_through.pop(port).close()
            for port in wanted - self.let_through.keys():
                with suppress(OSError):  # a job has it
                    sockets = await asyncio.to_thread(listen, self._inside, port)
                    self.let_through[port] = Listener(sockets, partial(_relay, socket.socket, LOOPBACK, port))

    async def close(self) -> None:
        await self.publish({})
        await self.let_in(set())


async def _relay(far_side: NewSocket, addresses: tuple[str, ...], port: int, client: Stream) -> None:
    with closing(await connect(far_side, addresses, port)) as server:
        await join(client, server)
