"""Entries for the test servers, and what they saw."""

import json
import sys
from pathlib import Path

from evener_tui.extensions.mcp.entries import user_servers_path
from evener_tui.features.mcp.feature import McpFeature
from evener_tui.protocol import methods as wire
from tests.support.agent import calls, texts_in

SCRIPT = str(Path(__file__).with_name("plain_server.py"))


class Plain:
    """One `plain_server.py`."""

    def __init__(self, folder):
        self.log = folder / "server.log"

    def entry(self, entry=None, **settings):
        return {
            "command": sys.executable,
            "args": ["-S", SCRIPT, json.dumps({"log": str(self.log), **settings})],
            **(entry or {}),
        }

    def heard(self, method):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [each for each in map(json.loads, lines) if each.get("method") == method]


def configure(path=None, **entries):
    path = path or user_servers_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": entries}))


async def result_of(agent, tool, /, **arguments):
    """What the model is told of one call."""
    agent.replies(calls(tool, **arguments))
    await agent.send("go")
    return next(
        text
        for text, message in zip(texts_in(agent.request)[::-1], agent.request["messages"][::-1], strict=True)
        if message["role"] == "tool"
    )


async def reports(agent):
    return {each.name: each for each in (await agent.call(wire.MCP_LIST)).servers}


def servers_of(agent):
    return agent.host.sessions[wire.id_of(agent.ref)].runtime.features.get(McpFeature).servers


async def settled(agent):
    """The report of each server, once none is starting."""
    await agent.until(lambda: all(each.state != "starting" for each in servers_of(agent)))
    return await reports(agent)
