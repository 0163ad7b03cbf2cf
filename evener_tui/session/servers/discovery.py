"""Which servers a session has."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.servers.entries import ServerEntry
from evener_tui.config.servers.switches import server_switches
from evener_tui.extensions.manifest import Plugin
from evener_tui.extensions.servers import adopted_servers, can_run, plugin_servers, project_servers, users_servers
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.session.review import Reviewed


class FoundServers(Struct):
    entries: list[ServerEntry] = []
    switches: dict[str, bool] = {}
    notices: list[Notice] = []


def find_servers(cwd: Path, plugins: Iterable[Plugin], reviewed: Reviewed, *, adopted: bool) -> FoundServers:
    """Of two with one name a project's wins, then a plugin's, then the user's: but only one that can start does."""
    problems: list[str] = []
    confirmed = reviewed.confirmed(ServerEntry)

    def held(entries: Iterable[ServerEntry]) -> list[ServerEntry]:
        return [replace(each, held=can_run(each) and each not in confirmed) for each in entries]

    entries = [*held(adopted_servers(cwd, problems) if adopted else ()), *users_servers(problems)]
    own = {each.name for each in entries}
    others = [entry for plugin in plugins for entry in plugin_servers(plugin, problems)]
    others = held([*others, *project_servers(cwd, problems)])
    entries += [each for each in others if each.name not in own or (can_run(each) and not each.held)]
    winners = {each.name: each for each in entries}
    found = FoundServers(list(winners.values()))
    try:
        found.switches = server_switches(cwd) if entries else {}
    except Problem as error:  # one of them may have been turned off for a good reason
        problems.append(f"{error} Until then every MCP server is off.")
        found.switches = dict.fromkeys(winners, False)
    found.notices = [Notice("mcp_settings", problem) for problem in problems]
    for hidden in (each for each in entries if winners[each.name] is not each):
        message = f"The MCP server {hidden.name} of {winners[hidden.name].source} hides that of {hidden.source}."
        found.notices.append(Notice("mcp_settings", message, "info"))
    return found
