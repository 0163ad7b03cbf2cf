"""Where things are kept. Read at each call, so that the environment decides."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

import platformdirs

_APP = "evener-tui"


def config_folder() -> Path:
    """Shared with Evener, so it is the same on every system."""
    base = os.environ.get("XDG_CONFIG_HOME", "")
    return (Path(base) if os.path.isabs(base) else Path.home() / ".config") / "evener"


def state_folder() -> Path:
    return _state_folder(os.environ.get("HOME"), os.environ.get("XDG_STATE_HOME"))


@cache
def _state_folder(*_variables: str | None) -> Path:
    """Each step asks many times, so it is worked out once for the values that it depends on."""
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


def logins_path() -> Path:
    """The tokens of MCP servers."""
    return state_folder() / "mcp-logins.json"


def accounts_path() -> Path:
    """The tokens of providers. Its folder is its own, since that is locked while one is refreshed."""
    return state_folder() / "logins" / "accounts.json"


def torn_writes_folder() -> Path:
    """Has a note for each write in place that has not ended."""
    return state_folder() / "torn-writes"


def copies_folder(session_id: str) -> Path:
    """Holds what the session's rewinds replaced. Only deleting the session removes it."""
    return state_folder() / "replaced" / session_id


def outputs_folder(session_id: str) -> Path:
    """Holds the output that the session's results had no room for."""
    return state_folder() / "outputs" / session_id


def exports_path(session_id: str) -> Path:
    """Holds what the session's SessionStart hooks wrote to CLAUDE_ENV_FILE, which may be too secret for its journal."""
    return state_folder() / "exports" / f"{session_id}.json"


def under_way_path(session_id: str) -> Path:
    """It exists while a session records a command or a job, and after a kill until that has been finished."""
    return state_folder() / "changes" / f"{session_id}.under-way"


def project_levels(cwd: Path) -> list[Path]:
    """The repository's root down to `cwd`, or only `cwd` outside a repository."""
    levels = []
    for level in (cwd, *cwd.parents):
        levels.append(level)
        if os.path.exists(level / ".git"):
            return levels[::-1]
    return [cwd]
