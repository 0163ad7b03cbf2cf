"""Finding the Claude Code set-ups of the user and of a project."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from evener_tui.config.folders import project_levels
from evener_tui.config.gateway import GATEWAY_VARIABLES
from evener_tui.config.keys import secret_variables
from evener_tui.config.launch_file import misplaced_rules
from evener_tui.config.options import Action, Permissions
from evener_tui.config.trust import Adopted, repository_of
from evener_tui.extensions.mcp.entries import as_text
from evener_tui.problem import Problem
from evener_tui.rules.language.rule import Rule, parse_rule, rule_for_tool_in
from evener_tui.system.files import Unreadable, read_json
from evener_tui.text import near_misses, one_line

CLAUDE_FOLDER = ".claude"
SETTINGS_FILES = ("settings.json", "settings.local.json")
CLAUDE_MODES: dict[Permissions, str] = {
    "plan": "plan",
    "ask": "default",
    "accept-edits": "acceptEdits",
    "auto": "auto",
    "allow-all": "bypassPermissions",
}

_OUR_MODES: dict[str, Permissions] = {theirs: ours for ours, theirs in CLAUDE_MODES.items()}
_OUR_MODES |= {"manual": "ask", "dontAsk": "ask"}
_ACTED_ON = (
    *("$schema", "permissions", "hooks", "disableAllHooks", "env", "sandbox", "disabledMcpjsonServers"),
    *("enabledPlugins", "extraKnownMarketplaces", "pluginConfigs", "apiKeyHelper"),
)
_INSTEAD = {
    "model": "Choose one with /model.",
    "sandbox.network": "Use --sandbox-net off to cut the network.",
    "sandbox.filesystem": "Close a path with a Read or Edit deny rule.",
    "permissions.defaultMode": f"Its value must be one of {', '.join(_OUR_MODES)}.",
    "permissions.additionalDirectories": "Add them to `readable_roots` in your launch.toml.",
}


class SettingsFile(Struct):
    path: Path
    table: dict[str, Any] = {}
    fault: Unreadable | None = None  # why its guards cannot be made out; it then holds nothing else
    rules: list[Rule] = []
    mode: Permissions | None = None
    sandbox: bool | None = None
    disabled_servers: list[str] = []  # of `.mcp.json`
    variables: dict[str, str] = {}  # its `env`
    gateway_variables: dict[str, str] = {}  # those of its `env` that are for Anthropic's API, keys too
    key_helper: str = ""  # its `apiKeyHelper`
    guards: list[Rule] = []  # they ask, in place of deny rules that cannot be understood
    problems: list[str] = []  # each is a warning
    ignored: list[str] = []  # all else that is not acted on


class ClaudeSetup(Struct):
    """The user's Claude Code folder, or the `.claude` of one level of a project and the files beside it."""

    scope: Literal["user", "project"]
    base: Path
    adopted: bool
    settings: list[SettingsFile] = []  # the later outranks the earlier

    @property
    def folder(self) -> Path:
        return users_claude_folder() if self.scope == "user" else self.base / CLAUDE_FOLDER

    @property
    def standing_files(self) -> list[Path]:
        if self.scope == "user":
            return [self.folder / "CLAUDE.md"]
        return [self.base / "CLAUDE.md", self.folder / "CLAUDE.md", self.base / "CLAUDE.local.md"]

    def contents(self) -> list[str]:
        """The names of what is there. A link to what is loaded in any case does not count."""
        ours = {os.path.realpath(self.base / name) for name in ("AGENTS.md", ".agents/skills")}
        folders = [self.folder / name for name in ("rules", "skills", "commands", "agents")]
        paths = [*filter(os.path.isfile, self.standing_files), *filter(_holds_anything, folders)]
        paths += [each.path for each in self.settings]
        return list(dict.fromkeys(path.name for path in paths if os.path.realpath(path) not in ours))


