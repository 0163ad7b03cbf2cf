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

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.secrets import hide
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.environment.settings import Settings
from evener_tui.extensions.hooks.scripts import HookScript, scripts_named
from evener_tui.extensions.plugins.manifest import MANIFESTS, MARKETPLACE, Plugin
from evener_tui.problem import BadFile, Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.instructions import digest_of
from evener_tui.rules.language.rule import Rule, parse_rule
from evener_tui.rules.language.tool_names import CLAUDE_NAMES
from evener_tui.system.files import Unreadable, may_hold, read_json
from evener_tui.text import one_line

_CALL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest", "UserPromptSubmit")
# Each event, with the seconds that one of its hooks may take unless it says otherwise.
EVENTS = {
    **dict.fromkeys(_CALL_EVENTS, 600),
    **dict.fromkeys(("Stop", "SubagentStop", "SessionStart", "PreCompact", "Notification"), 600),
    "UserPromptSubmit": 30,
    "SessionEnd": 10,
}
HOOK_LIMIT = 200  # in one file

_EXAMPLE = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make test"}]}]}}'
_VARIABLES = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_TOOLS = (*CLAUDE_NAMES, *CLAUDE_NAMES.values(), "Task", "skill", "compact_context", "apply_patch")
_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$", max_length=100_000)]


class _Entry(Struct, rename={"condition": "if", "background": "async", "on_failure": "onFailure"}):
    command: _Text
    type: str = "command"
    args: tuple[_Text, ...] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, lt=1e9)] | None = None
    condition: str = ""
    background: bool = False
    on_failure: str = ""


class _Group(Struct):
    hooks: list[dict[str, Any]]
    matcher: Annotated[str, msgspec.Meta(max_length=2000)] | None = None


