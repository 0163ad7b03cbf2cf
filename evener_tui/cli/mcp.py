"""`evener-tui mcp`: the user's own MCP servers, and logins."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from evener_tui.cli.output import print_json, say, tell
from evener_tui.cli.pasting import showing_login
from evener_tui.config.folders import project_levels
from evener_tui.extensions.environment.loading import Environment, load_environment, project_folder
from evener_tui.extensions.mcp.entries import (
    Definition,
    NotSetUp,
    OAuthClient,
    ServerEntry,
    plain_name,
    read_servers,
    user_servers_path,
)
from evener_tui.extensions.mcp.secrets import shown_target
from evener_tui.extensions.mcp.users_file import add_server, remove_server
from evener_tui.features.mcp.launch import SessionPlace
from evener_tui.features.mcp.reports import report_of
from evener_tui.features.mcp.server import Server
from evener_tui.features.mcp.servers import Servers
from evener_tui.problem import Problem
from evener_tui.protocol.reports import AskAnswer, AskQuestion
from evener_tui.view.server_rows import summary

_HOW_TO_ADD = "`evener-tui mcp add NAME -- COMMAND` or `evener-tui mcp add NAME --url URL`"


class _Misuse(Problem):
    pass


def mcp(arguments: argparse.Namespace) -> int:
    if arguments.action == "add":
        try:
            _add(arguments)
        except _Misuse as error:
            tell(f"evener-tui mcp add: {error}")
            return 2
        return 0
    environment = load_environment(project_folder(arguments.cwd), arguments.options)
    for notice in environment.servers.notices:
        tell(f"{notice.level}: {notice.message}")
    if arguments.action == "list":
        asyncio.run(_list(environment, as_json=arguments.json))
    else:
        work = {"remove": _remove, "login": _log_in, "logout": _log_out}[arguments.action]
        asyncio.run(work(environment, plain_name(arguments.name)))
    return 0


def _add(arguments: argparse.Namespace) -> None:
    name = arguments.name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise _Misuse("a server's name has letters, digits, - and _ only, and at most 64 of them.")
    entry = ServerEntry(name, "user", user_servers_path(), _definition(arguments))
    try:
        filled = entry.filled_in(Path(arguments.cwd))
        if filled.command and not shutil.which(os.path.expanduser(filled.command), path=filled.env.get("PATH")):
            tell(f"warning: the program `{filled.command}` was not found. Install it before you start a session.")
    except NotSetUp as error:
        tell(f"warning: {error or 'It is not set up yet.'}")
    add_server(name, entry.definition)
    say(f"Added {name} to {entry.source}: {shown_target(entry)}")
    say("`evener-tui mcp list` tries it. In a running session, /reload starts it.")


def _definition(arguments: argparse.Namespace) -> Definition:
    words, url = [*arguments.words, *arguments.server_command], arguments.url
    if not url and len(words) == 1 and words[0].startswith(("http://", "https://")):
        words, url = [], words[0]
    if bool(words) == bool(url) or arguments.transport in (("http", "sse") if words else ("stdio",)):
        raise _Misuse(f"give a command or an address: {_HOW_TO_ADD}.")
    if any(re.search("[\ud800-\udfff]", each) for each in (*words, url or "", *arguments.env, *arguments.header)):
        raise _Misuse("an argument is not in the UTF-8 encoding.")
    client = OAuthClient(arguments.client_id or "", callback_port=arguments.callback_port or 0)
    if words:
        if arguments.header or client != OAuthClient():
            raise _Misuse("--header, --client-id and --callback-port go with --url.")
        # The server goes with the user to every folder, so a file that is named from this one needs its whole path.
        command = os.path.abspath(words[0]) if "/" in words[0] and os.path.isfile(words[0]) else words[0]
        args = (os.path.abspath(each) if "." in each and os.path.isfile(each) else each for each in words[1:])
        return Definition(command=command, args=tuple(args), env=_pairs(arguments.env, "=", "--env NAME=VALUE"))
    if arguments.env:
        raise _Misuse("--env goes with a command. For an address, use --header.")
    if client.callback_port > 65535:
        raise _Misuse("--callback-port is at most 65535.")
    headers = {name: value.strip() for name, value in _pairs(arguments.header, ":", '--header "NAME: VALUE"').items()}
    transport = arguments.transport or Definition(url=url).transport
    return Definition(transport, url=url, headers=headers, oauth=client)


def _pairs(given: Sequence[str], separator: str, form: str) -> dict[str, str]:
    parts = [each.partition(separator) for each in given]
    if not all(name.strip() and found for name, found, _ in parts):
        raise _Misuse(f"write {form}.")
    return {name.strip(): value for name, _, value in parts}


@asynccontextmanager
async def _opened(
    environment: Environment, entries: Sequence[ServerEntry], switches: dict[str, bool]
) -> AsyncIterator[Servers]:
    async def nobody_answers(_: AskQuestion) -> AskAnswer:
        return AskAnswer(unattended=True)

    servers = Servers(lambda: None, nobody_answers)
    servers.configure(
        entries, SessionPlace(environment.cwd, project_levels(environment.cwd)[0], environment.trusted), switches
    )
    try:
        yield servers
    finally:
        await servers.close()


@asynccontextmanager
async def _one(environment: Environment, name: str) -> AsyncIterator[Server]:
    async with _opened(environment, environment.servers.entries, {name: True}) as servers:
        yield servers.named(name)


async def _list(environment: Environment, *, as_json: bool) -> None:
    async with _opened(environment, environment.servers.entries, environment.servers.switches) as servers:
        await asyncio.gather(*(server.settled() for server in servers))
        reports = [report_of(server) for server in servers]
    if as_json:
        print_json(reports)
        return
    if not reports:
        say(f"There are no MCP servers. Add one with {_HOW_TO_ADD}.")
    for report in reports:
        say(f"{report.name}: {summary(report)}")
        advice = f"Run `evener-tui mcp login {report.name}`." if report.state == "needs login" else ""
        for line in filter(None, [report.target, f"from {report.source}", *report.detail.split("\n"), advice]):
            say(f"  {line}")


async def _remove(environment: Environment, name: str) -> None:
    own = [each for each in read_servers(user_servers_path(), "user") if each.name == name]
    if not own:
        if other := next((each for each in environment.servers.entries if each.name == name), None):
            raise Problem(f"{name} is not your own, but comes from {other.source}. /mcp turns it off.")
        raise Problem(f"You have no MCP server called {name}. `evener-tui mcp list` shows them.")
    remove_server(name)
    say(f"Removed {name}.")
    async with _opened(environment, own, {}) as servers:
        if await servers.named(name).log_out():
            say("Its tokens are removed too.")


async def _log_out(environment: Environment, name: str) -> None:
    async with _one(environment, name) as server:
        say(f"Logged out of {name}." if await server.log_out() else f"You were not logged in to {name}.")


async def _log_in(environment: Environment, name: str) -> None:
    async with _one(environment, name) as server:
        login = await server.begin_login()

        async def take(address: str) -> None:
            login.take(address)

        async with showing_login(name, login.url, take):
            problem = await login.outcome()
        if problem:
            raise Problem(problem)
        await server.settled()
        if server.state != "connected":
            raise Problem(f"You are logged in, but: {server.trouble()}")
        say(f"Logged in to {name}: {summary(report_of(server))}.")
