"""What a laptop carries to a host. A parcel is one skill, command or other file, and is replaced as a whole."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

import msgspec

from evener_tui.protocol.instructions import digest_of

Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$", max_length=64)]

# A parcel's place is `AGENTS.md`, or a name in one of these folders.
PARCEL_FOLDERS = ("skills", "commands", "templates", "agents", "checks")


class ParcelFile(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str  # within the parcel's folder; empty if the parcel is this one file
    digest: Sha256
    size: Annotated[int, msgspec.Meta(ge=0)]
    runnable: bool = False


class Parcel(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    files: tuple[ParcelFile, ...] = ()
    user_only: bool = False  # a skill that the user has turned off for the model

    @property
    def digest(self) -> str:
        return digest_of(msgspec.json.encode(self))[:16]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class FilePiece(msgspec.Struct, frozen=True):
    digest: Sha256  # of the whole file
    offset: Annotated[int, msgspec.Meta(ge=0)]
    data: bytes


def digest_of_all(digests: Mapping[str, str]) -> str:
    """Of a set of parcels, given the digest of each by its place."""
    return digest_of(msgspec.json.encode(sorted(digests.items())))
