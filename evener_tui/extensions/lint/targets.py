"""Telling what a path holds from where it is and what is in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from evener_tui.extensions.claude.setup import CLAUDE_FOLDER, SETTINGS_FILES, read_settings
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.frontmatter import parse_optional
from evener_tui.extensions.hooks.files import HookSource, plugin_sources
from evener_tui.extensions.lint.adopted import settings_findings
from evener_tui.extensions.lint.survey import Survey
from evener_tui.extensions.plugins.listing import read_listing
from evener_tui.extensions.plugins.manifest import MANIFESTS, MARKETPLACE, Plugin, PluginFolder, load_plugin
from evener_tui.extensions.roots import Root, plugin_roots
from evener_tui.extensions.skills.discovery import skill_file_in
from evener_tui.extensions.skills.lock import lint_lock
from evener_tui.extensions.skills.shelves import LOCK_FILE, shelf_at, user_shelf
from evener_tui.extensions.undiscovered import mention
from evener_tui.protocol.catalog import Diagnostic

_KINDS = ("skills", "commands", "agents")
_AGENT_FOLDERS = (".evener", ".agents", ".arcturn", CLAUDE_FOLDER)
_SETTINGS = {".evener": ("launch.toml", "hooks.json", LOCK_FILE), CLAUDE_FOLDER: SETTINGS_FILES}


def survey_path(survey: Survey, path: Path) -> None:
    findings = Findings(path, items=survey.found)
    if not os.path.exists(path):
        findings.add("unreadable_source", "It does not exist, or is a broken link.", "Check the path.")
    elif not (_part_of_plugin(survey, path) or (_folder if path.is_dir() else _file)(survey, path)):
        fix = "Give a SKILL.md, a command file, a plugin, a marketplace, launch.toml, or a folder that holds some."
        findings.add("nothing_to_check", "No skill, command, role or plugin is here.", fix)


def _plugins_at(folder: Path, diagnostics: list[Diagnostic]) -> Iterator[Plugin]:
    """The plugin that `folder` is, and those that it holds as a marketplace."""
    folders = [PluginFolder(folder)] if any(os.path.lexists(folder / name) for name in MANIFESTS) else []
    if os.path.lexists(folder / MARKETPLACE) and (listing := read_listing(folder, diagnostics)):
        diagnostics += listing.problems
        for entry in listing.entries.values():
            if not entry.source.url:
                folders.append(PluginFolder(Path(os.path.normpath(folder / entry.source.path)), entry.written))
    return filter(None, [load_plugin(each, diagnostics) for each in folders])


def _part_of_plugin(survey: Survey, path: Path) -> bool:
    """A command may run its spans only in a plugin, so one file is judged as a part of its own."""
    for plugin in (each for folder in path.parents for each in _plugins_at(folder, [])):
        for kind in _KINDS:
            for root in plugin_roots([plugin], kind):
                item = path.parent if kind == "skills" and skill_file_in([path.name]) else path
                is_item = item.is_dir() if kind == "skills" else item.suffix.lower() == ".md"
                if item == root.path or (item.parent == root.path and is_item):
                    survey.add_roots(kind, [replace(root, path=item, holds_one=root.holds_one or item != root.path)])
                    return True
    return False


def _is_template_root(folder: Path) -> bool:
    return folder.parts[-2:] == (".arcturn", "skills")


def _file(survey: Survey, path: Path) -> bool:
    folder, is_skill = path.parent, skill_file_in([path.name]) is not None
    if path.name == "launch.toml":
        survey.add_settings(path)
    elif path.name == LOCK_FILE:
        lint_lock(
            user_shelf() if path == user_shelf().lock else shelf_at(folder.parent), Findings(path, items=survey.found)
        )
    elif path.name == "hooks.json":
        survey.add_hooks([HookSource(path)])
    elif folder.name == CLAUDE_FOLDER and path.name in SETTINGS_FILES:
        settings = read_settings(path, folder.parent)
        survey.found += settings_findings(settings)
        survey.add_hooks([HookSource(path, settings.table.get("hooks") or {})])
    elif f"{folder.name}/{path.name}" in (*MANIFESTS, MARKETPLACE):
        _add_plugins(survey, folder.parent)
    elif path.suffix.lower() != ".md":
        return False
    elif _is_template_root(folder.parent if is_skill else folder):
        survey.add_roots("commands", [Root(path, holds_one=True, templates=True)])
    elif is_skill:
        survey.add_roots("skills", [Root(folder, holds_one=True, adopted=folder.parent.parent.name == CLAUDE_FOLDER)])
    else:
        survey.add_roots("agents" if folder.name == "agents" else "commands", [Root(path, holds_one=True)])
    return True


def _add_plugins(survey: Survey, folder: Path) -> set[Path]:
    """Returns the paths that the plugins account for."""
    covered = set()
    for plugin in _plugins_at(folder, survey.found):
        for kind in _KINDS:
            survey.add_roots(kind, list(plugin_roots([plugin], kind)))
            covered |= set(plugin.components[kind])
        survey.add_hooks(plugin_sources(plugin))
    return covered


def _folder(survey: Survey, top: Path) -> bool:
    covered: set[Path] = set()
    seen: set[str] = set()
    waiting, anything = [top], False
    while waiting:
        folder = waiting.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            Findings(folder, items=survey.found).unreadable(error)
            continue
        if any(os.path.lexists(folder / name) for name in (*MANIFESTS, MARKETPLACE)):
            covered |= _add_plugins(survey, folder)
            anything = True
        for name in set(_SETTINGS.get(folder.name, ())).intersection(names):
            anything |= _file(survey, folder / name)
        if folder in covered or _add_root(survey, folder, names, top):
            anything = True
        else:
            waiting += filter(_is_worth_entering, (folder / name for name in reversed(names)))
    return anything


def _is_worth_entering(path: Path) -> bool:
    """A link is followed only to a root of skills: another could lead through the whole disk."""
    if path.name.startswith("."):
        return path.name in _AGENT_FOLDERS and os.path.isdir(path) and not path.is_symlink()
    is_foreign = path.name == "node_modules" or os.path.exists(path / "pyvenv.cfg")
    return os.path.isdir(path) and not is_foreign and (not path.is_symlink() or _holds(path, _is_skill))


def _is_skill(folder: Path) -> bool:
    try:
        return skill_file_in(os.listdir(folder)) is not None
    except OSError:
        return False


def _holds(folder: Path, test: Callable[[Path], bool]) -> bool:
    return any(map(test, folder.glob("*")))


def _holds_prompts(folder: Path, top: Path) -> bool:
    """Deep in a repository, `commands` and `agents` are more often source code or documentation."""
    if folder.parent.name in _AGENT_FOLDERS or top in (folder, folder.parent):
        return any(folder.rglob("*.md"))
    files = (Findings(path).read(parse_optional)[1] for path in folder.glob("*.md"))
    return any(file and file.text("description") and "title" not in file.fields for file in files)


def _add_root(survey: Survey, folder: Path, names: list[str], top: Path) -> bool:
    if file := skill_file_in(names):
        return _file(survey, folder / file)
    if _is_template_root(folder):
        survey.add_roots("commands", [Root(folder, templates=True)])
    elif folder.name in ("commands", "agents") and _holds_prompts(folder, top):
        survey.add_roots(folder.name, [Root(folder)])
    elif _holds(folder, _is_skill) and (folder.name == "skills" or "skills" not in names):
        survey.add_roots("skills", [Root(folder, adopted=folder.parent.name == CLAUDE_FOLDER)])
    else:
        return False
    if folder.parent.name == CLAUDE_FOLDER and folder.name != "agents" and top != folder:
        survey.found += mention(folder)
    return True
