"""The folders that extensions are found in, each list from the lowest precedence to the highest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evener_tui.config.folders import config_folder, project_levels, shared_skills_folder, user_skills_folder
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.manifest import Plugin
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.text import printable

BUNDLED = Path(__file__).parent / "bundled"


@dataclass(frozen=True)
class Root:
    path: Path
    scope: Literal["user", "project", "plugin"] = "user"
    plugin: Plugin | None = None
    configured: bool = False  # someone named it, so its absence is news
    holds_one: bool = False  # it may be one skill's folder, or one file
    templates: bool = False


def skill_roots(cwd: Path | None, skills_dirs: Sequence[Path], plugins: Sequence[Plugin]) -> list[Root]:
    levels = project_levels(cwd) if cwd else []
    return _each_once(
        [
            Root(BUNDLED / "skills"),
            Root(shared_skills_folder()),
            Root(user_skills_folder()),
            *(Root(level / name, "project") for level in levels for name in (".agents/skills", "skills")),
            *(Root(path, configured=True) for path in skills_dirs),
            *plugin_roots(plugins, "skills"),
        ]
    )


def command_roots(cwd: Path | None, plugins: Sequence[Plugin]) -> list[Root]:
    project = []
    if cwd:
        project.append(Root(cwd / ".arcturn" / "skills", "project", templates=True))
        project += [Root(level / ".evener" / "commands", "project") for level in project_levels(cwd)]
    user = [Root(Path.home() / ".arcturn" / "skills", templates=True), Root(config_folder() / "commands")]
    return _each_once([*plugin_roots(plugins, "commands"), *user, *project])


def role_roots(trusted_cwd: Path | None, plugins: Sequence[Plugin]) -> list[Root]:
    levels = project_levels(trusted_cwd) if trusted_cwd else []
    project = [Root(level / ".evener" / "agents", "project") for level in levels]
    return [
        Root(BUNDLED / "agents"),
        *plugin_roots(plugins, "agents"),
        Root(config_folder() / "agents"),
        *project,
    ]


def plugin_roots(plugins: Iterable[Plugin], kind: str) -> Iterator[Root]:
    for plugin in plugins:
        for path, named in plugin.components[kind].items():
            yield Root(path, "plugin", plugin, configured=named, holds_one=named)


def _each_once(roots: list[Root]) -> list[Root]:
    """A folder named twice ranks at its later place, and is the user's if the user named it."""
    users = {root.path: root for root in roots if root.scope == "user"}
    once: dict[tuple[Path, str], Root] = {}
    for root in roots:
        key = (root.path, root.plugin.name if root.plugin else "")
        once.pop(key, None)
        once[key] = users.get(root.path, root) if root.scope == "project" else root
    return list(once.values())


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


def markdown_files(root: Root, diagnostics: list[Diagnostic]) -> list[Path]:
    """The `.md` files directly in `root`, or `root` itself where a manifest names one file."""
    if root.holds_one and os.path.isfile(root.path):
        return [root.path]
    paths = [root.path / name for name in children(root, diagnostics) if not name.startswith(".")]
    folders = {path for path in paths if os.path.isdir(path)}
    named = [path for places in root.plugin.components.values() for path in places] if root.plugin else []
    nested = sorted(path.name for path in folders if not any(each.is_relative_to(path) for each in named))
    if nested and not root.templates:
        message = f"Files in sub-folders are not loaded: {', '.join(nested[:5])}."
        Findings(root.path, items=diagnostics).add("nested_ignored", message, "Move them up into this folder.")
    return [path for path in paths if path.suffix.lower() == ".md" and path not in folders]
