"""Creating a skill, and changing one's file on behalf of a client on another machine."""

from __future__ import annotations

from pathlib import Path

import yaml

from evener_tui.config.folders import plugin_store, project_levels, user_skills_folder
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.editable import open_for_editing, save_edited
from evener_tui.extensions.roots import BUNDLED
from evener_tui.extensions.skills.discovery import SKILL_FILE, Skill
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol.authoring import SkillText
from evener_tui.protocol.controls import RESERVED_NAMES
from evener_tui.protocol.review import Scope
from evener_tui.system.safe_write import create_file

_NAME = lazy_regex(r"(?=.{1,64}$)[^\W_]+(?:-[^\W_]+)*")
_BODY = "Replace this with what the model should do: the steps, the exact commands, and how to tell that it is done.\n"


def is_own(skill: Skill) -> bool:
    """An upgrade, or the laptop that carried them, replaces the others and whatever was put beside them."""
    if skill.root.machine:
        return False
    return not any(Path(skill.source.path).is_relative_to(each) for each in (BUNDLED, plugin_store()))


def create_skill(catalog: Catalog, cwd: Path, scope: Scope, name: str, description: str) -> Path:
    name, description = "-".join(name.removeprefix("/").lower().split()), " ".join(description.split())
    if not _NAME.fullmatch(name):
        raise Problem("A skill's name has up to 64 letters and digits, joined by single hyphens.")
    if name in RESERVED_NAMES or catalog.command_called(name):
        kind = "control" if name in RESERVED_NAMES else "command"
        raise Problem(f"/{name} is already a {kind}. Choose another name.")
    if name in catalog.skills and is_own(catalog.skills[name]):
        raise Problem(f"There is already a skill called {name}: {catalog.skills[name].source.path}")
    if not description:
        raise Problem("It needs a description, since the model chooses by that. Tab goes to it.")
    path = _root(cwd, scope) / name / SKILL_FILE
    fields = yaml.safe_dump(
        {"name": name, "description": description}, sort_keys=False, allow_unicode=True, width=1 << 20
    )
    create_file(path, f"---\n{fields}---\n{_BODY}")
    return path


def _root(cwd: Path, scope: Scope) -> Path:
    """A project's goes beside those that it has."""
    if scope == "user":
        return user_skills_folder()
    project = project_levels(checkout_of(cwd))[0]
    shared = project / ".agents" / "skills"
    return shared if shared.is_dir() and not (project / "skills").is_dir() else project / "skills"


def open_skill(catalog: Catalog, name: str, *, with_text: bool) -> SkillText:
    if (skill := catalog.skills.get(name)) is None:
        raise Problem(f"There is no skill called {name}.")
    if skill.root.machine:
        raise Problem(f"{name} is a copy from {skill.root.machine}. Edit its file there: your next message brings it.")
    if not is_own(skill):
        whose = "an installed plugin's" if skill.root.plugin else "bundled"
        raise Problem(f"{name} is {whose}, so an upgrade would undo an edit. Create your own, and turn this one off.")
    return open_for_editing(skill.source.path, with_text=with_text)


def save_skill(catalog: Catalog, name: str, text: str, digest: str) -> None:
    save_edited(open_skill(catalog, name, with_text=True), text, digest)
