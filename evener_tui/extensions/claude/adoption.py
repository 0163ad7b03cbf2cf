"""Adopting a Claude Code set-up: what it would load and run, what is not honoured, and the user's one yes."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evener_tui.config.folders import config_folder, project_levels
from evener_tui.config.keys import hide_keys
from evener_tui.config.options import Options
from evener_tui.config.trust import Adopted, Trust, adoption_in, change_users_trust, confirm_users, set_trust, trust_of
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.claude.setup import ClaudeSetup, claude_state_file, users_claude_folder
from evener_tui.extensions.environment.loading import Environment, hook_findings, load_environment
from evener_tui.extensions.environment.review import project_review, users_review
from evener_tui.extensions.environment.settings import load_settings
from evener_tui.extensions.lint.adopted import not_honoured
from evener_tui.extensions.mcp.entries import PROJECT_FILE
from evener_tui.extensions.plugins.installed import installations
from evener_tui.problem import Problem
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.review import BULLET, KINDS, ImportReport, Review, review_lines
from evener_tui.system.files import Unreadable, read_json
from evener_tui.text import counted, listed, one_line

_NAMES_LISTED = 12


class Proposal:
    """It reads files and runs nothing: make it in a thread."""

    def __init__(self, cwd: Path, options: Options) -> None:
        self._cwd = cwd = checkout_of(cwd)
        setups = load_settings(cwd, options, trusted=False).setups
        if not setups:
            raise Problem(f"Claude Code set-ups are ignored: `claude_setup` is false in {config_folder()}/launch.toml.")
        found = {each.scope for each in setups if each.contents()}
        if os.path.isfile(claude_state_file()):
            found.add("user")
        if any(os.path.isfile(level / PROJECT_FILE) for level in project_levels(cwd)):
            found.add("project")
        self.adopting = Adopted("user" in found, "project" in found)
        self._users = users_review(cwd, options, self.adopting) if self.adopting.user else Review()
        self._projects = project_review(cwd, self.adopting) if self.adopting.project else Review()
        self._environment = load_environment(
            cwd, replace(options, trust=True) if self.adopting.project else options, self.adopting
        )

    def report(self) -> ImportReport:
        environment, items = self._environment, (*self._users.items, *self._projects.items)
        now = adoption_in(self._cwd)
        is_adopted = all(has or not wanted for has, wanted in zip(now, self.adopting, strict=True))
        loading = list(_loaded(environment))
        if kinds := Counter(each.kind for each in items):
            can_run = listed([counted(count, KINDS[kind].noun) for kind, count in kinds.items()], len(kinds))
            loading.append(f"To confirm, as listed below: {can_run}")
        if self.adopting.project and trust_of(self._cwd) is None:
            loading.append(f"This project becomes trusted: {project_levels(self._cwd)[0]}")
        lines = [
            *_section("These load, from where they are:", loading),
            *review_lines(items, mark_new=any(now)),
            *_section("These plugins are enabled there. To install them here:", _plugins(environment)),
            *_section("These are not acted on:", _not_acted_on(environment)),
        ]
        return ImportReport(
            tuple(map(hide_keys, map(self._shortened, lines))),
            digest_of(ascii((self.adopting, self._users.digest, self._projects.digest))),
            found=any(self.adopting),
            adopted=any(now),
            waiting=not (is_adopted and all(each.confirmed for each in items)),
        )

    def accept(self, digest: str) -> None:
        """Adopts, trusts the project if it has a set-up, and confirms what the report with this digest listed."""
        if digest != self.report().digest:
            raise Problem("The set-up changed after it was listed, so nothing was adopted. Review it again.")
        if self.adopting.user:
            confirm_users({each.digest for each in self._users.items})
            change_users_trust(adopted=True)
        if self.adopting.project:
            confirmed = tuple(sorted(each.digest for each in self._projects.items))
            set_trust(self._cwd, replace(trust_of(self._cwd) or Trust(), confirmed=confirmed, adopted=True))

    def _shortened(self, line: str) -> str:
        return line.replace(f" {project_levels(self._cwd)[0]}/", " ").replace(f" {Path.home()}/", " ~/")


def undo(cwd: Path) -> None:
    """Both the user's set-up and this project's. The project stays trusted."""
    if adoption_in(cwd).user:
        change_users_trust(adopted=False)
    if (trust := trust_of(cwd)) and trust.adopted:
        set_trust(cwd, replace(trust, adopted=False))


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    indented = [f"{BULLET}{line}" for line in dict.fromkeys(lines)]
    return [heading, *indented] if indented else []


def _adopted(environment: Environment) -> list[ClaudeSetup]:
    return [each for each in environment.settings.setups if each.adopted]


def _loaded(environment: Environment) -> Iterator[str]:
    catalog, settings = environment.catalog, environment.settings
    files = [file for setup in _adopted(environment) for file in setup.settings]
    commands = (each.info.name for each in catalog.commands.values() if each.plugin and each.plugin.adopted)
    groups: dict[str, Sequence[str]] = {
        "Instructions": [each.instruction.source for each in environment.instructions],
        "Instructions for some paths": [str(each.path) for each in environment.scoped_rules],
        "Skills": [name for name, skill in catalog.skills.items() if skill.root.adopted and not skill.problem],
        "Commands": [f"/{name.partition(':')[2]}" for name in commands],
        "Roles": [name for name, role in catalog.roles.items() if role.adopted and not role.problem],
        "Deny rules, which hold already": [r.text for file in files for r in file.rules if r.action == "deny"],
        "Ask rules": [rule.text for file in files for rule in file.rules if rule.action == "ask"],
        "Mode": [settings.permissions for file in files if file.mode == settings.permissions][:1],
        "Sandbox": [settings.sandbox] if settings.sandbox_source else [],
    }
    yield from (f"{label}: {listed(names, _NAMES_LISTED)}" for label, names in groups.items() if names)


def _not_acted_on(environment: Environment) -> Iterator[str]:
    setups, catalog = _adopted(environment), environment.catalog
    found = [*catalog.skill_diagnostics, *catalog.command_diagnostics, *hook_findings(environment)]
    found += not_honoured(environment.settings, catalog)
    places: dict[str, list[str]] = {}
    theirs = [path for setup in setups for path in (setup.folder, *(file.path for file in setup.settings))]
    for each in found:
        if each.category != "unconfirmed_link" and any(map(Path(each.source).is_relative_to, theirs)):
            places.setdefault(each.message, []).append(each.source)
    yield from (f"{one_line(message, 400)} In {listed(sorted(set(sources)), 3)}" for message, sources in places.items())
    yield from (notice.message for notice in environment.notices if notice.code == "instructions")
    yield from map(str, environment.servers.bad_files)


def _plugins(environment: Environment) -> Iterator[str]:
    enabled: dict[str, Any] = {}
    markets: dict[str, Any] = {}
    with suppress(Unreadable):
        markets |= read_json(users_claude_folder() / "plugins/known_marketplaces.json")
    for file in (file for setup in _adopted(environment) for file in setup.settings):
        for key, merged in (("enabledPlugins", enabled), ("extraKnownMarketplaces", markets)):
            if isinstance(table := file.table.get(key), dict):
                merged |= table
    for key in (key for key, on in enabled.items() if on and key not in installations()):
        yield f"evener-tui plugin marketplace add {_address(markets, key.partition('@')[2])}"
        yield f"evener-tui plugin install {shlex.quote(one_line(key, 200))}"


def _address(markets: dict[str, Any], name: str) -> str:
    with suppress(LookupError, TypeError, AttributeError):
        source = markets[name]["source"]
        return shlex.quote(one_line(source.get("repo") or source.get("url") or source["path"], 400))
    return "anthropics/claude-plugins-official" if name == "claude-plugins-official" else f"SOURCE_OF_{name}"
