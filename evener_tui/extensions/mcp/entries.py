"""MCP servers as files define them: `mcp.json`, `.mcp.json`, a plugin's manifest and `~/.claude.json`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from evener_tui.config.folders import config_folder, plugin_data_folder
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.system.files import Unreadable, naming, read_json
from evener_tui.system.safe_write import make_private
from evener_tui.text import one_line

PROJECT_FILE = ".mcp.json"
SERVER_LIMIT = 200  # in one file

Scope = Literal["user", "project", "plugin"]
Transport = Literal["stdio", "http", "sse"]

OPTION_PREFIX = "user_config."  # of a variable that is one of a plugin's options

_NAME = r"\$\{([^{}:\s]+)"
_DEFAULT = r"(?:[^{}]|\{" * 8 + r"[^{}]*+" + r"\})*+" * 8  # it may hold braces, as those of another variable
_VARIABLE = lazy_regex(rf"{_NAME}(?::-({_DEFAULT}))?\}}")
_TRANSPORTS: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_EXAMPLE = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}'


class OAuthClient(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """For a server that does not let clients register themselves."""

    client_id: str = ""
    client_secret: str = ""
    callback_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0
    scopes: str | tuple[str, ...] = ()


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that decides what runs, or where requests go."""

    type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuthClient = OAuthClient()
    timeout: Annotated[int, msgspec.Meta(ge=0)] = 0  # for which a call may be silent; 0 for the default

    @property
    def timeout_seconds(self) -> float:
        """Claude Code's files count milliseconds, and those of other programs seconds. Nobody means under a second."""
        return self.timeout if self.timeout < 1000 else self.timeout / 1000

    @property
    def transport(self) -> Transport:
        if self.type:
            return _TRANSPORTS[self.type]
        return "stdio" if self.command else "sse" if re.search(r"/sse/?(\?|$)", self.url) else "http"

    def with_each_text(self, change: Callable[[str], str]) -> Definition:
        return replace(
            self,
            command=change(self.command),
            args=tuple(map(change, self.args)),
            env={name: change(value) for name, value in self.env.items()},
            cwd=change(self.cwd),
            url=change(self.url).strip(),
            headers={name: change(value).strip() for name, value in self.headers.items()},
            oauth=replace(
                self.oauth, client_id=change(self.oauth.client_id), client_secret=change(self.oauth.client_secret)
            ),
        )

    @property
    def variables(self) -> list[str]:
        """The names of the environment variables that it uses."""
        return list(dict.fromkeys(re.findall(rf"{_NAME}(?:\}}|:-)", msgspec.json.encode(self).decode())))


class NotSetUp(Problem):
    """The entry is in order, but waits for something from the user."""


class ServerEntry(msgspec.Struct, frozen=True):
    name: str  # as it stands in the names of its tools
    scope: Scope
    source: Path
    definition: Definition = Definition()  # as written, with no variable filled in
    plugin: str = ""
    plugin_root: Path | None = None
    problem: str = ""  # a broken entry keeps its name, so that no other server answers in its place
    disabled: bool = False  # it is off until the user turns it on
    for_this_project: bool = False  # Claude Code's scope `local`: it is the user's, and outranks the project's
    held: bool = False  # it waits for the review of what can run
    options: dict[str, str] = {}  # those of its plugin's that it names and that have a value
    session_variables: dict[str, str] = {}  # see `Settings.variables`
    is_literal: bool = False  # an editor gave it, with its variables filled in already

    def filled_in(self, project: Path) -> Definition:
        """Raises `NotSetUp` for a missing variable or an empty address, and `Problem` for a wrong address."""
        known = {**os.environ, **self.own_variables(project)}

        def value(found: re.Match[str]) -> str:
            name, default = found[1], found[2]
            if name.startswith(OPTION_PREFIX):
                name = option_variable(name.removeprefix(OPTION_PREFIX))
            if default is not None:
                return known.get(name) or _VARIABLE.sub(value, default)
            if name not in known:
                raise NotSetUp(f"It needs the environment variable {name}. Set that, and start evener-tui again.")
            return known[name]

        filled = self.definition.with_each_text(lambda text: text if self.is_literal else _VARIABLE.sub(value, text))
        filled = replace(filled, type=self.definition.type or ("stdio" if self.definition.command else ""))
        if not (filled.command if filled.transport == "stdio" else filled.url):
            raise NotSetUp("")
        if filled.transport != "stdio":
            _check_request(filled)
        return filled

    def own_variables(self, project: Path) -> dict[str, str]:
        variables = {**self.session_variables, "CLAUDE_PROJECT_DIR": str(project)}
        for key, value in self.options.items():
            variables[option_variable(key)] = os.environ.get(option_variable(key), value)
        if self.plugin:
            data = make_private(plugin_data_folder(self.plugin))
            variables |= {"CLAUDE_PLUGIN_ROOT": str(self.plugin_root), "CLAUDE_PLUGIN_DATA": str(data)}
        return variables


