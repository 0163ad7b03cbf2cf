"""One snapshot of everything discovered, and how a name finds its owner in it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from evener_tui.extensions.carried import Carried
from evener_tui.extensions.claude.setup import ClaudeSetup
from evener_tui.extensions.commands.discovery import SlashCommand, discover_commands
from evener_tui.extensions.diagnostics import Reader
from evener_tui.extensions.plugins.manifest import Plugin, PluginFolder, load_plugins
from evener_tui.extensions.roles import Role, discover_roles
from evener_tui.extensions.roots import Root, adopted_plugins, command_roots, role_roots, skill_roots
from evener_tui.extensions.skills.discovery import Skill, discover_skills
from evener_tui.extensions.skills.switches import switched
from evener_tui.extensions.undiscovered import undiscovered
from evener_tui.protocol.catalog import Diagnostic, Inventory
from evener_tui.system.files import read_bytes


class Catalog(Struct):
    skills: dict[str, Skill] = {}  # every winner: hidden and unavailable ones too
    commands: dict[str, SlashCommand] = {}
    templates: dict[str, SlashCommand] = {}  # the model's: also those that a command shadows
    roles: dict[str, Role] = {}
    plugins: list[Plugin] = []  # also those switched off for this session
    skill_diagnostics: list[Diagnostic] = []
    command_diagnostics: list[Diagnostic] = []
    skill_roots: list[Root] = []
    carried: list[Carried] = []  # as they were just before it was made

    def skills_on_disk(self) -> dict[str, Skill]:
        """What `skills` would be if the same roots were read now."""
        return switched(discover_skills(self.skill_roots, []))

    def inventory(self) -> Inventory:
        return Inventory(
            tuple(skill.info for skill in self.skills.values()),
            tuple(command.info for command in self.commands.values() if not command.problem),
            tuple(self.skill_diagnostics),
            tuple(self.command_diagnostics),
        )

    def skills_called(self, name: str) -> list[Skill]:
        """The skill with exactly this name, or else every plugin skill with this suffix, sorted."""
        if name in self.skills:
            return [self.skills[name]]
        return [
            skill
            for skill in self.skills.values()
            if skill.root.plugin and skill.info.name == f"{skill.root.plugin.name}:{name}"
        ]

    def commands_called(self, name: str) -> list[SlashCommand]:
        """The command with exactly this name, or else that of the first plugin that has it.

        Where no skill has the name either, an adopted `a/b.md` answers to `a:b` and to `b`, which several may share.
        """
        names = (name, *(f"{plugin.name}:{name}" for plugin in self.plugins if not plugin.adopted))
        found = [self.commands[each] for each in names if each in self.commands]
        if found or self.skills_called(name):
            return found[:1]
        adopted = {  # the project's hides the user's
            each.info.name.partition(":")[2]: each
            for each in reversed(self.commands.values())
            if each.plugin and each.plugin.adopted
        }
        if name in adopted:
            return [adopted[name]]
        return [each for short, each in sorted(adopted.items()) if short.rpartition(":")[2] == name]

    def command_called(self, name: str) -> SlashCommand | None:
        return next(iter(self.commands_called(name)), None)


def discover(
    cwd: Path | None,
    skills_dirs: Sequence[Path] = (),
    plugin_folders: Sequence[PluginFolder] = (),
    *,
    disabled_plugins: Sequence[str] = (),
    trusted: bool = False,
    setups: Sequence[ClaudeSetup] = (),
    read: Reader = read_bytes,
    carried: Sequence[Carried] = (),
) -> Catalog:
    """`read` is for the project's commands and roles. A skill may be linked from anywhere: only a valid one loads."""
    catalog = Catalog(carried=list(carried))
    catalog.plugins = load_plugins(plugin_folders, catalog.skill_diagnostics) + adopted_plugins(setups)
    plugins = [plugin for plugin in catalog.plugins if plugin.name not in disabled_plugins]
    roots = skill_roots(cwd, skills_dirs, plugins, setups, carried)
    catalog.skill_roots, catalog.skills = roots, switched(discover_skills(roots, catalog.skill_diagnostics))
    catalog.skill_diagnostics += undiscovered("skills", setups, roots, (s.source.path for s in catalog.skills.values()))
    roots = command_roots(cwd, plugins, carried)
    commands = discover_commands(roots, catalog.command_diagnostics, read)
    catalog.command_diagnostics += undiscovered("commands", setups, roots, (command.path for command in commands))
    commands.sort(key=lambda command: command.info.name)
    catalog.commands = {command.info.name: command for command in commands}
    templates = {command.info.name: command for command in commands if command.info.template}
    catalog.templates = {name: each for name, each in templates.items() if not (each.problem or each.user_only)}
    roots = role_roots(cwd if trusted else None, plugins, setups, carried)
    catalog.roles = discover_roles(roots, catalog.command_diagnostics, read)
    return catalog
