"""The methods for a session's MCP servers."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.config.servers.switches import switch_server
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.servers import LoginAddress, ResourceList, ServerList

if TYPE_CHECKING:
    from evener_tui.mcp.sdk.oauth import Login

MCP_METHODS = Handlers[Hosted]()


@MCP_METHODS.answers(wire.MCP_LIST)
async def _list(hosted: Hosted, _: wire.OnThread) -> ServerList:
    from evener_tui.mcp.reports import report_of

    runtime = hosted.runtime
    runtime.servers.start()
    if runtime.state.turn is None:
        runtime.take_served_tools()
    served = runtime.equipment.tools.served
    reports = tuple(map(report_of, runtime.servers))
    return ServerList(reports, served.tokens, served.is_indexed) if served else ServerList(reports)


@MCP_METHODS.answers(wire.MCP_CHANGE)
async def _change(hosted: Hosted, params: wire.ChangeServer) -> wire.Nothing:
    server = hosted.runtime.servers.named(params.name)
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
    return wire.Nothing()


@MCP_METHODS.answers(wire.MCP_LOGIN)
async def _begin_login(hosted: Hosted, params: wire.Named) -> LoginAddress:
    return LoginAddress((await hosted.runtime.servers.named(params.name).begin_login()).url)


@MCP_METHODS.answers(wire.MCP_LOGIN_PASTE)
async def _take_redirect(hosted: Hosted, params: wire.LoginRedirect) -> wire.Nothing:
    _login(hosted, params.name).take(params.address)
    return wire.Nothing()


@MCP_METHODS.answers(wire.MCP_LOGIN_WAIT)
async def _wait_for_login(hosted: Hosted, params: wire.Named) -> wire.Nothing:
    if problem := await _login(hosted, params.name).outcome():
        raise Problem(problem)
    return wire.Nothing()


@MCP_METHODS.answers(wire.MCP_RESOURCES)
async def _find_resources(hosted: Hosted, params: wire.Named) -> ResourceList:
    from evener_tui.mcp.reports import matching_resources

    name, _, text = params.name[:4096].partition(":")
    return ResourceList(await asyncio.to_thread(matching_resources, hosted.runtime.servers.named(name), text))


def _login(hosted: Hosted, name: str) -> Login:
    if (login := hosted.runtime.servers.named(name).login) is None:
        raise Problem(f"No login to {name} has been begun.")
    return login
