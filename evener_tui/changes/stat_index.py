"""A quicker way to learn which files of a large project are untouched: git asks for their times on every core."""

from __future__ import annotations

import hashlib
import os
import stat
import struct
import time
from contextlib import suppress
from pathlib import Path

from evener_tui.changes.snapshot import Folder, Snapshot, signature_of
from evener_tui.system.git import Git

WORTH_IT_FROM = 5000  # files
_SETTLED_SECONDS = 2  # git compares whole seconds, so it could miss a second change to a newer file
_ENTRY = struct.Struct(">10L20sH")
_NO_CONTENT = hashlib.sha1(b"blob 0\0", usedforsecurity=False).digest()


class StatIndex:
    """An index in git's format 2 that has each file's times and size, and nothing of its content."""

    def __init__(self, root: Path, snapshot: Snapshot) -> None:
        self._root = root
        self._folders: dict[bytes, Folder] = {}  # those of which every file is in the index
        entries: dict[bytes, bytes] = {}
        for path, folder in snapshot.folders.items():
            with suppress(OSError):
                names = [os.path.join(path, name) for name in folder.files]
                found = [os.lstat(os.path.join(bytes(root), name)) for name in names]
                if list(map(signature_of, found)) == folder.signatures and all(map(_suits_git, found)):
                    entries.update(zip(names, map(_entry, names, found), strict=True))
                    self._folders[path] = folder
        body = b"DIRC" + struct.pack(">LL", 2, len(entries)) + b"".join(entries[name] for name in sorted(entries))
        self._data = body + hashlib.sha1(body, usedforsecurity=False).digest()

    def files_missing(self, snapshot: Snapshot) -> int:
        return sum(len(each.files) for path, each in snapshot.folders.items() if self._folders.get(path) is not each)

    def untouched(self, git: Git) -> dict[bytes, Folder]:
        """By path, the folders whose files are all as that `Folder` has them."""
        with git.in_scratch_repository({"index": self._data}, tree=self._root) as scratch:
            names = scratch.run("diff-files", "--name-only", "-z").stdout
        touched = set(map(os.path.dirname, names.split(b"\0")[:-1]))
        return {path: folder for path, folder in self._folders.items() if path not in touched}


def _suits_git(status: os.stat_result) -> bool:
    is_settled = max(status.st_ctime, status.st_mtime) < time.time() - _SETTLED_SECONDS
    return is_settled and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))


def _entry(path: bytes, status: os.stat_result) -> bytes:
    executable = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    mode = stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else stat.S_IFREG | executable
    times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    numbers = (*times, status.st_dev, status.st_ino, mode, status.st_uid, status.st_gid, status.st_size)
    entry = _ENTRY.pack(*(number & 0xFFFFFFFF for number in numbers), _NO_CONTENT, min(len(path), 0xFFF)) + path
    return entry + bytes(8 - len(entry) % 8)