def _check_request(filled: Definition) -> None:
    """An error quotes neither the address nor a header's value, which may hold a key."""
    try:
        address = urlsplit(filled.url)
        is_address = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_address = False
    if not is_address or re.search(r"[\s\x00-\x1f]", filled.url):
        raise Problem("Its `url` is not an http:// or https:// address.")
    for name, value in filled.headers.items():
        if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise Problem(f"Its header {one_line(name, 60)} holds a character that a header cannot have.")


def option_variable(key: str) -> str:
    """The environment variable that carries one of a plugin's options, and with which the user can set it."""
    return "CLAUDE_PLUGIN_OPTION_" + re.sub(r"\W", "_", key, flags=re.ASCII).upper()


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def user_servers_path() -> Path:
    return config_folder() / "mcp.json"


def servers_table(document: dict[str, Any]) -> dict[str, Any]:
    """Many files leave out the `mcpServers` wrapper."""
    table = document.get("mcpServers", document)
    if not isinstance(table, dict):
        raise Unreadable(f"has an `mcpServers` that is not an object; write {_EXAMPLE}")
    return table


def read_servers(path: Path, scope: Scope) -> list[ServerEntry]:
    """Raises `BadFile` if the file as a whole is wrong."""
    with naming(path):
        return parse_servers(servers_table(read_json(path)), path, scope)


def parse_servers(
    table: Mapping[str, Any], source: Path, scope: Scope, plugin: str = "", plugin_root: Path | None = None
) -> list[ServerEntry]:
    """One wrong entry has a `problem`, and takes no other down."""
    if len(table) > SERVER_LIMIT:
        raise Unreadable(f"has {len(table):,} MCP servers, over the limit of {SERVER_LIMIT}; remove some")
    entries: dict[str, ServerEntry] = {}
    for written, raw in table.items():
        if written.startswith(("$", "//")):  # a schema's address, or a comment
            continue
        name = plain_name(f"plugin_{plugin}_{written}" if plugin else written)[:128] or "_"
        entry = ServerEntry(name, scope, source, plugin=plugin, plugin_root=plugin_root)
        try:
            if name in entries:
                raise ValueError("two entries come to this one name; rename one")
            entries[name] = replace(entry, definition=_definition(raw), disabled=raw.get("disabled") in (True, "true"))
        except ValueError as error:
            entries[name] = replace(entry, problem=f"Its entry in {source} is wrong: {one_line(str(error), 200)}.")
    return list(entries.values())


def _definition(raw: Any) -> Definition:
    if not isinstance(raw, dict):
        raise ValueError("it is not an object with a `command` or a `url`")
    given = {key: value for key, value in raw.items() if value is not None}
    if not given.keys() & {"command", "url"}:
        raise ValueError("it has neither a `command` nor a `url`")
    if "headersHelper" in given:
        raise ValueError("`headersHelper` is not supported; write `headers`, with ${VARIABLE} for a key")
    if isinstance(given.get("args"), list):
        given["args"] = list(map(as_text, given["args"]))
    for key in ("env", "headers"):
        if isinstance(given.get(key), dict):
            given[key] = {name: as_text(value) for name, value in given[key].items()}
    definition = msgspec.convert(given, Definition, strict=False)
    kind = re.sub("[-_]", "", definition.type.lower())
    if kind and kind not in _TRANSPORTS:
        raise ValueError(f"its `type` is {definition.type!r}, and must be stdio, http or sse")
    needed = "command" if kind == "stdio" else "url"
    if kind and needed not in given:
        raise ValueError(f"a server of the type {kind} needs a `{needed}`")
    if not kind and definition.command and definition.url:
        raise ValueError("it has both a `command` and a `url`; remove one")
    return replace(definition, type=_TRANSPORTS.get(kind, ""))


def as_text(value: Any) -> Any:
    """People write a port or a switch without quotes."""
    return json.dumps(value) if isinstance(value, int | float) else value
