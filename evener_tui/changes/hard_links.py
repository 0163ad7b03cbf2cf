"""Files with several names. Writing to one changes them all, even one that the sandbox closes and no scan sees."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress

UNSHARE_BYTES = 512 << 20  # that one dependency folder may grow by
_TELLING_FOLDERS = 40  # the highest in a dependency folder: an install changes one of them


def has_several_names(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1


def with_names_elsewhere(paths: Iterable[bytes]) -> dict[bytes, os.stat_result]:
    """Those of `paths` that have a name which is not among them."""
    statuses = {path: status for path in paths if (status := _status(path)) and has_several_names(status)}
    names = Counter((status.st_dev, status.st_ino) for status in statuses.values())
    return {path: status for path, status in statuses.items() if names[status.st_dev, status.st_ino] < status.st_nlink}


class DependencyFolders:
    """uv and pnpm fill these with links into a store that all projects share. Copies take the links' place."""

    def __init__(self) -> None:
        self._seen: dict[bytes, tuple[dict[bytes, int], list[bytes]]] = {}

    def unshare(self, folder: bytes) -> list[bytes]:
        """Returns what in `folder` is shared still, since it is too much to copy: one path above all of it, or none."""
        times, shared = self._seen.get(folder, ({}, []))
        if not times or times != _times(times):
            folders, files = _walk(folder)
            left = _copy_in_place(with_names_elsewhere(files))
            shared = [os.path.commonpath(left)] if left else []
            self._seen[folder] = _times(folders[:_TELLING_FOLDERS]), shared
        return shared


def _status(path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _times(folders: Iterable[bytes]) -> dict[bytes, int]:
    return {folder: status.st_ctime_ns for folder in folders if (status := _status(folder))}


def _walk(top: bytes) -> tuple[list[bytes], list[bytes]]:
    """The folders, highest first, and the files."""
    folders: list[bytes] = []
    files: list[bytes] = []
    waiting = deque([top])
    while waiting:
        folders.append(waiting.popleft())
        with suppress(OSError), os.scandir(folders[-1]) as entries:
            for entry in entries:
                (waiting if entry.is_dir(follow_symlinks=False) else files).append(entry.path)
    return folders, files


def _copy_in_place(shared: Mapping[bytes, os.stat_result]) -> list[bytes]:
    """Returns those that it did not copy."""
    if sum(status.st_size for status in shared.values()) > UNSHARE_BYTES:
        return list(shared)
    left = []
    for path in shared:
        try:
            _replace_with_copy(path)
        except OSError:
            left.append(path)
    return left


def _replace_with_copy(path: bytes) -> None:
    descriptor, copy = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        # A job may have put a link to a hidden file there since the walk.
        with open(descriptor, "wb") as target, open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as source:
            shutil.copyfileobj(source, target)
            target.flush()
            status = os.fstat(source.fileno())
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
            os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(copy, path)
    except OSError:
        os.unlink(copy)
        raise
