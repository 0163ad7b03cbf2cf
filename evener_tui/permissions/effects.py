"""What a call would do, known before it runs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Effect:
    """One that `decide` has no case for always asks, and shows its `str`."""


@dataclass(frozen=True)
class Reads(Effect):
    path: Path  # with no links left in it
    is_folder: bool = False


@dataclass(frozen=True)
class Writes(Effect):
    path: Path  # with no links left in it
    name: str  # as the user knows it
    diff: str
    creates: bool


@dataclass(frozen=True)
class Runs(Effect):
    command: str
