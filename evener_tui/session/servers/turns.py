"""When servers start, and when the model gets their tools: between turns, so that a turn's prompt never changes."""

from __future__ import annotations

from collections.abc import Iterator

from evener_tui.protocol.events import Notice
from evener_tui.session.runtime import Runtime
from evener_tui.text import listed

WAIT_SECONDS = 10.0


def configure(runtime: Runtime) -> None:
    """Takes the servers from the environment. Those that are new start when the session is next woken."""
    environment, workspace = runtime.equipment.environment, runtime.equipment.workspace
    if environment.servers.entries or runtime.servers:
        from evener_tui.mcp.launch import Place

        place = Place(workspace.cwd, workspace.project, environment.trusted)
        runtime.servers.configure(environment.servers.entries, place, environment.servers.switches)


def are_due(runtime: Runtime) -> bool:
    """Whether a turn is under way that has not got the servers' tools yet. A delegate has its parent's."""
    turn = runtime.state.turn
    return turn is not None and turn is not runtime.served_for and not runtime.depth


async def equip_turn(runtime: Runtime) -> None:
    if starting := [server.name for server in runtime.servers.awaited()]:
        with runtime.meanwhile(f"waiting up to {WAIT_SECONDS:g} s for {listed(starting, 3)} to start"):
            late = await runtime.servers.wait_for_starts(WAIT_SECONDS)
        for server in late:
            message = f"The MCP server {server.name} was not ready after {WAIT_SECONDS:g} s, so this turn goes without"
            runtime.commit(Notice("mcp_late", f"{message} its tools. /mcp shows its state."))
    runtime.take_served_tools()
    runtime.served_for = runtime.state.turn


def standing_notices(runtime: Runtime) -> Iterator[Notice]:
    """Of each server that the user must see to. One that has failed in a call says so in that call's result."""
    for server in runtime.servers:
        needs_care = server.state in ("failed", "not set up") and server.detail and not server.listing.tools
        if needs_care or server.state == "needs login":
            yield Notice("mcp_server", server.trouble())
