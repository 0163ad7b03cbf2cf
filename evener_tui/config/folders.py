"""Where things are kept. Read at each call, so that the environment decides."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

_APP = "evener-tui"


def config_folder() -> Path:
    """Shared with Evener, so it is the same on every system."""
    base = os.environ.get("XDG_CONFIG_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".config") / "evener"


def state_folder() -> Path:
    return platformdirs.user_state_path(_APP)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(_APP)


def sockets_folder() -> Path:
    """Not the runtime folder, which is removed at logout: the very moment that a session must outlive."""
    return state_folder() / "live"


def user_skills_folder() -> Path:
    return config_folder() / "skills"


def shared_skills_folder() -> Path:
    """Other agents read it too."""
    return Path.home() / ".agents" / "skills"


def plugin_store() -> Path:
    return config_folder() / "plugins"


def plugin_data_folder(plugin: str) -> Path:
    """For its hooks and servers. It outlasts the plugin's upgrades."""
    return state_folder() / "plugin-data" / plugin


def make_private(folder: Path) -> Path:
    """Creates `folder`; it and every parent made on the way are the user's alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def project_levels(cwd: Path) -> list[Path]:
    """The repository's root down to `cwd`, or only `cwd` outside a repository."""
    levels = []
    for level in (cwd, *cwd.parents):
        levels.append(level)
        if os.path.exists(level / ".git"):
            return levels[::-1]
    return [cwd]
