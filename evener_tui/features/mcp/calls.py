"""One call of a server's tool: its effect, and its result."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

import msgspec

from evener_tui.config.secrets import hide
from evener_tui.features.mcp.resources import resource_list
from evener_tui.features.mcp.server import Server
from evener_tui.features.mcp.servers import Servers
from evener_tui.features.mcp.values import ServedTool, ServerError, ServerFault
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Calls
from evener_tui.text import counted, one_line
from evener_tui.tools.long_output import fitted, with_notes
from evener_tui.tools.tool import Call, Plan, ToolError

_ONE_LINE = 200  # characters: longer arguments are shown for approval one to a line
_UNCERTAIN = "The call may or may not have taken effect. It was not sent again."


def plan_call(servers: Servers, tool: ServedTool, raw_arguments: str, call: Call) -> Plan:
    server = servers.named(tool.server)
    try:
        arguments = msgspec.json.decode(raw_arguments.strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise ToolError(f"Invalid arguments: {error}. {tool.name} takes one JSON object.") from None
    if tool.action == "list":  # the server is not asked, so neither is the user
        return Plan((), partial(_list_resources, server, call))
    if tool.action == "read" and not isinstance(arguments.get("uri"), str):
        raise ToolError(f"Invalid arguments: {tool.name} takes a `uri`.")
    shown = json.dumps(arguments, ensure_ascii=False)
    if len(shown) > _ONE_LINE:
        shown = json.dumps(arguments, ensure_ascii=False, indent=1)
    return Plan((Calls(tool.name, shown, server.is_local),), partial(_run, servers, tool, arguments, call))


async def _list_resources(server: Server, call: Call) -> Result:
    listing = server.listing
    return Result(fitted(resource_list(listing), call), brief=counted(len(listing.resources), "resource"))


async def _run(servers: Servers, tool: ServedTool, arguments: dict[str, Any], call: Call) -> Result:
    server: Server = servers.named(tool.server)  # a reload may have replaced it while the call waited for approval
    try:
        if tool.action == "read":
            content = await server.request(lambda link, _: link.resource(arguments["uri"]))
        else:
            content = await server.request(
                lambda link, heard: link.call(tool.own_name, arguments, heard), call.progress
            )
    except ServerFault as error:
        return Result(f"{error}\n[{_UNCERTAIN}]", is_error=True, brief="the server failed, outcome unknown")
    except ServerError as error:
        return Result(fitted(error.whole, call), is_error=True, brief=one_line(str(error), 120))
    text, images = hide(content.text), content.images
    if content.is_error:
        server.note(f"{tool.own_name}: {one_line(text[:2000], 300)}")
    notes = [f"Left out: {each}." for each in dict.fromkeys(content.left_out)][:20]
    whole = with_notes(fitted(text, call), notes) or ("" if images else "[The result is empty.]")
    return Result(
        whole or f"[{counted(len(images), 'image')}]",
        content.is_error,
        _brief(text, len(images), is_error=content.is_error),
        "",
        images,
    )


def _brief(text: str, images: int, *, is_error: bool) -> str:
    lines = text.strip().count("\n") + 1
    said = counted(lines, "line") if lines > 1 else one_line(text[:1000], 80 if is_error else 24)
    return ", ".join(filter(None, [said, counted(images, "image") if images else ""])) or "empty"