class HookSource(Struct, frozen=True):
    path: Path
    table: Any = None  # its hooks, if the file has been read already
    project: Path | None = None  # the level of the project that it belongs to, if it does
    plugin: Plugin | None = None
    stops_start: bool = False  # if a guard in it cannot be read. Not for a plugin, which the user cannot correct.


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
    scripts: tuple[HookScript, ...] = ()  # the files that it names, as they were when it was read
    name: str = ""  # for the user and the model
    is_reviewed: bool = True  # false for the user's own `hooks.json`, whose scripts may change freely
    blocks_on_failure: bool = False
    fault: str = ""  # why it cannot run. Only a PreToolUse hook is kept then, so that the calls it guards ask.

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

    def scripts_now(self, cwd: Path | None) -> tuple[HookScript, ...]:
        if self.fault:
            return ()
        in_project = cwd and not Path.home().is_relative_to(project_levels(cwd)[0])  # the home folder is none
        return scripts_named(self.line, self.project or (cwd if in_project else None), self.plugin_root)

    def moved_to(self, place: WorktreePlace, cwd: Path) -> Hook:
        """It runs in the worktree if that has the very scripts that were reviewed, and otherwise in the checkout."""
        moved = replace(self, project=self.project and place.in_worktree(self.project))
        scripts = moved.scripts_now(cwd)
        if not self.is_reviewed or [each[:2] for each in scripts] == [each[:2] for each in self.scripts]:
            return replace(moved, scripts=scripts)
        return replace(self, project=self.project or place.in_checkout(cwd))

    def matches(self, *names: str) -> bool:
        """With no `names`, the event has nothing to match."""
        if self.matcher in ("", "*") or not names:
            return True
        if re.fullmatch(r"[\w\s|,-]+", self.matcher):
            return not set(names).isdisjoint(re.split(r"\s*[|,]\s*", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


def own_source() -> HookSource:
    return HookSource(config_folder() / "hooks.json", stops_start=True)


def adopted_sources(settings: Settings, scope: str) -> list[HookSource]:
    """A project cannot switch the user's hooks off, since they may be guards."""
    setups = [setup for setup in settings.setups if setup.adopted and setup.scope in ("user", scope)]
    files = [(setup, file) for setup in setups for file in setup.settings]
    switches = [file.table["disableAllHooks"] for _, file in files if "disableAllHooks" in file.table]
    return [
        HookSource(file.path, _hooks_in(file.table), setup.base if scope == "project" else None, stops_start=True)
        for setup, file in files
        if setup.scope == scope and switches[-1:] != [True]
    ]


def _hooks_in(settings: dict[str, Any]) -> dict[str, Any]:
    """With the guards that stand beside `hooks`, so that they are found to be misplaced."""
    return {"hooks": settings.get("hooks") or {}} | {key: settings[key] for key in _GUARD_EVENTS if key in settings}


def project_sources(settings: Settings, cwd: Path) -> list[HookSource]:
    levels = project_levels(cwd) if settings.trusted else []
    ours = [HookSource(level / ".evener" / "hooks.json", project=level, stops_start=True) for level in levels]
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
    """One wrong hook takes no other down, and no guard is lost: see `HookSource.stops_start` and `Hook.fault`.

    Raises `Problem` to stop the start.
    """
    hooks = list(_HookReader(source, Findings(source.path, items=diagnostics)).hooks())
    return [_named(hook, hook.scripts_now(cwd)) for hook in hooks]


def _named(hook: Hook, scripts: tuple[HookScript, ...]) -> Hook:
    """A secret is hidden first, since one that is cut is no longer recognised."""
    name = scripts[0].path.name if scripts and len(hook.line) > 30 else one_line(hide(hook.line), 50)
    return replace(hook, scripts=scripts, name=name)


def _likely_guard_event(key: str, value: Any) -> str:
    """The event of the guards that an unknown key holds, if it does. `_PreToolUse` is switched off on purpose."""
    import difflib

    if not (value and key.strip()[:1].isalpha()):
        return ""
    by_lower = {event.lower(): event for event in EVENTS}
    for close in difflib.get_close_matches(re.sub("[^a-z]", "", key.lower()), by_lower, n=1, cutoff=0.8):
        return by_lower[close] if by_lower[close] in _GUARD_EVENTS else ""
    return ""


def _likely_tool(matcher: str) -> str:
    """For `bash` and `Bash(git *)`, which take no tool: Bash."""
    first = re.split(r"\W", matcher)[0].lower()
    return next((name for name in (*CLAUDE_NAMES.values(), *_TOOLS) if name.lower() == first), "")


class _HookReader:
    def __init__(self, source: HookSource, findings: Findings) -> None:
        self._source, self._findings = source, findings

    def hooks(self) -> Iterator[Hook]:
        try:
            table: Any = read_json(self._source.path) if self._source.table is None else self._source.table
        except Unreadable as error:
            self._findings.unreadable(error)
            path = self._source.path  # a broken link is missing, but may have led to any guard
            guards = (event for event in _GUARD_EVENTS if not path.exists() or may_hold(path, event))
            yield from self._lost_guard(next(guards, ""))
            return
        events = table.get("hooks", table) if isinstance(table, dict) else table
        if not isinstance(events, dict):
            yield from self._invalid(_guard_in(repr(events)), "`hooks` is not an object, so none of them runs.")
            return
        for event in _GUARD_EVENTS:
            if events is not table and table.get(event):
                yield from self._invalid(event, f"`{event}` is beside `hooks`, so its hooks do not run.", "Move it in.")
        hooks = [hook for event, groups in events.items() for hook in self._event(event, groups)]
        if len(hooks) > HOOK_LIMIT:
            message = f"It has over {HOOK_LIMIT} hooks, so none of them runs."
            hooks = self._invalid(_guard_in(repr(events)), message, "Remove some.")
        yield from hooks

    def _event(self, event: str, groups: Any) -> Iterator[Hook]:
        unknown = f"Hooks for the event `{one_line(event, 60)}` do not run."
        if event in EVENTS:
            for group in groups if isinstance(groups, list) else [groups]:
                yield from self._group(event, group) if group is not None else ()
        elif not isinstance(groups, list | dict):  # such as a `description`
            return
        elif likely := _likely_guard_event(event, groups):
            yield from self._invalid(likely, unknown, f"Did you mean `{likely}`?")
        elif event[:1].isalpha() and isinstance(groups, dict) and groups.get("PreToolUse"):
            yield from self._invalid("PreToolUse", unknown, "Did you mean `hooks`?")
        else:
            self._findings.add("not_acted_on", unknown, f"The events are {', '.join(EVENTS)}.")

    def _group(self, event: str, raw_group: Any) -> Iterator[Hook]:
        guard = event if event in _GUARD_EVENTS else ""
        try:
            group = msgspec.convert(raw_group, _Group)
        except ValueError as error:
            yield from self._invalid(guard, f"A group of {event} hooks does not run: {error}.")
            return
        for key in sorted(raw_group.keys() - set(_Group.__struct_fields__)):
            self._not_acted_on(f"`{one_line(key, 60)}` of a group of {event} hooks is not acted on.")
        matcher = (group.matcher or "").strip()
        for raw in group.hooks:
            try:
                hooks = self._entry(event, matcher, raw)
            except (ValueError, re.error, OverflowError, RecursionError) as error:
                cause = f"its matcher is no regular expression ({error})" if isinstance(error, re.error) else error
                hooks = self._invalid(guard, f"A {event} hook does not run: {cause}.", "Correct it.")
            yield from hooks

    def _entry(self, event: str, matcher: str, raw: dict[str, Any]) -> list[Hook]:
        re.compile("" if matcher == "*" else matcher)
        if (kind := one_line(str(raw.get("type", "command")).lower(), 40)) != "command":
            self._not_acted_on(f"A {event} hook of the type `{kind}` does not run.", "Only the type `command` does.")
            if event != "PreToolUse" or raw.get("async"):
                return []
            entry = _Entry(f"of the type {kind}", condition=str(raw.get("if") or ""))
            return [replace(self._hook(event, matcher, entry), fault="Only hooks of the type `command` run.")]
        entry = msgspec.convert({key: value for key, value in raw.items() if value is not None}, _Entry, strict=False)
        for key in sorted(raw.keys() - set(_Entry.__struct_encode_fields__)):
            self._not_acted_on(f"`{one_line(key, 60)}` of a {event} hook is not acted on.")
        if entry.on_failure not in ("", "block"):
            self._not_acted_on(f"`onFailure` of a {event} hook is not acted on.", "Only `block` is.")
        is_set = (*_VARIABLES, "CLAUDE_ENV_FILE") if event == "SessionStart" else _VARIABLES
        for name in sorted(set(re.findall(r"\$\{?(CLAUDE_\w+)", entry.command)) - set(is_set)):
            fix = "A call's details come as JSON on its standard input."
            self._not_acted_on(f"A {event} hook reads ${name}, which is not set.", fix)
        hook = self._hook(event, matcher, entry)
        if event in _CALL_EVENTS and not (hook.matches(*_TOOLS) or re.search("mcp|__", matcher)):
            message = f"The matcher `{one_line(matcher, 60)}` of a {event} hook takes no built-in tool."
            if event == "PreToolUse" and (tool := _likely_tool(matcher)):
                return self._invalid(event, message, f"Did you mean `{tool}`? `if` narrows it to some calls.", tool)
            self._not_acted_on(message, "Name tools, as in Edit|Write. `if` narrows it to some calls.")
        return [hook]

    def _hook(self, event: str, matcher: str, entry: _Entry) -> Hook:
        source, condition = self._source, None
        try:
            condition = (
                parse_rule("ask", entry.condition, str(source.path), is_condition=True) if entry.condition else None
            )
        except Problem:
            message = f"The `if` of a {event} hook cannot be understood, so it runs for all that its matcher takes."
            self._not_acted_on(message, "Write a rule, such as Bash(git push *).")
        return Hook(
            event,
            matcher,
            entry.command,
            entry.args,
            entry.timeout or EVENTS[event],
            condition,
            entry.background,
            source.path,
            source.project,
            plugin_name=source.plugin.name if source.plugin else "",
            plugin_root=source.plugin.root if source.plugin else None,
            blocks_on_failure=entry.on_failure.lower() == "block",
        )

    def _not_acted_on(self, message: str, fix: str = "") -> None:
        self._findings.add("not_acted_on", message, fix)

    def _invalid(self, guard: str, message: str, fix: str = f"Write {_EXAMPLE}.", matcher: str = "") -> list[Hook]:
        self._findings.add("invalid_hook", message, fix)
        return self._lost_guard(guard, matcher)

    def _lost_guard(self, event: str, matcher: str = "") -> list[Hook]:
        """What stands in for the hooks of the latest finding. `event` is empty if they are no guards."""
        finding = self._findings.items[-1]
        if event and self._source.stops_start:
            fault = Unreadable("holds a guard that cannot be used", finding.line)
            raise BadFile(self._source.path, fault, f"{finding.message} {finding.fix}")
        if event != "PreToolUse":
            return []
        plugin = self._source.plugin
        entry = _Entry(f"of the plugin {plugin.name}" if plugin else f"in {self._source.path.name}")
        return [replace(self._hook(event, matcher, entry), fault=finding.message)]


def _guard_in(text: str) -> str:
    return next((event for event in _GUARD_EVENTS if event.lower() in text.lower()), "")
