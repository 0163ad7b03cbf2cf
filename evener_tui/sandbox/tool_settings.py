"""The settings of git and of package managers, as commands may see them: without the credentials in them.

Hiding such a file whole is no answer, since a company's packages would then be looked for in a public registry.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from evener_tui.lazy_regex import lazy_regex
from evener_tui.sandbox.caches import private_folder
from evener_tui.sandbox.toolchains import is_in_project, user_folder
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.files import Unreadable, read_bytes
from evener_tui.system.paths import real
from evener_tui.system.safe_write import write_atomically

_IN_HOME = (".pip/pip.conf", ".yarnrc", ".yarnrc.yml", ".gitignore_global")
_IN_CONFIG = ("git/ignore", "git/attributes", "pip/pip.conf", "uv/uv.toml", "go/env", "mise/config.toml")
_NAMED_BY = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "GOENV", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG")

_SECRET_SETTING = lazy_regex(
    rb"^[^=\n]*(token|pass|password|secret|_auth|authident|extraheader|api[-_]?key|\bkey)[\"']?[ \t]*[=:].*\n?"
    rb"|^[ \t]*helper[ \t]*=.*password=.*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_LOGIN_IN_ADDRESS = lazy_regex(rb"(https?://)[^/\s\"']+@", re.IGNORECASE)


def settings_files(workspace: Workspace, git_files: Iterable[Path]) -> dict[Path, Path]:
    """Each file that exists, and what to show in its place: itself, or a copy without its credentials."""
    config, cargo = user_folder("XDG_CONFIG_HOME", ".config"), user_folder("CARGO_HOME", ".cargo")
    files = [
        *(Path.home() / name for name in (".npmrc", *_IN_HOME)),
        *(config / name for name in _IN_CONFIG),
        *(cargo / name for name in ("config", "config.toml")),
        *(Path(value) for name in _NAMED_BY if os.path.isabs(value := os.environ.get(name, ""))),
        *git_files,
    ]
    shown = {}
    for path in filter(os.path.isfile, files):
        if not is_in_project(path, real(workspace.project)):
            try:
                shown[path] = _without_credentials(path, workspace)
            except Unreadable:  # the tool could not read it either
                continue
    return shown


def _without_credentials(path: Path, workspace: Workspace) -> Path:
    written = read_bytes(path)
    clean = _LOGIN_IN_ADDRESS.sub(rb"\1", _SECRET_SETTING.sub(b"", written))
    if clean == written:
        return path
    copy = private_folder(workspace) / "settings" / hashlib.sha256(clean).hexdigest()
    if not copy.exists():
        write_atomically(copy, clean)
    return copy
