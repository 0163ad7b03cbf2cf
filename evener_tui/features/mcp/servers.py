"""A session's servers. Its delegates share them, and `/reload` restarts only those whose entry changed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from evener_tui.problem import Problem

if TYPE_CHECKING:
    from evener_tui.extensions.mcp.entries import ServerEntry
    from evener_tui.features.mcp.forms import Ask
    from evener_tui.features.mcp.launch import SessionPlace
    from evener_tui.features.mcp.server import Server


class Servers:
    """With none configured, nothing more is imported."""

    def __init__(self, changed: Callable[[], None], ask: Ask) -> None:
        self._by_name: dict[str, Server] = {}
        self._tell, self._ask = changed, ask
        self._ending: set[asyncio.Task[None]] = set()
        self._closed = False

    def __iter__(self) -> Iterator[Server]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def named(self, name: str) -> Server:
        if name not in self._by_name:
            raise Problem(f"There is no MCP server called {name}. /mcp and `evener-tui mcp list` show them.")
        return self._by_name[name]

    def configure(self, entries: Sequence[ServerEntry], place: SessionPlace, switches: Mapping[str, bool]) -> None:
        """Nothing starts until `start`."""
        from evener_tui.features.mcp.server import Server

        before, self._by_name = self._by_name, {}
        for entry in sorted(entries, key=lambda each: each.name):
            on = switches.get(entry.name, not entry.disabled)
            server, old = Server(entry, place, on, self._changed, self._ask), before.get(entry.name)
            if old and old.state != "failed" and old.identity == server.identity:
                server = before.pop(entry.name)
            self._by_name[entry.name] = server
        for server in before.values():
            ending = self._end(server)
            if successor := self._by_name.get(server.name):
                successor.after = ending
        self._changed()

    def start(self) -> None:
        for server in () if self._closed else self:
            server.start()

    async def wait_for_starts(self, seconds: float) -> list[Server]:
        """Returns those that are not ready in time. No start is waited for twice."""
        awaited = self.awaited()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for server in awaited:
                    await server.settled()
        for server in awaited:
            server.was_waited_for = True
        return [server for server in awaited if server.state == "starting"]

    def awaited(self) -> list[Server]:
        self.start()
        return [server for server in self if server.state == "starting" and not server.was_waited_for]

    async def close(self) -> None:
        self._closed = True
        for server in self:
            self._end(server)
        await asyncio.gather(*self._ending)

    def _end(self, server: Server) -> asyncio.Task[None]:
        task = asyncio.create_task(server.turn_off())
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)
        return task

    def _changed(self) -> None:
        if not self._closed:
            self._tell()
