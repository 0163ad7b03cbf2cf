"""Hooks as files define them, in Claude Code's format."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.files import Unreadable, read_json
from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.keys import KeyMask
from evener_tui.config.rules.rule import Rule, parse_rule
from evener_tui.config.settings import Settings
from evener_tui.config.tool_names import CLAUDE_NAMES
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.hook_scripts import Script, scripts_named
from evener_tui.extensions.manifest import MANIFESTS, MARKETPLACE, Plugin
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.instructions import digest_of
from evener_tui.text import one_line

# Each event, with the seconds that one of its hooks may take unless it says otherwise.
EVENTS = {
    **dict.fromkeys(("PreToolUse", "PostToolUse", "Stop", "SubagentStop", "SessionStart", "PreCompact"), 600),
    "Notification": 600,
    "UserPromptSubmit": 30,
    "SessionEnd": 10,
}
HOOK_LIMIT = 200  # in one file

_EXAMPLE = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make test"}]}]}}'
_VARIABLES = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_TOOLS = (*CLAUDE_NAMES, *CLAUDE_NAMES.values(), "Task", "skill", "compact_context")
_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$", max_length=100_000)]


class _Entry(Struct, rename={"condition": "if", "background": "async"}):
    command: _Text
    type: str = "command"
    args: tuple[_Text, ...] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, lt=1e9)] | None = None
    condition: str = ""
    background: bool = False


class _Group(Struct):
    hooks: list[dict[str, Any]]
    matcher: Annotated[str, msgspec.Meta(max_length=2000)] | None = None


class HookSource(Struct, frozen=True):
    path: Path
    table: Any = None  # its hooks, if the file has been read already
    project: Path | None = None  # the level of the project that it belongs to, if it does
    plugin: Plugin | None = None


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    command: str
    args: tuple[str, ...] | None  # with them, `command` is a program, and no shell is used
    timeout: float
    condition: Rule | None  # it sees only the calls that this rule is about
    background: bool
    source: Path
    project: Path | None  # as in `HookSource`
    plugin_name: str = ""
    plugin_root: Path | None = None
    scripts: tuple[Script, ...] = ()  # the files that it names, as they were when it was read
    name: str = ""  # for the user and the model
    is_reviewed: bool = True  # false for the user's own `hooks.json`, whose scripts may change freely

    @property
    def line(self) -> str:
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def occasion(self) -> str:
        narrowed = ", if ".join(filter(None, [self.matcher, self.condition.text if self.condition else ""]))
        return f"{self.event} ({narrowed})" if narrowed else self.event

    @property
    def id(self) -> str:
        return digest_of(ascii((self.occasion, self.line, self.plugin_name, str(self.project))))[:12]

    @property
    def files(self) -> list[Path]:
        return [self.source, *(each.path for each in self.scripts)]

    def scripts_now(self, cwd: Path | None) -> tuple[Script, ...]:
        in_project = cwd and not Path.home().is_relative_to(project_levels(cwd)[0])  # the home folder is none
        return scripts_named(self.line, self.project or (cwd if in_project else None), self.plugin_root)

    def matches(self, *names: str) -> bool:
        """With no `names`, the event has nothing to match."""
        if self.matcher in ("", "*") or not names:
            return True
        if re.fullmatch(r"[\w\s|,-]+", self.matcher):
            return not set(names).isdisjoint(re.split(r"\s*[|,]\s*", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


def own_source() -> HookSource:
    return HookSource(config_folder() / "hooks.json")


def adopted_sources(settings: Settings, scope: str) -> list[HookSource]:
    """A project cannot switch the user's hooks off, since they may be guards."""
    setups = [setup for setup in settings.setups if setup.adopted and setup.scope in ("user", scope)]
    files = [(setup, file) for setup in setups for file in setup.settings]
    switches = [file.table["disableAllHooks"] for _, file in files if "disableAllHooks" in file.table]
    return [
        HookSource(file.path, file.table.get("hooks") or {}, setup.base if scope == "project" else None)
        for setup, file in files
        if setup.scope == scope and switches[-1:] != [True]
    ]


def project_sources(settings: Settings, cwd: Path) -> list[HookSource]:
    levels = project_levels(cwd) if settings.trusted else []
    ours = [HookSource(level / ".evener" / "hooks.json", project=level) for level in levels]
    return ours + adopted_sources(settings, "project")


def plugin_sources(plugin: Plugin) -> list[HookSource]:
    """Its usual file, and what its manifest holds or names."""
    sources: dict[Path, Any] = {plugin.root / "hooks" / "hooks.json": None}
    named = plugin.manifest.get("hooks") or []
    manifests = (plugin.root / name for name in MANIFESTS)
    manifest = next(filter(os.path.lexists, manifests), plugin.root / MARKETPLACE)
    for each in named if isinstance(named, list) else [named]:
        path = Path(os.path.normpath(plugin.root / each)) if isinstance(each, str) and "\0" not in each else None
        sources |= {path: None} if path and path.is_relative_to(plugin.root) else {manifest: each}
    return [HookSource(path, table, plugin=plugin) for path, table in sources.items()]


