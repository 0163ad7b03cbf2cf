"""The folders that extensions are found in, each list from the lowest precedence to the highest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.folders import config_folder, project_levels, shared_skills_folder, user_skills_folder
from evener_tui.extensions.carried import Carried
from evener_tui.extensions.claude.setup import ClaudeSetup
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.protocol.catalog import ADOPTED_PLUGINS, Diagnostic
from evener_tui.text import printable

BUNDLED = Path(__file__).parent / "bundled"


class Root(Struct, frozen=True):
    path: Path
    scope: Literal["user", "project", "plugin"] = "user"
    plugin: Plugin | None = None
    configured: bool = False  # someone named it, so its absence is news
    holds_one: bool = False  # it may be one skill's folder, or one file
    templates: bool = False
    adopted: bool = False  # it is Claude Code's, so sub-folders count and a skill needs no `name`
    machine: str = ""  # the laptop that carried it here. That has judged whether a skill needs a `name`.

    @property
    def is_projects(self) -> bool:
        return self.plugin.of_project if self.plugin else self.scope == "project"


def adopted_plugins(setups: Sequence[ClaudeSetup]) -> list[Plugin]:
    """Their commands are a plugin's, so that spans and `@file` work in them while our own commands stay inert."""
    plugins = []
    for scope, name in ADOPTED_PLUGINS.items():
        if folders := [root.path for root in _adopted_roots(setups, scope, "commands") if os.path.isdir(root.path)]:
            components = {"skills": {}, "agents": {}, "commands": dict.fromkeys(folders, False)}
            root, about = folders[0].parent, f"The commands in {folders[0]}"
            plugins.append(Plugin(name, root, "", about, components, of_project=scope == "project", adopted=True))
    return plugins


def _adopted_roots(setups: Sequence[ClaudeSetup], scope: str, kind: str) -> list[Root]:
    return [
        Root(each.folder / kind, each.scope, adopted=True) for each in setups if each.adopted and each.scope == scope
    ]


def _carried_roots(carried: Sequence[Carried], kind: str) -> list[Root]:
    return [Root(each.folder / kind, templates=kind == "templates", machine=each.machine) for each in carried]


def skill_roots(
    cwd: Path | None,
    skills_dirs: Sequence[Path],
    plugins: Sequence[Plugin],
    setups: Sequence[ClaudeSetup] = (),
    carried: Sequence[Carried] = (),
) -> list[Root]:
    levels = project_levels(cwd) if cwd else []
    return _each_once(
        [
            Root(BUNDLED / "skills"),
            *_carried_roots(carried, "skills"),
            *_adopted_roots(setups, "user", "skills"),
            Root(shared_skills_folder()),
            Root(user_skills_folder()),
            *_adopted_roots(setups, "project", "skills"),
            *(Root(level / name, "project") for level in levels for name in (".agents/skills", "skills")),
            *(Root(path, configured=True) for path in skills_dirs),
            *plugin_roots(plugins, "skills"),
        ]
    )


def command_roots(cwd: Path | None, plugins: Sequence[Plugin], carried: Sequence[Carried] = ()) -> list[Root]:
    project = []
    if cwd:
        project.append(Root(cwd / ".arcturn" / "skills", "project", templates=True))
        project += [Root(level / ".evener" / "commands", "project") for level in project_levels(cwd)]
    user = [Root(Path.home() / ".arcturn" / "skills", templates=True), Root(config_folder() / "commands")]
    laptops = [*_carried_roots(carried, "templates"), *_carried_roots(carried, "commands")]
    return _each_once([*plugin_roots(plugins, "commands"), *laptops, *user, *project])


def role_roots(
    trusted_cwd: Path | None,
    plugins: Sequence[Plugin],
    setups: Sequence[ClaudeSetup] = (),
    carried: Sequence[Carried] = (),
) -> list[Root]:
    levels = project_levels(trusted_cwd) if trusted_cwd else []
    project = [Root(level / ".evener" / "agents", "project") for level in levels]
    return [
        Root(BUNDLED / "agents"),
        *plugin_roots(plugins, "agents"),
        *_carried_roots(carried, "agents"),
        *_adopted_roots(setups, "user", "agents"),
        Root(config_folder() / "agents"),
        *_adopted_roots(setups, "project", "agents"),
        *project,
    ]


def rule_files(setup: ClaudeSetup, diagnostics: list[Diagnostic]) -> list[Path]:
    return markdown_files(Root(setup.folder / "rules", adopted=True), diagnostics)


def plugin_roots(plugins: Iterable[Plugin], kind: str) -> Iterator[Root]:
    for plugin in plugins:
        for path, named in plugin.components[kind].items():
            yield Root(path, "plugin", plugin, configured=named, holds_one=named, adopted=plugin.adopted)


def _each_once(roots: list[Root]) -> list[Root]:
    """A folder named twice ranks at its later place, and is the user's if the user named it."""
    users = {root.path: root for root in roots if root.scope == "user"}
    adopted = {root.path for root in roots if root.adopted}
    once: dict[tuple[Path, str], Root] = {}
    for root in roots:
        key = (root.path, root.plugin.name if root.plugin else "")
        once.pop(key, None)
        once[key] = users.get(root.path, root) if root.scope == "project" else root
    return [replace(root, adopted=root.path in adopted) for root in once.values()]


def children(root: Root, diagnostics: list[Diagnostic]) -> list[str]:
    """The names in `root`, sorted. An automatic root need not exist."""
    try:
        names = sorted(os.listdir(root.path))
    except OSError as error:
        absent = isinstance(error, FileNotFoundError) and not os.path.islink(root.path)
        if root.configured or not (absent or isinstance(error, NotADirectoryError)):
            Findings(root.path, items=diagnostics).unreadable(error)
        return []
    unnameable = {name for name in names if re.search("[\ud800-\udfff]", name)}
    for name in sorted(unnameable):
        findings = Findings(root.path / printable(name), items=diagnostics)
        findings.add("unreadable_source", "Its name is not in the UTF-8 encoding.", "Rename it.")
    return [name for name in names if name not in unnameable]


def markdown_files(root: Root, diagnostics: list[Diagnostic], above: tuple[str, ...] = ()) -> list[Path]:
    """The `.md` files directly in `root` or, if it is adopted, below it; `root` itself where a manifest names it."""
    if root.holds_one and os.path.isfile(root.path):
        return [root.path]
    paths = [root.path / name for name in children(root, diagnostics) if not name.startswith(".")]
    folders = {path for path in paths if os.path.isdir(path)}
    files = [path for path in paths if path.suffix.lower() == ".md" and path not in folders]
    if root.adopted:
        above = (*above, os.path.realpath(root.path))  # a link back to one of these would never end
        deeper = (replace(root, path=path) for path in sorted(folders) if os.path.realpath(path) not in above)
        return files + [path for each in deeper for path in markdown_files(each, diagnostics, above)]
    named = [path for places in root.plugin.components.values() for path in places] if root.plugin else []
    nested = sorted(path.name for path in folders if not any(each.is_relative_to(path) for each in named))
    if nested and not root.templates:
        message = f"Files in sub-folders are not loaded: {', '.join(nested[:5])}."
        Findings(root.path, items=diagnostics).add("nested_ignored", message, "Move them up into this folder.")
    return files