def _holds_anything(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(not entry.name.startswith(".") for entry in entries)
    return False


def _moved_folder() -> Path | None:
    named = os.environ.get("CLAUDE_CONFIG_DIR")
    return Path(os.path.abspath(os.path.expanduser(named))) if named else None


def users_claude_folder() -> Path:
    return _moved_folder() or Path.home() / CLAUDE_FOLDER


def claude_state_file() -> Path:
    """It holds the user's MCP servers, among much else."""
    return (_moved_folder() or Path.home()) / ".claude.json"


def _managed_files() -> list[Path]:
    """The settings that an administrator has put on this machine."""
    usual = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    folder = Path(os.environ.get("EVENER_MANAGED_SETTINGS_DIR") or usual)
    return [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/[!.]*.json"))]


def find_setups(cwd: Path, adopted: Adopted) -> list[ClaudeSetup]:
    """The user's, then the project's from its root down. One may be empty."""
    home, levels = Path.home(), project_levels(cwd)
    user = ClaudeSetup("user", home, adopted.user)
    user.settings = _existing([user.folder / name for name in SETTINGS_FILES], user.folder)
    user.settings += _existing(_managed_files(), levels[0])
    setups = [user]
    for level in levels:
        if os.path.realpath(level) == os.path.realpath(home):
            continue
        paths = [level / CLAUDE_FOLDER / name for name in SETTINGS_FILES]
        if level == levels[0] and (repository := repository_of(cwd)) != level.resolve():
            paths.insert(1, repository / CLAUDE_FOLDER / SETTINGS_FILES[1])  # git does not bring it to a worktree
        setups.append(ClaudeSetup("project", level, adopted.project, _existing(paths, level)))
    return setups


def _existing(paths: list[Path], base: Path) -> list[SettingsFile]:
    return [read_settings(path, base) for path in paths if os.path.lexists(path)]


def read_settings(path: Path, base: Path) -> SettingsFile:
    """`base` is where a rule's path starts if it starts with one slash. Never raises: see `fault`."""
    try:
        table = read_json(path)
        _require_guards_in_place(table)
    except Unreadable as error:
        return SettingsFile(path, fault=error, problems=[f"The file {error}."])
    permissions, sandbox = table.get("permissions") or {}, table.get("sandbox") or {}
    file = SettingsFile(path, table, mode=_OUR_MODES.get(str(permissions.get("defaultMode"))))
    file.sandbox = sandbox.get("enabled")
    file.disabled_servers = _texts(table.get("disabledMcpjsonServers"))
    for action in get_args(Action):
        for text in _texts(permissions.get(action)):
            _add_rule(file, action, text, base)
    _add_variables(file, table.get("env") or {})
    if isinstance(helper := table.get("apiKeyHelper") or "", str) and "\0" not in helper:
        file.key_helper = helper.strip()
    else:
        file.problems.append("`apiKeyHelper` is not a command in quotes, so it is not run.")
    unknown = [key for key in table if key not in _ACTED_ON]
    unknown += [f"permissions.{key}" for key in permissions if key not in get_args(Action)]
    unknown += [f"sandbox.{key}" for key in sandbox if key != "enabled"]
    if file.mode:
        unknown.remove("permissions.defaultMode")
    file.ignored += [f"`{one_line(key, 80)}` is not acted on. {_INSTEAD.get(key, '')}".strip() for key in unknown]
    if table.get("disableAllHooks") is True:
        whose = "your" if base == users_claude_folder() else "this project's"
        file.ignored.append(f"`disableAllHooks` turns off the hooks in {whose} settings files, and no others.")
    return file


def _texts(written: Any) -> list[str]:
    """A list's entries. One may be written without the brackets."""
    if isinstance(written, list):
        return list(map(str, written))
    return [str(written)] if written else []


def _require_guards_in_place(table: dict[str, Any]) -> None:
    """A guard in the wrong place or form would otherwise be skipped."""
    for key in ("permissions", "sandbox"):
        if not isinstance(table.get(key) or {}, dict):
            raise Unreadable(f"has a `{key}` that is not an object; write it in {{ }}")
    if not isinstance((table.get("sandbox") or {}).get("enabled"), bool | None):
        raise Unreadable("has a `sandbox.enabled` that is neither true nor false; write one, without quotes")
    headings = {key: inner for key, inner in table.items() if near_misses(key, ("permissions", "rules"))}
    if name := misplaced_rules({**headings, "": table}, "permissions"):
        raise Unreadable(f"has `{name}`, which is not a setting; write `deny` and `ask` inside `permissions`")


def _add_variables(file: SettingsFile, env: Any) -> None:
    if not isinstance(env, dict):
        file.problems.append("`env` is not an object, so it sets nothing.")
        return
    for name, written in env.items():
        value, label = as_text(written), f"`env.{one_line(name, 80)}`"
        if not (re.fullmatch(r"[^=\0]+", name) and isinstance(value, str) and "\0" not in value):
            file.problems.append(f"{label} is not set: it needs a name without `=`, and text as its value.")
            continue
        if name in GATEWAY_VARIABLES:
            file.gateway_variables[name] = value.strip()
        if name not in secret_variables():
            file.variables[name] = value
        elif name not in GATEWAY_VARIABLES:
            file.ignored.append(f"{label} is not acted on: no command gets a provider's key. Export it yourself.")


def _add_rule(file: SettingsFile, action: Action, text: str, base: Path) -> None:
    try:
        rule = parse_rule(action, text, str(file.path), base)
    except Problem as error:
        cause = "T" + str(error).removeprefix(f"{file.path}: t")
        if action != "allow" and (guard := rule_for_tool_in(text, f"{file.path}, for `{one_line(text, 80)}`")):
            (file.guards if action == "deny" else file.rules).append(guard)
            file.problems.append(f"{cause} Every call of {guard.text} asks instead.")
        else:
            file.ignored.append(cause)
        return
    if rule.kind == "tool" and not rule.tools:
        file.ignored.append(f"The {action} rule `{rule.text}` is about a tool that does not exist here.")
    elif action == "allow" and rule.spans_servers:
        file.ignored.append(f"The allow rule `{rule.text}` names no server. Write mcp__SERVER for each.")
    else:
        file.rules.append(rule)