def read_hooks(source: HookSource, cwd: Path | None, diagnostics: list[Diagnostic]) -> list[Hook]:
    """One wrong hook takes no other down."""
    findings = Findings(source.path, items=diagnostics)
    try:
        table = read_json(source.path) if source.table is None else msgspec.convert(source.table, dict[str, Any])
        events = msgspec.convert(table.get("hooks", table), dict[str, Any])
    except Unreadable as error:
        findings.unreadable(error)
        return []
    except ValueError:
        findings.add("invalid_hook", "`hooks` is not an object, so none of them runs.", f"Write {_EXAMPLE}.")
        return []
    hooks = [hook for event, groups in events.items() for hook in _event_hooks(source, event, groups, findings)]
    if len(hooks) > HOOK_LIMIT:
        findings.add("invalid_hook", f"It has over {HOOK_LIMIT} hooks, so none of them runs.", "Remove some.")
        return []
    hide = KeyMask()
    return [_named(hook, hook.scripts_now(cwd), hide) for hook in hooks]


def _named(hook: Hook, scripts: tuple[Script, ...], hide: KeyMask) -> Hook:
    """A key is hidden first, since one that is cut is no longer recognised."""
    name = scripts[0].path.name if scripts and len(hook.line) > 30 else one_line(hide(hook.line), 50)
    return replace(hook, scripts=scripts, name=name)


def _event_hooks(source: HookSource, event: str, groups: Any, findings: Findings) -> Iterator[Hook]:
    if event not in EVENTS:
        if isinstance(groups, list | dict):
            message = f"Hooks for the event `{one_line(event, 60)}` do not run."
            findings.add("not_acted_on", message, f"The events are {', '.join(EVENTS)}.")
        return
    for raw_group in groups if isinstance(groups, list) else [groups]:
        entries: list[tuple[str, dict[str, Any]]] = []
        try:
            group = msgspec.convert(raw_group, _Group)
            entries = [((group.matcher or "").strip(), raw) for raw in group.hooks]
            for key in sorted(raw_group.keys() - set(_Group.__struct_fields__)):
                findings.add("not_acted_on", f"`{one_line(key, 60)}` of a group of {event} hooks is not acted on.", "")
        except ValueError as error:
            findings.add("invalid_hook", f"A group of {event} hooks does not run: {error}.", f"Write {_EXAMPLE}.")
        for matcher, raw in entries:
            if (kind := str(raw.get("type", "command")).strip().lower()) != "command":
                message = f"A {event} hook of the type `{one_line(kind, 40)}` does not run."
                findings.add("not_acted_on", message, "Only the type `command` does.")
                continue
            try:
                yield _hook(source, event, matcher, raw, findings)
            except (ValueError, re.error, OverflowError, RecursionError) as error:
                cause = f"its matcher is no regular expression ({error})" if isinstance(error, re.error) else error
                findings.add("invalid_hook", f"A {event} hook does not run: {cause}.", "Correct it.")


def _hook(source: HookSource, event: str, matcher: str, raw: dict[str, Any], findings: Findings) -> Hook:
    entry = msgspec.convert({key: value for key, value in raw.items() if value is not None}, _Entry, strict=False)
    re.compile("" if matcher == "*" else matcher)
    condition = None
    try:
        condition = parse_rule("ask", entry.condition, str(source.path)) if entry.condition else None
    except Problem:
        message = f"The `if` of a {event} hook cannot be understood, so it runs for all that its matcher takes."
        findings.add("not_acted_on", message, "Write a rule, such as Bash(git push *).")
    for key in sorted(raw.keys() - set(_Entry.__struct_encode_fields__)):
        findings.add("not_acted_on", f"`{one_line(key, 60)}` of a {event} hook is not acted on.", "")
    for name in sorted(set(re.findall(r"\$\{?(CLAUDE_\w+)", entry.command)) - set(_VARIABLES)):
        fix = "A call's details come as JSON on its standard input."
        findings.add("not_acted_on", f"A {event} hook reads ${name}, which is not set.", fix)
    plugin = source.plugin
    timeout = entry.timeout or EVENTS[event]
    hook = Hook(
        event, matcher, entry.command, entry.args, timeout, condition, entry.background, source.path, source.project
    )
    if event.endswith("ToolUse") and not (hook.matches(*_TOOLS) or re.search("mcp|__", matcher)):
        message = f"The matcher `{one_line(matcher, 60)}` of a {event} hook takes no built-in tool."
        findings.add("not_acted_on", message, "Name tools, as in Edit|Write. `if` narrows it to some calls.")
    return replace(hook, plugin_name=plugin.name, plugin_root=plugin.root) if plugin else hook
