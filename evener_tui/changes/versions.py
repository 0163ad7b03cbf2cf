"""What a path held at one moment, and a change from one such version to another. These types are stored."""

from __future__ import annotations

import hashlib
import stat

import msgspec

from evener_tui.text import printable

FILE_LIMIT = 16 << 20
UNRECORDED = b"?"  # starts the digest of content that was not kept


class Version(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, a link (whose content is its target) or a folder (which has none). `None` stands for nothing there."""

    mode: int  # as `stat` gives it
    digest: bytes = b""

    @property
    def is_recorded(self) -> bool:
        return not self.digest.startswith(UNRECORDED)


class Change(msgspec.Struct, frozen=True, array_like=True, gc=False):
    path: bytes
    before: Version | None
    after: Version | None
    by_command: bool = False  # a scan found it, so the user may have made it meanwhile
    with_head: bool = False  # the command also moved HEAD, so the change is git's

    def reversed(self) -> Change:
        return msgspec.structs.replace(self, before=self.after, after=self.before)

    @property
    def is_recorded(self) -> bool:
        return all(version.is_recorded for version in (self.before, self.after) if version)

    @property
    def concerns_file(self) -> bool:
        return is_file(self.before) or is_file(self.after)


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def is_folder(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def is_file(version: Version | None) -> bool:
    """A link counts as a file."""
    return version is not None and not stat.S_ISDIR(version.mode)


def same_content(one: Version | None, other: Version | None) -> bool:
    """Whatever their permissions."""
    if one is None or other is None:
        return one is other
    return (stat.S_IFMT(one.mode), one.digest) == (stat.S_IFMT(other.mode), other.digest)


def name_of(path: bytes) -> str:
    """For people and for the model."""
    return printable(path.decode(errors="replace")).replace("\n", "\u240a")
