"""Commands that fail for want of something that the project has installed for itself, off the PATH."""

from __future__ import annotations

import os
import re
from pathlib import Path

_ENVIRONMENTS = (".venv/bin", "venv/bin")
_PROGRAM_FOLDERS = (*_ENVIRONMENTS, "node_modules/.bin")
_NOT_FOUND = re.compile(r"([\w.+-]+): (?:command )?not found$", re.MULTILINE)


def installed_notes(line: str, output: str, project: Path) -> list[str]:
    """For a command that failed."""
    end = output[-2000:]
    wanted = [f"{folder}/{name}" for name in _NOT_FOUND.findall(end) for folder in _PROGRAM_FOLDERS]
    if "No module named" in end and not re.search(r"venv|\b(uv|poetry|pdm|hatch) run\b", line):
        wanted += [f"{folder}/python" for folder in _ENVIRONMENTS if not _is_on_path(project / folder)]
    found = [each for each in dict.fromkeys(wanted) if os.path.exists(project / each)]
    return [f"The project has its own, which is not on the PATH: {', '.join(found)}."] if found else []


def _is_on_path(folder: Path) -> bool:
    return str(folder) in os.get_exec_path()
