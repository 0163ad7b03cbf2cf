"""What a project's files held at one moment, and what changed between two such moments."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from evener_tui.changes.versions import Change, Version, is_folder

Signature = tuple[int, int, int]  # if it is the same, a file or a folder's list of names has not changed
signature_of: Callable[[os.stat_result], Signature] = attrgetter("st_ctime_ns", "st_size", "st_ino")


@dataclass(slots=True)
class Folder:
    """It is never changed once its scan has ended, so a later snapshot shares it if nothing in it is different."""

    version: Version
    signature: Signature | None  # none if it was too fresh to be believed
    rules: object  # all that decided which of its names are left out
    left_out: set[bytes] = field(default_factory=set)  # ignored, denied or unreadable
    folders: list[bytes] = field(default_factory=list)
    files: dict[bytes, Version] = field(default_factory=dict)
    signatures: list[Signature | None] = field(default_factory=list)  # of `files`, in order


@dataclass
class Snapshot:
    folders: dict[bytes, Folder] = field(default_factory=dict)  # by path; the root's is empty
    heads: dict[bytes, bytes] = field(default_factory=dict)  # by the path of each repository

    def knows_of(self, path: bytes) -> bool:
        """False if something may have been there unseen."""
        parent, name = os.path.split(path)
        while parent not in self.folders:
            parent, name = os.path.split(parent)
        return name not in self.folders[parent].left_out

    def entries(self, path: bytes) -> dict[bytes, Version]:
        if (folder := self.folders.get(path)) is None:
            return {}
        inner = ((name, self.folders.get(os.path.join(path, name))) for name in folder.folders)
        return folder.files | {name: each.version for name, each in inner if each}


def differences(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    """A file that a new ignore rule hides was not deleted, and one that comes into view was not created."""
    moved = {top for top in {*old.heads, *new.heads} if _head_moved(old.heads.get(top), new.heads.get(top))}
    for parent in sorted({*old.folders, *new.folders}):
        if old.folders.get(parent) is new.folders.get(parent):
            continue
        before, after = old.entries(parent), new.entries(parent)
        with_head = bool(moved) and _repository_of(parent, old, new) in moved
        for name in sorted({*before, *after}):
            one, other, path = before.get(name), after.get(name), os.path.join(parent, name)
            if one != other and not (is_folder(one) and is_folder(other)) and old.knows_of(path) and new.knows_of(path):
                yield Change(path, one, other, by_command=True, with_head=with_head)


def _head_moved(before: bytes | None, after: bytes | None) -> bool:
    """The files of a repository that was deleted are worth bringing back, so that is no move."""
    return bool(after) and before != after


def _repository_of(path: bytes, *snapshots: Snapshot) -> bytes:
    while path and not any(path in each.heads for each in snapshots):
        path = os.path.dirname(path)
    return path
