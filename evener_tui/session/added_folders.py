"""The folders that the user has added to a session, in which the model works as it does in the project."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from evener_tui.config.folders import cache_folder, config_folder, project_levels, state_folder
from evener_tui.problem import Problem
from evener_tui.system.credentials import credential_places
from evener_tui.system.paths import real
from evener_tui.text import printable


def checked(cwd: Path, names: Iterable[str]) -> tuple[str, ...]:
    """Each as its real path, so that no link can later lead it elsewhere. Raises `Problem` for one refused."""
    return tuple(dict.fromkeys(str(_checked(cwd, name)) for name in names))


def _checked(cwd: Path, name: str) -> Path:
    if not name or printable(name) != name or "\n" in name:
        raise Problem("A folder to add needs a plain name.")
    folder = real(cwd / os.path.expanduser(name))
    closed = (config_folder(), state_folder(), cache_folder(), *credential_places())
    if not os.path.isdir(folder):
        raise Problem(f"{folder} is not a folder, so it was not added.")
    if real(Path.home()).is_relative_to(folder):
        raise Problem(f"{folder} holds all of your home folder, so it was not added. Add the one that the work needs.")
    if folder == Path("/tmp"):
        raise Problem("The sandbox has a /tmp of its own, so this one was not added. Add a folder inside it.")
    if folder.is_relative_to(real(project_levels(cwd)[0])):
        raise Problem(f"{folder} is in the project already.")
    if any(folder.is_relative_to(real(each)) for each in closed):
        raise Problem(f"{folder} holds credentials or evener-tui's own files, so it was not added.")
    return folder
