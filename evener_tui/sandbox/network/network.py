"""A session's private network. It is made for the first command that needs it, and lasts until the session closes."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Set
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Protocol

from evener_tui.problem import Problem
from evener_tui.sandbox.network.connections import Listener, listen
from evener_tui.sandbox.network.contacts import Contacts, NetworkEntry
from evener_tui.sandbox.network.gate import Gate, Judge
from evener_tui.sandbox.network.namespace import Namespace
from evener_tui.sandbox.network.ports import Ports
from evener_tui.sandbox.network.proxy import proxy_variables, serve
from evener_tui.sandbox.workspace import Workspace

_LOOK_SECONDS = 0.5  # between looks for the servers of jobs


class NetworkOwner(Protocol):
    def judge_for(self, command: str) -> Judge: ...

    def local_ports(self) -> Set[int]:
        """Those of this machine's services that commands may reach unasked. It may block."""

    def only_jobs_run(self) -> bool:
        """Whether no call is waiting for a command."""

    def tell(self, code: str, text: str) -> None:
        """A notice for the user."""


class Network:
    def __init__(self, owner: NetworkOwner) -> None:
        self._owner = owner
        self._making: asyncio.Task[tuple[Namespace, Ports] | None] | None = None
        self._proxy_ports: set[int] = set()  # one for each command that runs
        self._watching: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def entered(self, command: str, workspace: Workspace, contacts: Contacts) -> AsyncIterator[NetworkEntry]:
        """For as long as the command runs. Unless the block raises, leaving it waits for the user's open answers."""
        self._making = self._making or asyncio.create_task(self._make(workspace))
        if not (made := await asyncio.shield(self._making)):
            yield NetworkEntry([], {})
            return
        namespace, ports = made
        if not workspace.network:
            yield NetworkEntry(namespace.entry, {})
            return
        await ports.let_in(await asyncio.to_thread(self._owner.local_ports))
        gate = Gate(namespace.new_socket, ports, self._owner.judge_for(command), contacts)
        async with AsyncExitStack() as closing:
            closing.push_async_callback(gate.close)
            # A port for each command, so that a question can say whose it is.
            sockets = await asyncio.to_thread(listen, namespace.new_socket, 0, ["127.0.0.1"])
            proxy = Listener(sockets, partial(serve, router=gate.route))
            self._proxy_ports.add(proxy.port)
            closing.callback(self._proxy_ports.discard, proxy.port)
            closing.push_async_callback(proxy.close)
            if not self._watching or self._watching.done():
                self._watching = asyncio.create_task(self._watch(namespace, ports))
            yield NetworkEntry(namespace.entry, proxy_variables(proxy.port))
            await gate.settle()

    async def _make(self, workspace: Workspace) -> tuple[Namespace, Ports] | None:
        try:
            namespace = await asyncio.to_thread(Namespace, workspace)
        except Problem as error:
            text = f"Sandboxed commands can reach no host, nor each other's servers: {error}."
            self._owner.tell("network_closed", text)
            return None
        return namespace, Ports(namespace.new_socket, self._owner.tell)

    async def _watch(self, namespace: Namespace, ports: Ports) -> None:
        """Publishes the servers of jobs. It adds none while a call's command runs, whose tests may open many."""
        while self._proxy_ports or ports.published:
            await asyncio.sleep(_LOOK_SECONDS)
            may_add = bool(self._proxy_ports) and self._owner.only_jobs_run()
            if may_add or ports.published:
                ours = {*self._proxy_ports, *ports.let_through}
                served = await asyncio.to_thread(namespace.listening)
                ours |= {*self._proxy_ports, *ports.let_through}
                may_add = may_add and self._owner.only_jobs_run()
                wanted = served.keys() - ours if may_add else served.keys() & ports.published.keys()
                await ports.publish({port: served[port] for port in wanted})

    async def close(self) -> None:
        """Once its commands have ended."""
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])
        if self._making and (made := await self._making):
            self._making = None  # its descriptors' numbers will come to mean other things
            namespace, ports = made
            await ports.close()
            await asyncio.to_thread(namespace.close)
