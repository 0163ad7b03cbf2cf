"""Which programs the tools start, and with what environment."""

from __future__ import annotations

import os
import shutil

from evener_tui.sandbox.workspace import Workspace


def find_program(name: str, workspace: Workspace) -> str | None:
    """Looks on PATH, but not inside the project: a clone or a sandboxed command can put anything there."""
    project = os.path.join(os.path.realpath(workspace.project), "")
    folders = [
        folder
        for folder in os.get_exec_path()
        if os.path.isabs(folder)
        and not os.path.join(folder, "").startswith(project)
        and not os.path.join(os.path.realpath(folder), "").startswith(project)
    ]
    return shutil.which(name, path=os.pathsep.join([*folders, os.defpath]))


def environment(workspace: Workspace) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in workspace.hidden_variables}
