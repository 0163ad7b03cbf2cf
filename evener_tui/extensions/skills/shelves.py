"""The two places that skills are added to. Every session asks here, so it imports nothing that reads a lock."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from evener_tui.config.folders import config_folder, project_levels, user_skills_folder
from evener_tui.config.worktrees import checkout_of
from evener_tui.protocol.review import Scope

LOCK_FILE = "skills.lock"


class SkillShelf(msgspec.Struct, frozen=True):
    """A folder that skills are added to, with its lock."""

    scope: Scope
    top: Path  # the project, or the config folder
    folder: Path
    lock: Path

    def command(self, words: str) -> str:
        return f"`evener-tui skill {words}{' --user' if self.scope == 'user' else ''}`"


def user_shelf() -> SkillShelf:
    return SkillShelf("user", config_folder(), user_skills_folder(), config_folder() / LOCK_FILE)


def shelf_at(top: Path) -> SkillShelf:
    return SkillShelf("project", top, top / ".agents" / "skills", top / ".evener" / LOCK_FILE)


def shelves(cwd: Path) -> tuple[SkillShelf, SkillShelf]:
    """The project's, and the user's. A session in a worktree has its checkout's skills."""
    return shelf_at(project_levels(checkout_of(cwd))[0]), user_shelf()


def locked_shelf(skill_file: str) -> SkillShelf | None:
    """The shelf that the file's skill stands on, if that has a lock. It costs one `stat` at most."""
    root = Path(skill_file).parent.parent
    shelf = user_shelf() if root == user_skills_folder() else shelf_at(root.parent.parent)
    return shelf if shelf.folder == root and os.path.lexists(shelf.lock) else None
