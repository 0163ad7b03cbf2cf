"""What a project's files held at one moment, and what changed between two such moments."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import attrgetter

import msgspec

from evener_tui.changes.versions import ROOT, Change, Version, is_unwatched
from evener_tui.rules.rule_lists import PROTECTED_NAMES

_PROTECTED = [name.encode() for name in PROTECTED_NAMES if name != ".git"]  # a `.git` is never recorded anyway

Signature = tuple[int, int, int]  # if it is the same, a file or a folder's list of names has not changed
signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_ctime_ns", "st_size", "st_ino")


def clock_tick(status: os.stat_result) -> int:
    """By how many nanoseconds the times of this file system may lag."""
    return 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000


def signature_to_keep(status: os.stat_result) -> Signature:
    """A second change in the same tick would leave a signature as it is. So a fresh one is made to match nothing."""
    is_fresh = abs(time.time_ns() - status.st_ctime_ns) <= clock_tick(status)
    return (0, status.st_size, status.st_ino) if is_fresh else signature_of(status)


class Folder(msgspec.Struct, array_like=True, dict=True):
    """It is never changed once its scan has ended, so a later snapshot shares it if nothing in it is different."""

    mode: int
    signature: Signature
    left_out: set[bytes] = set()  # caches, build output and our own folders
    folders: list[bytes] = []
    files: dict[bytes, Version] = {}  # with the folders that are not watched
    signatures: list[Signature] = []  # of `files`, in order
    linked: list[bytes] = []  # the files that have other names too

    @cached_property
    def signature_by_name(self) -> dict[bytes, Signature]:
        return dict(zip(self.files, self.signatures, strict=True))

    @cached_property
    def protected(self) -> list[bytes]:
        return [name for name in _PROTECTED if name in self.files or name in self.folders]

    @cached_property
    def unrecorded(self) -> list[bytes]:
        return [name for name, version in self.files.items() if not version.is_recorded]


class Snapshot:
    def __init__(self, folders: dict[bytes, Folder] | None = None) -> None:
        self.folders = folders or {}  # by path; the root's is empty

    def knows_of(self, path: bytes) -> bool:
        """False if something may have been there unseen."""
        if not self.folders or path.startswith(b"/"):
            return False
        folder, name, is_below = self._nearest(path)
        return name not in folder.left_out and not (is_below and is_unwatched(folder.files.get(name)))

    def is_disposable(self, path: bytes) -> bool:
        if not self.folders or path.startswith(b"/"):
            return False
        folder, name, _ = self._nearest(path)
        return name in folder.left_out

    def _nearest(self, path: bytes) -> tuple[Folder, bytes, bool]:
        """The deepest watched folder above `path`, the name in it that leads on, and whether `path` is below that."""
        parent, _, name = path.rpartition(b"/")
        is_below = False
        while parent not in self.folders:
            (parent, _, name), is_below = parent.rpartition(b"/"), True
        return self.folders[parent], name, is_below

    def entries(self, path: bytes) -> dict[bytes, Version]:
        if (folder := self.folders.get(path)) is None:
            return {}
        inner = ((name, self.folders.get(os.path.join(path, name))) for name in folder.folders)
        return folder.files | {name: Version(each.mode) for name, each in inner if each}

    def inode_of(self, path: bytes) -> int | None:
        if path in self.folders:
            return self.folders[path].signature[2]
        parent, _, name = path.rpartition(b"/")
        signature = self.folders[parent].signature_by_name.get(name) if parent in self.folders else None
        return signature[2] if signature else None

    def uncovered(self) -> dict[bytes, Version]:
        """The files and folders whose content no undo could bring back, caches and build output aside."""
        return {
            os.path.join(path, name): folder.files[name]
            for path, folder in self.folders.items()
            for name in folder.unrecorded
        }

    def repositories(self) -> list[bytes]:
        return [path for path, folder in self.folders.items() if b".git" in folder.files]


def differences(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    """What goes out of view was not deleted, and what comes into view was not created."""
    for parent in {*old.folders, *new.folders}:
        was, now = old.folders.get(parent), new.folders.get(parent)
        if was is now:
            continue
        if was and now and was.mode != now.mode:
            yield Change(parent or ROOT, Version(was.mode), Version(now.mode), by_command=True)
        before, after = old.entries(parent), new.entries(parent)
        for name in {*before, *after}:
            one, other = before.get(name), after.get(name)
            if one == other:
                continue
            path = os.path.join(parent, name)
            if not (path in old.folders and path in new.folders) and old.knows_of(path) and new.knows_of(path):
                in_place = bool(one and other) and old.inode_of(path) == new.inode_of(path)
                yield Change(path, one, other, by_command=True, in_place=in_place)
