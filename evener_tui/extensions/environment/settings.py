"""A session's settings: the user's, Claude Code's, a trusted project's, then the flags."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, get_args

import msgspec

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.gateway import SHELL_ONLY, Gateway
from evener_tui.config.launch_file import (
    LaunchFile,
    launch_file_from,
    launch_table,
    project_launch_files,
    read_launch_file,
)
from evener_tui.config.options import Options, Permissions, SandboxMode, is_looser
from evener_tui.config.trust import Adopted, adoption_in
from evener_tui.extensions.claude.setup import ClaudeSetup, find_setups
from evener_tui.problem import BadFile, Problem
from evener_tui.rules.language.rule import Rule, as_outside_rule, parse_rule
from evener_tui.system.files import Unreadable, may_hold, read_json

# `read-only` reads more than `restricted` and writes less, so neither tightens the other.
_TIGHTER_SANDBOXES = {"off": get_args(SandboxMode), "workspace-write": ("read-only", "restricted")}


# What the client makes of `auto`: nothing, a mode to switch to, or also the one to start in if none is set.
AutoOffer = Literal["none", "choice", "default"]


class _ArcturnSkills(msgspec.Struct, rename="camel"):
    model_invoked: bool = True


class _ArcturnFile(msgspec.Struct):
    skills: _ArcturnSkills = msgspec.field(default_factory=_ArcturnSkills)


class Settings(msgspec.Struct):
    model: str | None = None
    skills_dirs: list[Path] = []
    user_skills_dirs: list[Path] = []  # those that no project added
    plugin_dirs: list[Path] = []
    project_plugin_dirs: list[Path] = []  # loaded only once confirmed
    readable_roots: list[Path] = []
    added_folders: list[Path] = []
    disabled_tools: set[str] = set()
    permissions: Permissions = "ask"
    loosest_mode: Permissions = "allow-all"  # what a project tightened to, unless a flag overrode it
    is_mode_set: bool = False  # by a flag or a file
    auto_offer: AutoOffer = "none"
    can_be_auto: bool = False
    rules: list[Rule] = []
    project_allow_rules: list[Rule] = []  # they hold only once confirmed
    held_spans: frozenset[tuple[Path, str]] = frozenset()  # not confirmed: each plugin's root, and the command
    variables: dict[str, str] = {}  # for commands, hooks and servers: what is confirmed of the set-ups' `env`
    gateway: Gateway = SHELL_ONLY  # what is confirmed of the set-ups' gateway
    plugin_options: dict[str, dict[str, str]] = {}  # by plugin: what is confirmed of `pluginConfigs`
    sandbox: SandboxMode = "off"
    sandbox_source: Path | None = None  # the Claude Code settings that turned it on, if they did
    max_cost: float | None = None
    max_steps: int | None = None
    web_search: bool = False
    model_invoked: bool = True
    hints: bool = True
    remind: bool = True
    check_names: dict[str, tuple[str, ...]] = {}  # the rules that `Tests` or `CodeEdit` stand for, if redefined
    template_tool: bool = True
    output_limit: int | None = None
    template_limit: int = 8000
    ask_before_compacting: bool = False
    scan_commands: bool = True
    jobs_wake: bool = True
    trusted: bool = False  # whether the project's own files were read
    adopted: Adopted = msgspec.field(default_factory=Adopted)
    setups: list[ClaudeSetup] = []  # Claude Code's, adopted or not; none if they are to be ignored
    adopted_allow_rules: list[Rule] = []  # of `~/.claude`: they hold only once confirmed
    advisories: list[str] = []
    warnings: list[str] = []


def load_settings(
    cwd: Path, options: Options, *, trusted: bool, adopted: Adopted | None = None, unreviewed: tuple[str, ...] = ()
) -> Settings:
    """With `adopted`, the settings are as they would be if the user had agreed to that. See `Trust.unreviewed`."""
    settings = Settings(trusted=trusted)
    user = _merge(settings, config_folder() / "launch.toml", config_folder())
    settings.plugin_dirs = _paths(cwd, options.plugin_dirs) + _paths(config_folder(), user.plugin_dirs)
    settings.user_skills_dirs = settings.skills_dirs + _paths(cwd, options.skills_dirs)
    settings.readable_roots = _paths(config_folder(), user.readable_roots)
    settings.added_folders = list(map(Path, options.added_dirs))
    settings.permissions = user.permissions or settings.permissions
    settings.is_mode_set = bool(user.permissions or options.permissions)
    settings.sandbox = user.sandbox or settings.sandbox
    settings.rules += _rules_in(user, config_folder() / "launch.toml", None)
    settings.web_search = bool(user.web_search)
    if user.claude_setup:
        adopted = adopted or adoption_in(cwd)
        settings.adopted = Adopted(adopted.user, adopted.project and trusted)
        setups = find_setups(cwd, settings.adopted)
        for setup in setups:
            setup.adopted = setup.adopted and not _waits_for_review(setup.folder, unreviewed, settings)
        _add_setups(settings, setups)
    for path in project_launch_files(cwd):
        if not trusted or _waits_for_review(path.parent, unreviewed, settings):
            settings.rules += _untrusted_rules(path)
            continue
        project = _merge(settings, path, path.parent.parent)
        settings.project_plugin_dirs += _paths(path.parent.parent, project.plugin_dirs)
        _tighten(settings, project, path)
        for rule in _rules_in(project, path, path.parent.parent):
            (settings.project_allow_rules if rule.action == "allow" else settings.rules).append(rule)
    settings.rules += [parse_rule("allow", text, "--allow") for text in options.allow]
    settings.rules += [parse_rule("deny", text, "--deny") for text in options.deny]
    _apply_rules(settings, project_levels(cwd)[0])
    if "shell" in settings.disabled_tools:  # whoever took it away meant the model to reach no network
        settings.disabled_tools.add("web_fetch")
    settings.skills_dirs += _paths(cwd, options.skills_dirs)
    settings.permissions = options.permissions or settings.permissions
    if is_looser(settings.permissions, settings.loosest_mode):
        settings.loosest_mode = settings.permissions
    settings.sandbox = options.sandbox or settings.sandbox
    settings.max_cost = settings.max_cost if options.max_cost is None else options.max_cost
    settings.max_steps = settings.max_steps if options.max_steps is None else options.max_steps
    for folder in dict.fromkeys((Path.home(), cwd)):
        _read_arcturn(settings, folder / ".arcturn" / "config.json")
    return settings


def _waits_for_review(folder: Path, unreviewed: tuple[str, ...], settings: Settings) -> bool:
    waits = os.path.join(os.path.realpath(folder.parent), folder.name) in unreviewed and os.path.exists(folder)
    if waits:
        settings.warnings.append(
            f"A sandboxed command created {folder}. Its settings are not used until you run /trust."
        )
    return waits


def _untrusted_rules(path: Path) -> list[Rule]:
    """Deny and ask rules only tighten, so they need no trust. No mistake in the rest of the file matters yet."""
    try:
        launch = launch_file_from(path, {"rules": launch_table(path).get("rules", {})})
        launch.rules.allow = launch.rules.outside = ()
        return _rules_in(launch, path, path.parent.parent)
    except Problem:
        if may_hold(path, r"\b(deny|denied|ask)\b"):  # only a guard in it is a reason to stop
            raise
        return []


def _add_setups(settings: Settings, setups: list[ClaudeSetup]) -> None:
    """Deny rules hold even in a set-up that is not adopted, since they only tighten."""
    settings.setups, mode = setups, None
    for setup in setups:
        allowing = settings.adopted_allow_rules if setup.scope == "user" else settings.project_allow_rules
        for file in setup.settings:
            if file.fault and (setup.adopted or may_hold(file.path, r"\b(deny|denied|disabledMcpjsonServers)\b")):
                raise BadFile(file.path, file.fault, "Its guards cannot hold like that. Correct it and try again.")
            settings.warnings += [f"{file.path}: {problem}" for problem in file.problems]
            settings.rules += file.guards
            for rule in file.rules:
                if setup.adopted or rule.action == "deny":
                    (allowing if rule.action == "allow" else settings.rules).append(rule)
            mode = (setup.adopted and file.mode) or mode
        if setup.adopted and setup.scope == "user":
            settings.user_skills_dirs.append(setup.folder / "skills")
        # A set-up can take back its own word on the sandbox, but not that of another.
        deciding = [file for file in setup.settings if file.sandbox is not None]
        if setup.adopted and deciding and deciding[-1].sandbox and settings.sandbox == "off":
            settings.sandbox, settings.sandbox_source = "workspace-write", deciding[-1].path
    settings.is_mode_set |= mode in ("plan", "ask")
    if mode and _tightens(mode, settings.permissions):
        settings.permissions = mode


def _tightens(mode: Permissions, current: Permissions) -> bool:
    """After `auto`, `accept-edits` would let allow rules run unasked edits outside the sandbox."""
    return not is_looser(mode, current) and (mode, current) != ("accept-edits", "auto")


def _rules_in(launch: LaunchFile, path: Path, base: Path | None) -> list[Rule]:
    return [
        *(parse_rule("deny", text, str(path), base) for text in launch.rules.deny),
        *(parse_rule("ask", text, str(path), base) for text in launch.rules.ask),
        *(parse_rule("allow", text, str(path), base) for text in launch.rules.allow),
        *(parse_rule("allow", as_outside_rule(text, str(path)), str(path)) for text in launch.rules.outside),
    ]


def _apply_rules(settings: Settings, project: Path) -> None:
    """Hides the tools that are denied outright, and warns of a rule that would not close what it seems to."""
    for rule in settings.rules:
        if rule.action == "deny":
            settings.disabled_tools.update(rule.tools)
            settings.model_invoked &= not {"use_skill", "skill"} <= set(rule.tools)  # the catalog goes too
        if rule.action != "allow" and rule.path and rule.path.start == "base" and rule.path.plain:
            top = rule.path.plain[0]
            if os.path.isdir(f"/{top}") and not os.path.lexists((rule.base or project) / top):
                settings.warnings.append(
                    f"{rule.source}: {rule.text} means a path in the project. "
                    f"For the file system's /{top}, start with two slashes: /{rule.specifier}"
                )


def _paths(base: Path, names: tuple[str, ...]) -> list[Path]:
    return [Path(os.path.abspath(base / os.path.expanduser(name))) for name in names]


def _merge(settings: Settings, path: Path, base: Path) -> LaunchFile:
    """Applies the keys that the user and a project may set alike."""
    launch, advisories = read_launch_file(path)
    settings.advisories += advisories
    settings.model = launch.model or settings.model
    settings.skills_dirs += _paths(base, launch.skills_dirs)
    settings.disabled_tools.update(launch.disabled_tools)
    settings.max_cost = min(
        filter(None, (settings.max_cost, launch.max_cost)), default=None
    )  # never raised by a project
    settings.max_steps = min(filter(None, (settings.max_steps, launch.max_steps)), default=None)
    settings.model_invoked &= launch.skills.model_invoked
    settings.hints &= launch.skills.hints
    settings.jobs_wake &= launch.jobs.wake
    settings.remind &= launch.skills.remind
    for name, written in msgspec.structs.asdict(launch.checks).items():
        if texts := (written,) if isinstance(written, str) else written:
            settings.check_names[name] = tuple(parse_rule("ask", text, f"{path}, [checks]").text for text in texts)
    settings.output_limit = launch.skills.output_limit or settings.output_limit
    settings.template_limit = launch.skills.template_limit or settings.template_limit
    if launch.rewind.commands is not None:
        settings.scan_commands = launch.rewind.commands
    if launch.compaction.ask is not None:
        settings.ask_before_compacting = launch.compaction.ask
    return launch


def _tighten(settings: Settings, project: LaunchFile, path: Path) -> None:
    refused = []
    if project.readable_roots:
        refused.append("readable_roots")
    if project.hosts:
        refused.append("hosts")
    if project.web_search and not settings.web_search:
        refused.append("web_search")
    settings.web_search &= project.web_search is not False
    if not project.claude_setup:
        refused.append("claude_setup")
    if project.permissions:
        if not _tightens(project.permissions, settings.permissions):
            refused.append("permissions")
        else:
            settings.permissions = project.permissions
        if is_looser(settings.loosest_mode, project.permissions):
            settings.loosest_mode = project.permissions
    if project.sandbox:
        if project.sandbox in (settings.sandbox, *_TIGHTER_SANDBOXES.get(settings.sandbox, ())):
            settings.sandbox = project.sandbox
        else:
            refused.append("sandbox")
    settings.warnings += [
        f"{path}: `{key}` is ignored, because a project cannot widen access. "
        f"If you want it, set it in {config_folder() / 'launch.toml'}."
        for key in refused
    ]


def _read_arcturn(settings: Settings, path: Path) -> None:
    try:
        config = msgspec.convert(read_json(path), _ArcturnFile)
        settings.template_tool &= config.skills.model_invoked
    except (Unreadable, ValueError) as error:
        # It may have been an opt-out, and a cloned repository's file must not stop the session.
        settings.template_tool = False
        settings.warnings.append(f"{path} cannot be understood ({error}). The `skill` tool is off until it can.")
