"""Giving a session's commands their private network."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from evener_tui.session.feature import Feature
from evener_tui.session.runtime import Runtime

if TYPE_CHECKING:
    from evener_tui.features.network.hosts import Hosts
    from evener_tui.sandbox.network.network import Network


class NetworkFeature(Feature[Runtime]):
    """Every session has it, since the mode can become `auto` at any time. The rest is imported on first use."""

    @cached_property
    def _hosts(self) -> Hosts:
        from evener_tui.features.network.hosts import Hosts

        return Hosts(self.session)

    @cached_property
    def _network(self) -> Network:
        from evener_tui.sandbox.network.network import Network

        return Network(self._hosts)

    async def opened(self, source: str) -> None:
        self.reloaded()

    def reloaded(self) -> None:
        self.session.workspace.enter_network = lambda *arguments: self._network.entered(*arguments)

    async def interrupted(self) -> None:
        if "_hosts" in vars(self):
            self._hosts.take_back_questions()

    async def closed(self) -> None:
        if "_network" in vars(self):
            await self._network.close()
