"""The methods for a session's MCP servers."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.extensions.mcp.switches import switch_server
from evener_tui.features.mcp.feature import McpFeature
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.servers import LoginAddress, ResourceList, ServerList

if TYPE_CHECKING:
    from evener_tui.features.mcp.server import Server
    from evener_tui.providers.logins.attempt import Login

MCP_METHODS = Handlers[Hosted]()


@MCP_METHODS.answers(wire.MCP_LIST)
async def _list(hosted: Hosted, _: wire.OnThread) -> ServerList:
    from evener_tui.features.mcp.reports import report_of

    mcp = hosted.runtime.features.get(McpFeature)
    mcp.servers.start()
    if hosted.runtime.state.turn is None:
        mcp.offer_current_tools()
    served, reports = mcp.served, tuple(map(report_of, mcp.servers))
    return ServerList(reports, served.tokens, served.is_indexed) if served else ServerList(reports)


@MCP_METHODS.does(wire.MCP_ADD)
async def _add(hosted: Hosted, params: wire.AddServers) -> None:
    hosted.runtime.features.get(McpFeature).add(params.servers)


@MCP_METHODS.does(wire.MCP_CHANGE)
async def _change(hosted: Hosted, params: wire.ChangeServer) -> None:
    server = _server(hosted, params.name)
    match params.change:
        case "on" | "off":
            await asyncio.to_thread(switch_server, server.place.cwd, server.name, params.change == "on")
            await server.switch(params.change == "on")
        case "restart":
            server.restart()
        case "logout":
            if not await server.log_out():
                raise Problem(f"You are not logged in to {server.name}.")
            if server.state != "off":
                server.restart()
        case "cancel login" if server.login:
            server.login.cancel()


@MCP_METHODS.answers(wire.MCP_LOGIN)
async def _begin_login(hosted: Hosted, params: wire.Named) -> LoginAddress:
    return LoginAddress((await _server(hosted, params.name).begin_login()).url)


@MCP_METHODS.does(wire.MCP_LOGIN_PASTE)
async def _take_redirect(hosted: Hosted, params: wire.LoginRedirect) -> None:
    _login(hosted, params.name).take(params.address)


@MCP_METHODS.does(wire.MCP_LOGIN_WAIT)
async def _wait_for_login(hosted: Hosted, params: wire.Named) -> None:
    if problem := await _login(hosted, params.name).outcome():
        raise Problem(problem)


@MCP_METHODS.answers(wire.MCP_RESOURCES)
async def _find_resources(hosted: Hosted, params: wire.Named) -> ResourceList:
    from evener_tui.features.mcp.reports import matching_resources

    name, _, text = params.name[:4096].partition(":")
    return ResourceList(await asyncio.to_thread(matching_resources, _server(hosted, name), text))


def _server(hosted: Hosted, name: str) -> Server:
    return hosted.runtime.features.get(McpFeature).servers.named(name)


def _login(hosted: Hosted, name: str) -> Login[None]:
    if (login := _server(hosted, name).login) is None:
        raise Problem(f"No login to {name} has been begun.")
    return login
