"""Which servers a session has."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.extensions.environment.review import Reviewed
from evener_tui.extensions.environment.settings import Settings
from evener_tui.extensions.mcp.entries import ServerEntry, plain_name
from evener_tui.extensions.mcp.secrets import add_secrets_of
from evener_tui.extensions.mcp.sources import (
    adopted_servers,
    can_run,
    plugin_servers,
    project_servers,
    refused_in_claude_code,
    users_servers,
    with_options,
)
from evener_tui.extensions.mcp.switches import server_switches
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.problem import BadFile, Problem
from evener_tui.protocol.events import Notice


class FoundServers(Struct):
    entries: list[ServerEntry] = []
    switches: dict[str, bool] = {}
    bad_files: list[BadFile] = []
    notices: list[Notice] = []


def find_servers(cwd: Path, plugins: Iterable[Plugin], reviewed: Reviewed, settings: Settings) -> FoundServers:
    """Of two with one name the user's for this project wins, then a project's, a plugin's and the user's.

    Only one that can start does.
    """
    problems: list[BadFile] = []
    confirmed = reviewed.confirmed(ServerEntry)

    def held(entries: Iterable[ServerEntry]) -> list[ServerEntry]:
        return [replace(each, held=can_run(each) and each not in confirmed) for each in entries]

    entries = [*held(adopted_servers(cwd, problems) if settings.adopted.user else ()), *users_servers(problems)]
    own = {each.name for each in entries}
    others = held(entry for plugin in plugins for entry in plugin_servers(plugin, problems))
    others += _with_switches(held(project_servers(cwd, problems)), cwd, settings)
    entries += [each for each in others if each.name not in own or (can_run(each) and not each.held)]
    entries.sort(key=lambda each: each.for_this_project and can_run(each) and not each.held)
    for entry in entries:  # the files that hold them can be read whether or not a server starts
        add_secrets_of(entry.definition)
    winners = {each.name: each for each in entries}
    found = FoundServers([_with_values(each, settings) for each in winners.values()], bad_files=problems)
    found.notices = [Notice("mcp_settings", str(problem)) for problem in problems]
    try:
        found.switches = server_switches(cwd) if entries else {}
    except Problem as error:  # one of them may have been turned off for a good reason
        found.notices.append(Notice("mcp_settings", f"{error} Until then every MCP server is off."))
        found.switches = dict.fromkeys(winners, False)
    for hidden in (each for each in entries if winners[each.name] is not each):
        message = f"The MCP server {hidden.name} of {winners[hidden.name].source} hides that of {hidden.source}."
        found.notices.append(Notice("mcp_settings", message, "info"))
    return found


def _with_switches(entries: list[ServerEntry], cwd: Path, settings: Settings) -> list[ServerEntry]:
    """A project's server that is off in Claude Code is off here. That only tightens, so it needs no adoption."""
    if not (entries and settings.setups):
        return entries
    off = {plain_name(name) for setup in settings.setups for file in setup.settings for name in file.disabled_servers}
    off |= refused_in_claude_code(cwd)
    return [replace(each, disabled=each.disabled or each.name in off) for each in entries]


def _with_values(entry: ServerEntry, settings: Settings) -> ServerEntry:
    chosen = with_options(entry, settings.plugin_options.get(entry.plugin, {}))
    return replace(chosen, session_variables=settings.variables)
