"""Everything that one check has read, with the loader's diagnostics and the lints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from evener_tui.config.launch_file import LaunchFile, read_launch_file
from evener_tui.config.options import Action
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.commands.discovery import SlashCommand, discover_commands
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.hooks.files import HookSource, read_hooks
from evener_tui.extensions.lint.descriptions import lint_descriptions
from evener_tui.extensions.lint.rules import lint_command, lint_skill
from evener_tui.extensions.roles import discover_roles
from evener_tui.extensions.roots import BUNDLED, Root
from evener_tui.extensions.skills.discovery import Skill, read_skills
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.rules.language.rule import parse_rule


@dataclass
class Survey:
    skills: dict[str, Skill] = field(default_factory=dict)  # by path
    commands: dict[Path, SlashCommand] = field(default_factory=dict)
    found: list[Diagnostic] = field(default_factory=list)
    cwd: Path | None = None  # of the project whose `.evener/checks` count

    def add_roots(self, kind: str, roots: Sequence[Root]) -> None:
        if kind == "skills":
            self._add(read_skills(roots, self.found), ())
        elif kind == "commands":
            self._add((), discover_commands(roots, self.found))
        else:
            discover_roles(roots, self.found)

    def add_catalog(self, catalog: Catalog) -> None:
        self.found += catalog.skill_diagnostics + catalog.command_diagnostics
        skills = (skill for skill in catalog.skills.values() if not skill.root.path.is_relative_to(BUNDLED))
        self._add(skills, (*catalog.commands.values(), *catalog.templates.values()))

    def add_settings(self, path: Path) -> None:
        findings = Findings(path, items=self.found)
        try:
            launch, advisories = read_launch_file(path)
            errors = list(_rule_errors(launch, path))
        except Problem as error:
            advisories, errors = [], [str(error)]
        for message in advisories:
            findings.add("unknown_key", _about(path, message), "Correct it or remove it.", advisory=True)
        for message in errors:
            findings.add("invalid_settings", _about(path, message), "No session starts until this is corrected.")

    def add_hooks(self, sources: Iterable[HookSource]) -> None:
        for source in sources:
            read_hooks(source, None, self.found)

    def diagnostics(self) -> list[Diagnostic]:
        """Each once, by file and line."""
        found = (*self.found, *lint_descriptions(self.skills.values()))

        once = {(each.source, each.line or 0, each.category, each.message): each for each in found}
        return [once[key] for key in sorted(once)]

    def _add(self, skills: Iterable[Skill], commands: Iterable[SlashCommand]) -> None:
        for skill in skills:
            if self.skills.setdefault(skill.source.path, skill) is skill:
                self.found += lint_skill(skill, self.cwd)
        for command in commands:
            if self.commands.setdefault(command.path, command) is command:
                self.found += lint_command(command)


def _rule_errors(launch: LaunchFile, path: Path) -> Iterator[str]:
    for action in get_args(Action):
        for text in getattr(launch.rules, action):
            try:
                parse_rule(action, text, str(path))
            except Problem as error:
                yield str(error)


def _about(path: Path, message: str) -> str:
    """`message` without the path that it starts with."""
    rest = message.removeprefix(str(path))
    return rest[2].upper() + rest[3:] if rest.startswith(": ") else f"The file{rest}"
