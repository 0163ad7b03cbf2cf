"""The caches that package managers and compilers get in the sandbox, in place of the user's own.

What a cache holds runs later. So each project has its own, and nothing outside the sandbox uses them.
"""

from __future__ import annotations

import hashlib
from pathlib import Path

from msgspec import Struct

from evener_tui.config.folders import cache_folder
from evener_tui.config.trust import repository_of
from evener_tui.sandbox.toolchains import is_in_project, user_folder
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real
from evener_tui.system.safe_write import make_private

_CACHES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "GOCACHE": "go-build",
}
# These are installed in the user's cache folder, and would be missed in an empty one.
_INSTALLED = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "CYPRESS_CACHE_FOLDER": "Cypress",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
    "HF_HUB_CACHE": "huggingface/hub",
}


class Caches(Struct, frozen=True):
    writable: Path
    readable: list[Path]
    mounted: dict[Path, Path]  # a folder of the user's, and the private one that commands find there
    variables: dict[str, str]


def private_folder(workspace: Workspace) -> Path:
    """For all that is made for this project's sandbox. No command can write the folder itself."""
    repository = repository_of(real(workspace.project))
    digest = hashlib.sha256(bytes(repository)).hexdigest()[:16]
    return real(workspace.cache_root or cache_folder()) / "sandbox" / f"{repository.name[:40]}-{digest}"


def private_caches(workspace: Workspace) -> Caches:
    """Makes the folders that are missing. Raises `OSError`."""
    private = private_folder(workspace)
    writable = make_private(private / "cache")
    variables = {name: str(writable / folder) for name, folder in _CACHES.items()}
    variables["UV_LINK_MODE"] = "copy"  # a hard link cannot cross from one mount to another
    users = user_folder("XDG_CACHE_HOME", ".cache")
    installed = {
        name: path for name, usual in _INSTALLED.items() if (path := user_folder(name, str(users / usual))).is_dir()
    }
    variables |= {name: str(path) for name, path in installed.items()}

    mounted = {}
    if workspace.network:  # or else nothing could fill these, and the user's own serve, read-only
        variables |= {"GOPATH": str(writable / "go"), "GOMODCACHE": str(writable / "go/pkg/mod")}
        cargo = user_folder("CARGO_HOME", ".cargo")
        if cargo.is_dir() and not is_in_project(cargo, real(workspace.project)):
            # at another path, cargo would compile every dependency again
            mounted = {real(cargo / name): make_private(private / f"cargo-{name}") for name in ("registry", "git")}
        else:
            variables["CARGO_HOME"] = str(writable / "cargo")
    return Caches(writable, list(installed.values()), mounted, variables)
