"""One command's way out of the private network: what it may reach, and what it is told of the rest."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

from evener_tui.sandbox.network.connections import LOOPBACK, NewSocket, connect, is_this_machine
from evener_tui.sandbox.network.contacts import Contacts
from evener_tui.sandbox.network.destination import Destination, destination_of
from evener_tui.sandbox.network.ports import Ports
from evener_tui.sandbox.network.proxy import Refused, Route, reason_of
from evener_tui.sandbox.network.users_proxy import users_proxy

_MOST_HOSTS = 200

Judge = Callable[[Destination], Awaitable[str]]  # gives why it may not connect, or nothing; it may wait for the user


class Gate:
    def __init__(self, inside: NewSocket, ports: Ports, judge: Judge, contacts: Contacts) -> None:
        self._inside, self._ports, self._judge, self._contacts = inside, ports, judge, contacts
        self._verdicts: dict[Destination, asyncio.Task[str]] = {}  # each holds until the command ends
        self._has_ended = False

    async def route(self, to: Destination, scheme: str) -> Route:
        if to.is_local:
            return await self._to_loopback(to)
        await self._admit(to)  # before its name is looked up, which would send that out
        try:
            if proxy := users_proxy(to, scheme):
                if scheme == "http" and proxy.speaks_http:
                    return Route(await proxy.connect(), proxy.authorization)
                return Route(await proxy.tunnel(to))
            return Route(await connect(socket.socket, await self._addresses(to), to.port))
        except OSError as error:
            self._say(f"{to} is allowed, but cannot be reached: {reason_of(error)}.")
            raise

    async def _to_loopback(self, to: Destination) -> Route:
        """The session's own server, if there is one. Otherwise this machine's."""
        addresses = (to.host,) if to.host.startswith("127.") and not to.host.endswith("localhost") else LOOPBACK
        try:
            return Route(await connect(self._inside, addresses, to.port))
        except OSError:
            if not await self._ports.is_this_machines(to.port):
                self._say(f"Nothing served {to} when the proxy tried. To connect directly, set no_proxy={to.host}.")
                raise
        await self._admit(to)
        return Route(await connect(socket.socket, addresses, to.port))

    async def _addresses(self, to: Destination) -> list[str]:
        """A yes for a name is no yes for this machine's services, or for a cloud's metadata, if it leads there."""
        found = await asyncio.get_running_loop().getaddrinfo(to.host, to.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(destination_of(str(each[4][0]), to.port).host for each in found))
        for address in addresses:
            if address != to.host and is_this_machine(address):
                await self._admit(Destination("localhost", to.port))
            elif ip_address(address).is_link_local:
                await self._admit(Destination(address, to.port))
        return addresses

    async def _admit(self, to: Destination) -> None:
        if to not in self._verdicts:
            if len(self._verdicts) >= _MOST_HOSTS:
                raise Refused(self._say(f"The sandbox lets one command try {_MOST_HOSTS} hosts, and refused the rest."))
            self._verdicts[to] = asyncio.create_task(self._decide(to))
        if refusal := await asyncio.shield(self._verdicts[to]):
            raise Refused(refusal)

    async def _decide(self, to: Destination) -> str:
        self._contacts.undecided += 1
        try:
            reason = await self._judge(to)
        finally:
            self._contacts.undecided -= 1
        if reason:
            return self._say(f"The sandbox refused a connection to {to}. {reason}")
        if self._has_ended:
            self._say(f"The user allowed {to} only after the command had ended. If it needed that, run it again.")
        return ""

    def _say(self, text: str) -> str:
        self._contacts.note(text)
        return text

    async def settle(self) -> None:
        """For when the command has ended by itself. It may have tired of waiting, and the answer still matters."""
        self._has_ended = True
        await asyncio.gather(*self._verdicts.values())

    async def close(self) -> None:
        """Takes back its open questions."""
        for verdict in self._verdicts.values():
            verdict.cancel()
        await asyncio.gather(*self._verdicts.values(), return_exceptions=True)
