"""Finding a Claude Code set-up, and reading its settings. Nothing in one can stop a session from starting."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from evener_tui.config.files import Unreadable, read_bytes, read_json
from evener_tui.config.folders import project_levels
from evener_tui.config.options import Action, Permissions
from evener_tui.config.rules.rule import Rule, parse_rule, rule_for_tool_in
from evener_tui.problem import Problem
from evener_tui.text import one_line

CLAUDE_FOLDER = ".claude"
SETTINGS_FILES = ("settings.json", "settings.local.json")
CLAUDE_MODES: dict[Permissions, str] = {
    "plan": "plan",
    "ask": "default",
    "accept-edits": "acceptEdits",
    "allow-all": "bypassPermissions",
}

_OUR_MODES: dict[str, Permissions] = {theirs: ours for ours, theirs in CLAUDE_MODES.items()}
_OUR_MODES |= {"manual": "ask", "dontAsk": "ask"}
_READ_ELSEWHERE = ("$schema", "permissions", "hooks", "disableAllHooks", "enabledPlugins", "extraKnownMarketplaces")
_INSTEAD = {
    "model": "Choose one with /model.",
    "env": "Export the variables before you start evener-tui.",
    "sandbox": "Use --sandbox.",
    "permissions.defaultMode": f"Its value must be one of {', '.join(_OUR_MODES)}.",
    "permissions.additionalDirectories": "Add them to `readable_roots` in your launch.toml.",
}
_STRING = r'"(?:[^"\\\n]|\\.)*"'


class Adopted(NamedTuple):
    """Whose set-up is loaded."""

    user: bool = False
    project: bool = False


class SettingsFile(Struct):
    path: Path
    table: dict[str, Any] = {}
    rules: list[Rule] = []
    mode: Permissions | None = None
    guards: list[Rule] = []  # they ask, in place of deny rules that cannot be understood
    problems: list[str] = []  # each is a warning
    ignored: list[str] = []  # all else that is not acted on


class Setup(Struct):
    """The `.claude` folder of the home folder or of one level of a project, and the files beside it."""

    scope: Literal["user", "project"]
    base: Path
    adopted: bool
    settings: list[SettingsFile] = []  # the later outranks the earlier

    @property
    def folder(self) -> Path:
        return self.base / CLAUDE_FOLDER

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


def find_setups(cwd: Path, adopted: Adopted) -> list[Setup]:
    """The user's, then the project's from its root down. One may be empty."""
    home = Path.home()
    setups = [Setup("user", home, adopted.user)]
    levels = (level for level in project_levels(cwd) if os.path.realpath(level) != os.path.realpath(home))
    setups += [Setup("project", level, adopted.project) for level in levels]
    for setup in setups:
        paths = (setup.folder / name for name in SETTINGS_FILES)
        base = setup.folder if setup.scope == "user" else setup.base
        setup.settings = [read_settings(path, base) for path in paths if os.path.lexists(path)]
    return setups


def read_settings(path: Path, base: Path) -> SettingsFile:
    """`base` is where a rule's path starts if it starts with one slash."""
    file = SettingsFile(path)
    try:
        file.table = read_json(path)
    except Unreadable as error:
        meanwhile = "Until then its hooks do not run, and only the deny rules that can be made out in it hold."
        file.problems.append(f"The file {error}. {meanwhile}")
        file.table = {"permissions": {"deny": _salvaged_denials(path)}}
    permissions = file.table.get("permissions") or {}
    if not isinstance(permissions, dict):
        file.problems.append("`permissions` is not an object, so it holds no rules.")
        permissions = {}
    for action in get_args(Action):
        written = permissions.get(action) or []
        for text in written if isinstance(written, list) else [written]:
            _add_rule(file, action, str(text), base)
    mode = permissions.get("defaultMode")
    file.mode = _OUR_MODES.get(str(mode))
    unknown = [key for key in file.table if key not in _READ_ELSEWHERE]
    known = (*get_args(Action), *["defaultMode"] * bool(file.mode))
    unknown += [f"permissions.{key}" for key in permissions if key not in known]
    file.ignored += [f"`{one_line(key, 80)}` is not acted on. {_INSTEAD.get(key, '')}".strip() for key in unknown]
    if file.table.get("disableAllHooks") is True:
        whose = "your" if base.name == CLAUDE_FOLDER else "this project's"
        file.ignored.append(f"`disableAllHooks` turns off the hooks in {whose} settings files, and no others.")
    return file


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
    else:
        file.rules.append(rule)


def _salvaged_denials(path: Path) -> list[str]:
    """A trailing comma somewhere else must not open what the user closed."""
    with suppress(OSError, Unreadable, ValueError):
        text = read_bytes(path).decode(errors="replace").replace("\0", "")
        lists = re.findall(rf'"deny"\s*:\s*\[((?:{_STRING}|[^\]"])*+)', text)
        return [json.loads(each) for found in lists for each in re.findall(_STRING, found)]
    return []
