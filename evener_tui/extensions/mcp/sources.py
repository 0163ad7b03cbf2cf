"""Finding the MCP servers of a project, a plugin and Claude Code's set-up, and saying what each would run."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from evener_tui.config.folders import project_levels
from evener_tui.config.keys import secret_variables
from evener_tui.extensions.claude.setup import claude_state_file
from evener_tui.extensions.hooks.scripts import scripts_named
from evener_tui.extensions.mcp.entries import (
    OPTION_PREFIX,
    PROJECT_FILE,
    ServerEntry,
    parse_servers,
    plain_name,
    read_servers,
    servers_table,
    user_servers_path,
)
from evener_tui.extensions.mcp.secrets import hide_secrets_of
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.problem import BadFile
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.review import Runnable
from evener_tui.system.files import Unreadable, naming, read_json

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".bash", ".rb", ".pl", ".php", ".go", ".jar", ".dll")
_CLAUDES_FILE_LIMIT = 64 << 20  # it also holds that program's history


def _reporting(problems: list[BadFile], read: Callable[[], list[ServerEntry]]) -> list[ServerEntry]:
    try:
        return read()
    except BadFile as error:
        problems.append(BadFile(error.path, error.fault, "Its MCP servers are not loaded."))
        return []


def users_servers(problems: list[BadFile]) -> list[ServerEntry]:
    return _reporting(problems, partial(read_servers, user_servers_path(), "user"))


def project_servers(cwd: Path, problems: list[BadFile]) -> list[ServerEntry]:
    # The sandbox holds the name with an empty folder while a command runs.
    files = (level / PROJECT_FILE for level in project_levels(cwd) if not os.path.isdir(level / PROJECT_FILE))
    return [entry for file in files for entry in _reporting(problems, partial(read_servers, file, "project"))]


def plugin_servers(plugin: Plugin, problems: list[BadFile]) -> list[ServerEntry]:
    """Those of its `.mcp.json`, and of its manifest's `mcpServers`: a table, a path, or a list of either."""
    named = plugin.manifest.get("mcpServers") or []
    places = [PROJECT_FILE, *(named if isinstance(named, list) else [named])]
    entries = (entry for place in places for entry in _reporting(problems, partial(_in_plugin, plugin, place)))
    return list({entry.name: entry for entry in entries}.values())


def _in_plugin(plugin: Plugin, place: Any) -> list[ServerEntry]:
    source = plugin.root
    if isinstance(place, str) and "\0" not in place:
        source = Path(os.path.normpath(plugin.root / place.removeprefix("${CLAUDE_PLUGIN_ROOT}/")))
        if source.is_relative_to(plugin.root) and (place == PROJECT_FILE or os.path.lexists(source)):
            with naming(source):
                place = read_json(source)
    if not isinstance(place, dict):
        fault = Unreadable("has a wrong `mcpServers`; write servers, or the path of a JSON file inside the plugin")
        raise BadFile(plugin.root, fault)
    with naming(source):
        entries = parse_servers(servers_table(place), source, "plugin", plugin.name, plugin.root)
    return [with_options(each, plugin.options) for each in entries]


def with_options(entry: ServerEntry, options: dict[str, str]) -> ServerEntry:
    """With those of `options` that it names."""
    named = {key: value for key, value in options.items() if OPTION_PREFIX + key in entry.definition.variables}
    return msgspec.structs.replace(entry, options=entry.options | named)


def adopted_servers(cwd: Path, problems: list[BadFile]) -> list[ServerEntry]:
    """Those in `~/.claude.json`: the ones for every project, then the ones for this project."""

    def read() -> list[ServerEntry]:
        with naming(path := claude_state_file()):
            parts = _parts_about(cwd)
            servers = {name: raw for part in parts for name, raw in _table(part, "mcpServers").items()}
            entries, off = parse_servers(servers, path, "user"), _turned_off(parts, "disabledMcpServers")
        local = {plain_name(name) for part in parts[1:] for name in _table(part, "mcpServers")}
        return [
            msgspec.structs.replace(
                each, disabled=each.disabled or each.name in off, for_this_project=each.name in local
            )
            for each in entries
        ]

    return _reporting(problems, read)


def refused_in_claude_code(cwd: Path) -> set[str]:
    """The project's servers that `~/.claude.json` has turned off. `adopted_servers` reports a fault in that file."""
    try:
        return _turned_off(_parts_about(cwd), "disabledMcpServers", "disabledMcpjsonServers")
    except Unreadable:
        return set()


def _parts_about(cwd: Path) -> list[dict[str, Any]]:
    document = read_json(claude_state_file(), _CLAUDES_FILE_LIMIT)
    return [document, *(_table(_table(document, "projects"), str(level)) for level in project_levels(cwd))]


def _turned_off(parts: list[dict[str, Any]], *keys: str) -> set[str]:
    lists = (part.get(key) for part in parts for key in keys)
    return {plain_name(str(name)) for names in lists if isinstance(names, list) for name in names}


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    found = parent.get(key)
    return found if isinstance(found, dict) else {}


def can_run(entry: ServerEntry) -> bool:
    """One that is broken, or has no address yet, needs no review."""
    return bool(entry.definition.command or entry.definition.url.strip())


def scripts_of(entry: ServerEntry) -> dict[str, str]:
    """The digest of each program in its project or plugin that its command names. Data changes, and is left out."""
    written = entry.definition
    if entry.scope == "user" or not written.command:
        return {}
    folder = entry.source.parent if entry.scope == "project" else None
    line = f"{shlex.join(['cd', written.cwd or '.'])}; {shlex.join([written.command, *written.args])}"
    named = scripts_named(line, folder, entry.plugin_root)
    return {each.name: each.digest for each in named if each.path.suffix in _CODE or os.access(each.path, os.X_OK)}


def server_runnable(entry: ServerEntry, source: str) -> Runnable:
    """The user's own keys are not shown. What others wrote is shown whole."""
    text = "; ".join(_facts(entry))
    shown = hide_secrets_of(entry.definition, text) if entry.scope == "user" else text
    return Runnable(
        "server",
        source,
        shown,
        content=digest_of(msgspec.json.encode((entry.definition, scripts_of(entry)), order="sorted")),
    )


def _facts(entry: ServerEntry) -> Iterator[str]:
    written = entry.definition
    if written.transport == "stdio":
        yield f"{entry.name} runs {' '.join(map(_quoted, (written.command, *written.args)))}"
        if written.cwd:
            yield f"in {_quoted(written.cwd)}"
        yield from (f"with {_quoted(name)}={_quoted(value)}" for name, value in written.env.items())
    else:
        yield f"{entry.name} connects to {_quoted(written.url)}"
        yield from (f"sends {_quoted(name)}: {_quoted(value)}" for name, value in written.headers.items())
        client = {"client": written.oauth.client_id, "secret": written.oauth.client_secret}
        yield from (f"logs in with the {name} {_quoted(value)}" for name, value in client.items() if value)
    yield from (f"where {OPTION_PREFIX}{key} is {_quoted(value)} by default" for key, value in entry.options.items())
    if keys := secret_variables().intersection(written.variables):
        yield f"IT GETS YOUR API KEY in {', '.join(sorted(keys))}"


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w@%+=:,./${}~?&-]+", word, re.ASCII) else json.dumps(word)
