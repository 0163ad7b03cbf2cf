"""Keeping the mounts from one command to the next, since working them out takes longer than most commands."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct


class _Kept(Struct):
    words: list[str] = []
    paths: list[str] = []
    found: list[object] | None = None  # at `paths`, just before `words` were worked out


def kept_mounts(inputs: Hashable, work_out: Callable[[], tuple[list[str], Iterable[Path]]]) -> list[str]:
    """`work_out` also gives the paths that it looked at. It is called again once one is another file, or is none."""
    kept = _kept_for(inputs)[0]
    found = [_identity(path) for path in kept.paths]
    if found == kept.found:
        return kept.words
    words, looked_at = work_out()
    paths = sorted({str(level) for path in looked_at for level in (path, *path.parents)})
    _kept_for(inputs)[0] = _Kept(words, paths, found if paths == kept.paths else None)
    return words


@lru_cache(maxsize=16)
def _kept_for(inputs: Hashable) -> list[_Kept]:
    """One place, which threads replace whole."""
    return [_Kept()]


def _identity(path: str) -> object:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mode, os.path.realpath(path) if stat.S_ISLNK(status.st_mode) else ""
