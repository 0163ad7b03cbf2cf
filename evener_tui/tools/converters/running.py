"""Running one of the programs in this folder."""

from __future__ import annotations

import math
import sys
from pathlib import Path

from evener_tui.sandbox.programs import environment
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.capture import capture
from evener_tui.text import one_line


class NotConverted(Exception):
    """The message is the reason."""


async def converted(program: str, data: bytes, workspace: Workspace, seconds: float, *arguments: str) -> str:
    """Cancelling it ends the program, which also ends by itself after `seconds`, in case the session is killed."""
    words = [sys.executable, "-P", str(Path(__file__).with_name(program)), str(math.ceil(seconds)), *arguments]
    # In the root folder, so that no module of the project's is imported.
    done = await capture(words, Path("/"), environment(workspace), data)
    if done.returncode:
        reason = one_line(done.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise NotConverted(reason or f"it was stopped, or took over {seconds:g} s")
    return done.stdout.decode()
