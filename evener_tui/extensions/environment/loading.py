"""What a session finds around it: settings, trust, standing instructions and the catalog."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from evener_tui.config.folders import project_levels
from evener_tui.config.launch_file import project_launch_files
from evener_tui.config.options import Options
from evener_tui.config.trust import Adopted, trust_of
from evener_tui.config.worktrees import checkout_of, worktree_at
from evener_tui.extensions.carried import all_carried
from evener_tui.extensions.catalog import Catalog, discover
from evener_tui.extensions.environment.links import LinkGuard
from evener_tui.extensions.environment.review import Reviewed, apply_review, from_home
from evener_tui.extensions.environment.settings import Settings, load_settings
from evener_tui.extensions.environment.standing import STANDING_FILE, ScopedRule, Standing, StandingFile
from evener_tui.extensions.hooks.files import (
    Hook,
    adopted_sources,
    own_source,
    plugin_sources,
    project_sources,
    read_hooks,
)
from evener_tui.extensions.mcp.discovery import FoundServers, find_servers
from evener_tui.extensions.plugins.installed import enabled_plugin_folders
from evener_tui.extensions.plugins.manifest import PluginFolder
from evener_tui.extensions.skills.advertisement import advertised
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.events import Notice
from evener_tui.text import listed, printable

_FOLD_FROM = 3


class Environment(Struct, dict=True):
    cwd: Path
    settings: Settings
    catalog: Catalog
    instructions: list[StandingFile] = []
    notices: list[Notice] = []
    reviewed: Reviewed = field(default_factory=Reviewed)
    servers: FoundServers = field(default_factory=FoundServers)
    scoped_rules: list[ScopedRule] = []

    @cached_property
    def hooks(self) -> dict[Hook, bool]:
        """Each, with whether it is confirmed."""
        hooks = dict.fromkeys(self.reviewed.waiting(Hook), False) | dict.fromkeys(self.reviewed.confirmed(Hook), True)
        if place := worktree_at(self.cwd):
            return {hook.moved_to(place, self.cwd): is_confirmed for hook, is_confirmed in hooks.items()}
        return hooks

    @property
    def checkout(self) -> Path:
        """Where the project's part of all this was found: `cwd`, unless that is in a task's worktree."""
        return checkout_of(self.cwd)

    @property
    def guard_files(self) -> frozenset[Path]:
        """Those that define a hook, or are run by one."""
        return frozenset(path for hook in self.hooks for path in hook.files)

    def links(self) -> LinkGuard:
        return LinkGuard(self.cwd, self.settings, self.reviewed.has_confirmed)

    def standing(self) -> Standing:
        return Standing(self.checkout, self.settings, self.links())

    @property
    def trusted(self) -> bool:
        return self.settings.trusted

    @property
    def adopted(self) -> Adopted:
        return self.settings.adopted


def project_folder(name: str) -> Path:
    cwd = Path(os.path.abspath(os.path.expanduser(name)))
    if printable(str(cwd)) != str(cwd):
        raise Problem(f"{printable(str(cwd))} is not a directory with a plain name. Choose another.")
    if not os.path.isdir(cwd):
        raise Problem(f"{cwd} is not a directory. Create it, or choose another.")
    return cwd


def load_environment(cwd: Path, options: Options, adopted: Adopted | None = None) -> Environment:
    """Reads many files: call it in a thread. See `load_settings` for `adopted`."""
    working_folder, cwd = cwd, checkout_of(cwd)
    trust = trust_of(cwd)
    trusted = options.trust or trust is not None
    settings = load_settings(
        cwd, options, trusted=trusted, adopted=adopted, unreviewed=trust.unreviewed if trust else ()
    )
    store_problems: list[Diagnostic] = []
    installed = enabled_plugin_folders(store_problems)
    users_own = list(settings.plugin_dirs)
    reviewed = apply_review(cwd, settings, trust, installed)
    folders = [*(PluginFolder(each, of_project=each not in users_own) for each in settings.plugin_dirs), *installed]
    catalog = discover(
        cwd,
        settings.skills_dirs,
        folders,
        disabled_plugins=options.disabled_plugins,
        trusted=trusted,
        setups=settings.setups,
        carried=all_carried(options.carried),
        read=LinkGuard(cwd, settings, reviewed.has_confirmed).read,
    )
    catalog.skill_diagnostics += store_problems
    plugins = [plugin for plugin in catalog.plugins if plugin.name not in options.disabled_plugins]
    reviewed.keep_only(plugins)

    environment = Environment(working_folder, settings, catalog, reviewed=reviewed)
    environment.servers = find_servers(cwd, plugins, reviewed, settings)
    _read_instructions(environment)
    notices = environment.notices
    notices += [Notice("settings", message) for message in settings.warnings]
    notices += [Notice("settings", message, "advisory", "unknown_key") for message in settings.advisories]
    if not trusted and (withheld := _withheld(environment)):
        message = f"This project is not trusted, so the model is not given {withheld}. /trust or --trust changes that."
        notices.append(Notice("untrusted_project", message))
    notices += _setups_found(settings)
    notices += reviewed.notices()
    notices += _hooks_left_behind(environment)
    notices += environment.servers.notices
    notices += diagnostic_notices("hook_diagnostic", hook_findings(environment))
    notices += diagnostic_notices("skill_diagnostic", catalog.skill_diagnostics)
    notices += diagnostic_notices("command_diagnostic", catalog.command_diagnostics)
    return environment


def diagnostic_notices(code: str, diagnostics: Iterable[Diagnostic]) -> list[Notice]:
    """A row for each diagnostic, but one row for many of a kind."""
    kinds: dict[tuple[str, bool], list[Diagnostic]] = defaultdict(list)
    for diagnostic in diagnostics:
        kinds[diagnostic.category, diagnostic.advisory].append(diagnostic)
    notices = []
    for (category, advisory), alike in kinds.items():
        details = tuple(map(str, alike))
        rows = [(detail, details[:0]) for detail in details]
        if len(alike) >= _FOLD_FROM:
            rows = [
                (
                    f"{details[0]} ({len(alike) - 1} more of this kind: `evener-tui check` lists them.)",
                    details,
                )
            ]
        notices += [Notice(code, text, "advisory" if advisory else "warning", category, more) for text, more in rows]
    return notices


def _read_instructions(environment: Environment) -> None:
    standing = environment.standing().gather(environment.catalog.carried)
    environment.instructions, environment.scoped_rules = standing.files, standing.scoped
    environment.notices += standing.notices()


def hook_findings(environment: Environment) -> list[Diagnostic]:
    """What is wrong with the hooks of all that is loaded, and what of them is not acted on."""
    settings, found = environment.settings, list[Diagnostic]()
    sources = [own_source(), *adopted_sources(settings, "user"), *project_sources(settings, environment.checkout)]
    for source in (*sources, *(each for plugin in environment.catalog.plugins for each in plugin_sources(plugin))):
        read_hooks(source, None, found)
    return found


def _hooks_left_behind(environment: Environment) -> Iterator[Notice]:
    place = worktree_at(environment.cwd)
    hooks = [hook.moved_to(place, environment.cwd) for hook in environment.reviewed.confirmed(Hook)] if place else []
    if names := [hook.name for hook in hooks if hook.project and not worktree_at(hook.project)]:
        message = f"Hooks run in the checkout, since their scripts are missing or differ here: {listed(names)}."
        yield Notice("hooks_in_checkout", f"{message} Commit those, or name them in .worktreeinclude.")


def _setups_found(settings: Settings) -> Iterator[Notice]:
    places = [
        f"{from_home(each.folder) if each.scope == 'user' else 'this project'} ({', '.join(contents)})"
        for each in settings.setups
        if not each.adopted and (contents := each.contents())
    ]
    if places:
        message = f"There is a Claude Code set-up in {' and '.join(places)}. /import or `evener-tui import` loads it."
        yield Notice("claude_setup_found", message)


def _withheld(environment: Environment) -> str:
    cwd = environment.checkout
    described = advertised(environment.catalog.skills.values()) if environment.settings.model_invoked else []
    skills = sum(skill.root.scope == "project" for skill in described)
    parts = {
        "its skills' descriptions": skills,
        "its AGENTS.md": any(os.path.lexists(level / STANDING_FILE) for level in project_levels(cwd)),
        "its .evener/launch.toml": project_launch_files(cwd),
        "its hooks": any(os.path.lexists(level / ".evener" / "hooks.json") for level in project_levels(cwd)),
        "its roles": any(os.path.lexists(level / ".evener" / "agents") for level in project_levels(cwd)),
    }
    return " or ".join(part for part, exists in parts.items() if exists)
