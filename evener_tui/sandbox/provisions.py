"""All that a sandbox adds so that the user's tools work in it: toolchains, their settings, and caches."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evener_tui.sandbox.caches import private_caches
from evener_tui.sandbox.git_settings import git_settings
from evener_tui.sandbox.tool_settings import settings_files
from evener_tui.sandbox.toolchains import toolchain_paths
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real


class Provisions(Struct):
    readable: list[Path] = []  # spelled as a program would reach them
    writable: list[Path] = []
    stand_ins: dict[Path, Path] = {}  # a path, and what commands find there. It is read-only unless it is `writable`.
    variables: dict[str, str] = {}


def provisions_for(workspace: Workspace) -> Provisions:
    """Makes the caches that are missing. Raises `OSError`."""
    given = Provisions()
    if workspace.sandbox == "restricted":
        return given
    given.readable += toolchain_paths(workspace)  # also where the home folder shows: some lie in /run or /tmp
    settings = settings_files(workspace, git_settings(workspace).users)
    given.readable += settings
    given.stand_ins |= {real(path): real(shown) for path, shown in settings.items()}
    if workspace.sandbox != "read-only":
        caches = private_caches(workspace)
        given.readable += caches.readable
        given.writable.append(caches.writable)
        given.variables = caches.variables
        for users, private in caches.mounted.items():
            with suppress(OSError):  # cargo could not write there outside the sandbox either
                users.mkdir(exist_ok=True)  # only what exists can be mounted over
                given.writable.append(users)
                given.stand_ins[users] = private
    return given
