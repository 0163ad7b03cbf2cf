"""The files that make up a skill, for whatever copies or compares one."""

from __future__ import annotations

import fnmatch
import hashlib
import os
import re
from pathlib import Path

from msgspec import Struct

from evener_tui.problem import Problem
from evener_tui.system.files import naming, read_bytes
from evener_tui.system.paths import ALWAYS_DISPOSABLE
from evener_tui.text import printable

MOST_FILES = 2_000
MOST_BYTES = 50_000_000
_IGNORED = re.compile("|".join(map(fnmatch.translate, (".git", "Thumbs.db", "._*", *ALWAYS_DISPOSABLE))), re.IGNORECASE)


class SkillTooLarge(Problem):
    pass


class ContentFile(Struct, frozen=True):
    name: str  # from the skill's folder, with `/` between its parts
    path: Path  # a regular file in that folder, with no link on the way
    size: int
    runnable: bool

    def read(self) -> bytes:
        with naming(self.path):
            return read_bytes(self.path, MOST_BYTES)

    def digest(self) -> str:
        """The SHA-256 of its exact bytes, which it reads."""
        return hashlib.sha256(self.read()).hexdigest()


class SkillContents(Struct, frozen=True):
    files: list[ContentFile]  # sorted by name
    ignored: list[str]  # `.git`, and what tools make again
    left_out: dict[str, str]  # by name, why it cannot be copied


def is_ignored(name: str) -> bool:
    """Whether a file or folder of this name is no part of a skill."""
    return _IGNORED.match(name) is not None


def require_within_limits(skill: str, files: int, size: int) -> None:
    if files > MOST_FILES:
        raise SkillTooLarge(f"{skill} has over {MOST_FILES:,} files, which is the limit for a skill.")
    if size > MOST_BYTES:
        raise SkillTooLarge(f"{skill} is over {MOST_BYTES // 1_000_000} MB, which is the limit for a skill.")


def list_contents(folder: Path, called: str = "") -> SkillContents:
    """Opens no file, and stops as soon as a limit is passed. Errors name the skill as `called`, or by its folder.

    `folder` itself may be a link. A link within it counts as what it points at, unless that is outside.
    """
    top = Path(os.path.realpath(folder))
    contents = SkillContents([], [], {})
    size = folders = 0
    # For each folder: how the names in it start, and the real folders on the way there.
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (top,))]
    while waiting:
        prefix, way = waiting.pop()
        try:
            for entry in os.listdir(way[-1]):
                name, real = prefix + entry, Path(os.path.realpath(way[-1] / entry))
                if is_ignored(entry):
                    contents.ignored.append(name)
                elif fault := _fault(entry, real, way):
                    contents.left_out[printable(name)] = fault
                elif real.is_dir():
                    folders += 1  # links between folders can multiply them with no file in any
                    waiting.append((f"{name}/", (*way, real)))
                else:
                    status = real.stat()
                    size += status.st_size
                    contents.files.append(ContentFile(name, real, status.st_size, bool(status.st_mode & 0o100)))
                count = max(len(contents.files) + len(contents.left_out), folders)
                require_within_limits(called or str(folder), count, size)
        except OSError as error:
            raise Problem(f"{folder / prefix} cannot be read: {error.strerror}.") from None
    contents.files.sort(key=lambda file: file.name)
    contents.ignored.sort()
    return contents


def _fault(entry: str, real: Path, way: tuple[Path, ...]) -> str:
    if printable(entry) != entry or "\n" in entry:
        return "its name holds control characters, or is not in UTF-8"
    if not real.is_relative_to(way[0]) or any(map(is_ignored, real.relative_to(way[0]).parts)):
        return "it is a link that leads out of the skill"
    if real in way or not os.path.exists(real):
        return "it is a link that is broken, or goes in a circle"
    if not (real.is_dir() or real.is_file()):
        return "it is not a regular file"
    return ""
