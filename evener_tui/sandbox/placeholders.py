"""Keeping a sandboxed command from creating `.claude` or `.mcp.json`.

Only what exists can be mounted over. So an empty folder, which git does not see, stands in while commands run.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evener_tui.sandbox.policy import reviewed_places
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.files import PLACEHOLDER_MODE, is_placeholder


@contextmanager
def placeholders(workspace: Workspace) -> Iterator[None]:
    with ExitStack() as held:
        for path in reviewed_places(workspace) if workspace.sandbox not in ("off", "read-only") else ():
            while not _hold(path, held):
                pass
        yield


def _hold(path: Path, held: ExitStack) -> bool:
    """False if the last command of another session removed it meanwhile."""
    with suppress(OSError):  # it exists, or no command could make it either
        os.mkdir(path, PLACEHOLDER_MODE)
    if not is_placeholder(path):
        return True
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return False
    held.callback(_release, path, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return os.fstat(descriptor).st_nlink > 0


def _release(path: Path, descriptor: int) -> None:
    with suppress(OSError):  # another command holds it, or the user has put something in it
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(descriptor).st_nlink:
            os.rmdir(path)
    os.close(descriptor)
