"""Where a path leads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

_DEEPEST = 100  # levels of a path, well below the limit of recursion


def real(path: Path | str) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the next `open` to report."""
    return Path(os.path.realpath(path))


def link_resolver() -> Callable[[str], str]:
    """As `os.path.realpath`, for many paths at one moment: the folders that they share are looked at once."""
    known: dict[str, str] = {}

    def resolved(path: str) -> str:
        if path not in known:
            folder, _, name = path.rpartition("/")
            if not folder or name in ("", ".", "..") or path.count("/") > _DEEPEST:
                return known.setdefault(path, os.path.realpath(path))
            inside = f"{resolved(folder).rstrip('/')}/{name}"
            known[path] = os.path.realpath(path) if os.path.islink(inside) else inside
        return known[path]

    return resolved


def real_names(paths: Iterable[Path | str]) -> list[str]:
    return list(map(link_resolver(), map(str, paths)))


# Tools make these again.
ALWAYS_DISPOSABLE = (
    *("__pycache__", "*.pyc", "node_modules", ".venv", ".tox", ".nox", ".hypothesis", ".ipynb_checkpoints"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".eslintcache", ".coverage", ".DS_Store", ".*.sw[a-p]"),
)
