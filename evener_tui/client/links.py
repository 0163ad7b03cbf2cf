"""The link to each host in use. The empty name is this machine."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from evener_tui.appwire.transport.in_process import InProcess
from evener_tui.protocol import methods as wire

Follow = Callable[[wire.Update | None], None]  # `None`: the link has dropped


class Links:
    def __init__(self) -> None:
        self.local = InProcess(lambda update: self._tell("", update))
        self.carries_to: set[str] = set()  # for this run, whatever is remembered
        self.followers: list[tuple[str, Follow]] = []
        self._clients: dict[str, wire.Client] = {"": self.local}

    def to(self, host: str) -> wire.Client:
        if host not in self._clients:
            from evener_tui.appwire.transport.ssh import Remote

            self._clients[host] = Remote(host, lambda update: self._tell(host, update), lambda: self._tell(host, None))
        return self._clients[host]

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self._clients.values()))

    def _tell(self, host: str, update: wire.Update | None) -> None:
        for followed, follow in list(self.followers):
            if followed == host:
                follow(update)
