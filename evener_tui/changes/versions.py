"""What a path held at one moment, and the changes from one such version to another. These types are stored."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Literal

import msgspec

from evener_tui.text import printable

UNRECORDED = b"?"  # starts the digest of content that was not kept
IN_GIT = b"git:"  # starts the id of a blob that stands for a clean tracked file. Only snapshots hold these.
ROOT = b"."

# `sure` and `unsure`: whether the agent made the change. `foreign`: someone else did.
# `kept`: it is never taken back. `unlisted`: the same, but it is build output, so nobody is told.
Standing = Literal["sure", "unsure", "foreign", "kept", "unlisted"]


class Version(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, a link (whose content is its target) or a folder (which has none). `None` stands for nothing there.

    A folder that is not recorded is one whose inside is not watched.
    """

    mode: int  # as `stat` gives it
    digest: bytes = b""

    @property
    def is_recorded(self) -> bool:
        return not self.digest.startswith(UNRECORDED)

    @property
    def unrecorded_size(self) -> int:
        """In bytes, or for a folder in names."""
        return int(self.digest[1:].partition(b"/")[0])


class Change(msgspec.Struct, frozen=True, array_like=True, gc=False):
    path: bytes
    before: Version | None
    after: Version | None
    by_command: bool = False  # a scan found it, so the user may have made it meanwhile
    with_head: bool = False  # only in format 1: the command also moved HEAD, and the path is left alone
    standing: Standing = "sure"
    reason: str = ""  # why it is not sure
    in_place: bool = False  # it is still the same file, so its other hard links changed with it

    def reversed(self) -> Change:
        return msgspec.structs.replace(self, before=self.after, after=self.before)

    def judged(self, standing: Standing, reason: str) -> Change:
        return msgspec.structs.replace(self, standing=standing, reason=reason)

    @property
    def is_recorded(self) -> bool:
        return all(version.is_recorded for version in (self.before, self.after) if version)

    @property
    def concerns_file(self) -> bool:
        return is_file(self.before) or is_file(self.after)

    @property
    def may_be_agents(self) -> bool:
        return self.standing not in ("foreign", "unlisted")


class GitChange(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Something in a repository's own folder, which no undo writes. An empty value stands for nothing there."""

    repository: bytes
    kind: Literal["head", "branch", "tag", "stash", "staged"]
    name: bytes
    before: bytes
    after: bytes
    subject: str = ""  # of the commit that it has now, or else of the one that it had


class Recording(msgspec.Struct, frozen=True):
    """What one call changed."""

    changes: list[Change]
    sources: list[bytes] | None = []  # what it may have made its files from; none if that could be anything
    in_git: list[GitChange] = []


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


EMPTY = digest_of(b"")


def unrecorded(status: os.stat_result, size: int | None = None) -> Version:
    """It differs after any change of content, and not after a move."""
    size = status.st_size if size is None else size
    return Version(status.st_mode, b"%s%d/%d/%d" % (UNRECORDED, size, status.st_mtime_ns, status.st_ino))


def merely_there(status: os.stat_result) -> Version:
    """For a folder whose inside changes all the time. It differs only if another folder takes its place."""
    return Version(stat.S_IFDIR, b"%s0/0/%d" % (UNRECORDED, status.st_ino))


def is_folder(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def is_file(version: Version | None) -> bool:
    """A link counts as a file."""
    return version is not None and not stat.S_ISDIR(version.mode)


def is_unwatched(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode) and not version.is_recorded


def same_content(one: Version | None, other: Version | None) -> bool:
    """Whatever their permissions."""
    if one is None or other is None:
        return one is other
    return one.digest == other.digest and stat.S_IFMT(one.mode) == stat.S_IFMT(other.mode)


def parents_of(path: bytes) -> Iterator[bytes]:
    """The nearest first, without the root."""
    while path := path.rpartition(b"/")[0]:
        yield path


def name_of(path: bytes) -> str:
    """For people and for the model."""
    return printable(path.decode(errors="replace")).replace("\n", "\u240a")
