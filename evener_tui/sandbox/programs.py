"""Which programs the tools start, and with what environment."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.git import Git


def find_program(name: str, workspace: Workspace) -> str | None:
    """Looks on PATH, but not inside the project: a clone or a sandboxed command can put anything there."""
    project = os.path.join(os.path.realpath(workspace.project), "")
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if found := shutil.which(name, path=folder):
            spellings = (folder, os.path.realpath(folder))
            if not any(os.path.join(each, "").startswith(project) for each in spellings):
                return found
    return shutil.which(name, path=os.defpath)


def git_in(workspace: Workspace, folder: Path, seconds: float = 60) -> Git:
    return Git(find_program("git", workspace), environment(workspace), folder, seconds=seconds)


def environment(workspace: Workspace) -> dict[str, str]:
    """Without the session's variables, which must not mislead the programs that we run ourselves, such as git."""
    return without_keys(os.environ, workspace)


def without_keys(variables: Mapping[str, str], workspace: Workspace) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in workspace.hidden_variables}
