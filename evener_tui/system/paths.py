"""Where a path leads."""

from __future__ import annotations

import os
from pathlib import Path


def real(path: Path | str) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the next `open` to report."""
    return Path(os.path.realpath(path))


# Tools make these again.
ALWAYS_DISPOSABLE = (
    *("__pycache__", "*.pyc", "node_modules", ".venv", ".tox", ".nox", ".hypothesis", ".ipynb_checkpoints"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".eslintcache", ".coverage", ".DS_Store", ".*.sw[a-p]"),
)
