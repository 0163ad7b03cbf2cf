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
    def _parts(self) -> tuple[Network, Hosts]:
        from evener_tui.features.network.hosts import Hosts
        from evener_tui.sandbox.network.network import Network

        hosts = Hosts(self.session)
        return Network(hosts), hosts

    async def opened(self, source: str) -> None:
        self.reloaded()

    def reloaded(self) -> None:
        self.session.workspace.enter_network = lambda *arguments: self._parts[0].entered(*arguments)

    async def interrupted(self) -> None:
        if "_parts" in vars(self):
            self._parts[1].take_back_questions()

    async def closed(self) -> None:
        if "_parts" in vars(self):
            await self._parts[0].close()
