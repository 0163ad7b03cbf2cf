"""When servers start, and when the model gets their tools: between turns, so that a turn's prompt never changes.

It is there with no server too, to refuse an input that names one. It then imports nothing more.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.mcp.entries import ServerEntry, parse_servers
from evener_tui.features.mcp import selections
from evener_tui.features.mcp.servers import Servers
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.events import Notice
from evener_tui.protocol.items import FileItem, Items
from evener_tui.protocol.methods import Setup
from evener_tui.session.feature import Attachment, Feature
from evener_tui.session.instructions.resolution import CommandUse
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import PendingInput
from evener_tui.system.files import Unreadable
from evener_tui.text import listed

if TYPE_CHECKING:
    from evener_tui.features.mcp.served import Served

WAIT_SECONDS = 10.0


class McpFeature(Feature[Runtime]):
    def __init__(self, session: Runtime) -> None:
        super().__init__(session)
        self.servers = Servers(self._servers_changed, session.questions.ask)
        self.served: Served | None = None  # what the prompt has
        self._added: list[ServerEntry] = []

    def add(self, table: Mapping[str, Any]) -> None:
        """An editor's servers, in place of any given before. Nothing stores them, and they need no review."""
        try:
            entries = parse_servers(table, Path("your editor"), "user")
        except Unreadable as error:
            raise Problem(f"The editor {error}.") from None
        self._added = [replace(each, is_literal=True) for each in entries]
        self._configure()
        self.servers.start()

    async def opened(self, source: str) -> None:
        if self.session.config.environment.servers.entries:
            self._configure()

    def reloaded(self) -> None:
        if self.session.config.environment.servers.entries or self.servers:
            self._configure()
            self.servers.start()

    def _configure(self) -> None:
        from evener_tui.features.mcp.launch import SessionPlace

        environment, workspace = self.session.config.environment, self.session.workspace
        place = SessionPlace(workspace.cwd, workspace.project, environment.trusted)
        entries = {each.name: each for each in (*environment.servers.entries, *self._added)}
        self.servers.configure(list(entries.values()), place, environment.servers.switches)

    def woken(self) -> None:
        self.servers.start()

    async def closed(self) -> None:
        await self.servers.close()

    def setup(self, setup: Setup) -> Setup:
        if not self.servers:
            return setup
        notices, added = list(setup.notices), {each.name for each in self._added}
        for entry in self.session.config.environment.servers.entries:
            if entry.name in added:
                message = f"The editor's MCP server {entry.name} hides that of {entry.source}."
                notices.append(Notice("mcp_settings", message, "info"))
        for server in self.servers:  # one that has failed in a call says so in that call's result
            needs_care = server.state in ("failed", "not set up") and server.detail and not server.listing.tools
            if needs_care or server.state == "needs login":
                notices.append(Notice("mcp_server", server.trouble()))
            if left_out := server.listing.left_out:
                message = f"The MCP server {server.name} lists what is not valid MCP. Left out: {listed(left_out, 3)}."
                notices.append(Notice("mcp_server", message, details=left_out))
        catalog = selections.with_prompts(self.session.config.environment.catalog, self.servers)
        with_resources = tuple(server.name for server in self.servers if server.listing.resources)
        return replace(setup, notices=tuple(notices), diagnostics=catalog.inventory(), resource_servers=with_resources)

    async def turn_started(self) -> None:
        if starting := [server.name for server in self.servers.awaited()]:
            with self.session.showing(f"waiting up to {WAIT_SECONDS:g} s for {listed(starting, 3)} to start"):
                late = await self.servers.wait_for_starts(WAIT_SECONDS)
            for server in late:
                message = f"The MCP server {server.name} was not ready after {WAIT_SECONDS:g} s, so this turn goes"
                self.session.commit(Notice("mcp_late", f"{message} without its tools. /mcp shows its state."))
        self.offer_current_tools()

    def offer_current_tools(self) -> None:
        if self.servers or self.served:
            from evener_tui.features.mcp.served import served_by

            served = served_by(self.servers, self.session.config.environment.settings.disabled_tools, self.served)
            if served is not self.served:
                self.served = served
                self.session.offer_tools("mcp", served)

    def _servers_changed(self) -> None:
        if self.session.state.turn is None:
            self.offer_current_tools()
        self.session.setup_changed()

    async def catalog_for(self, items: Items, catalog: Catalog) -> Catalog:
        return await selections.catalog_for(items, catalog, self.servers)

    async def attachment(self, runtime: Runtime, item: FileItem) -> Attachment | None:
        if not item.server:
            return None
        with runtime.showing(f"reading from {item.server}"):
            return await selections.attach_resource(item, self.servers, runtime.config.model.info)

    async def expansion(self, runtime: Runtime, use: CommandUse) -> Expansion | None:
        if not use.command.server:
            return None
        with runtime.showing(f"fetching /{use.command.info.name}"):
            return await selections.prompt_expansion(use, self.servers, runtime.config.model.info)

    async def input(self, runtime: Runtime, pending: PendingInput) -> list[Notice]:
        return [] if runtime.depth else selections.resources_sent_as_text(pending.items, self.servers)
