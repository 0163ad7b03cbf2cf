"""The program under test: a session's `Server`, and a user who logs in when asked and takes every default."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import httpx2

from evener_tui.extensions.mcp.entries import parse_servers
from evener_tui.features.mcp.launch import SessionPlace
from evener_tui.features.mcp.server import Server
from evener_tui.problem import Problem
from evener_tui.protocol.reports import AskAnswer, Response

LOGINS = 3  # before the user gives up
GIVEN = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))


async def take_defaults(question):
    def response(query):
        labels = [each.label for each in query.options if each.description] or [each.label for each in query.options]
        return Response(tuple(labels[:1]), "" if labels else "1")

    return AskAnswer(tuple(map(response, question.queries)))


def calls_for(tools):
    """Those that the scenario names, or else each tool once."""
    if "toolCalls" in GIVEN:
        return [(each["name"], each["arguments"]) for each in GIVEN["toolCalls"]]
    samples = {
        "number": 1,
        "integer": 1,
        "boolean": True,
        "object": next((each.schema for each in tools if "$defs" in each.schema), {}),
    }
    return [
        (
            tool.own_name,
            {
                name: samples.get(tool.schema["properties"][name].get("type"), "x")
                for name in tool.schema.get("required", ())
            },
        )
        for tool in tools
    ]


async def use(server):
    await server.settled()
    listing = server.listing
    requests = [lambda link, heard, call=call: link.call(*call, heard) for call in calls_for(listing.tools)]
    requests += [lambda link, _, each=each: link.prompt(each.own_name, {}) for each in listing.prompts]
    requests += [lambda link, _, each=each: link.resource(each.uri) for each in listing.resources]
    for request in requests:
        with suppress(Problem):
            await server.request(request)
    print(server.state, *server.errors, sep="\n", file=sys.stderr)


async def main(url):
    entry = {
        "url": url,
        "oauth": {"clientId": GIVEN.get("client_id", ""), "clientSecret": GIVEN.get("client_secret", "")},
    }
    here = Path.cwd()
    (parsed,) = parse_servers({"suite": entry}, here, "user")
    server = Server(parsed, SessionPlace(here, here, trusted=True), True, lambda: None, take_defaults)
    try:
        await use(server)
        for _ in range(LOGINS):
            if server.wanted_login:
                async with httpx2.AsyncClient(follow_redirects=True) as browser:
                    print((await browser.get((await server.begin_login()).url)).text, file=sys.stderr)
                await use(server)
    except Problem as error:
        print(error, file=sys.stderr)
    finally:
        await server.turn_off()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[-1]))
