"""Opening and replacing the very file that was judged, even if links are changed meanwhile."""

from __future__ import annotations

import errno
import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evener_tui.config.folders import torn_writes_folder
from evener_tui.system.in_place import is_being_written, overwrite, scratch_name
from evener_tui.system.safe_write import folder_at, replace_file
from evener_tui.text import near_misses
from evener_tui.tools.files.places import Place, legible_name
from evener_tui.tools.tool import ToolError

EDIT_LIMIT = 8 << 20
SNIFF_SIZE = 8192


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def line_count(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:SNIFF_SIZE]


def open_regular(path: Path) -> io.BufferedReader:
    """Opens a resolved path. FIFOs and devices are refused unopened, since opening can block or act."""
    with folder_at(path.parent) as folder:
        name = path.name or "."
        _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False))
        return open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")


def replace(path: Path, before: bytes | None, after: bytes, mode: int | None = None) -> None:
    """Gives a resolved path new content. It stays the same file if it has other names, or a process writes to it."""
    if before is not None:
        with open_regular(path) as file:
            is_shared = os.fstat(file.fileno()).st_nlink > 1 or is_being_written(file.fileno())
        if is_shared:
            overwrite(path, before, after, torn_writes_folder())
            return
    with folder_at(path.parent, create=True) as folder, scratch_name(path.parent, torn_writes_folder()) as scratch:
        replace_file(folder, os.fsencode(path.name), after, mode=mode, scratch=scratch)


@contextmanager
def explained(place: Place, verb: str) -> Iterator[None]:
    """Turns the system's errors about `place` into ones that a model can act on."""
    try:
        yield
    except FileNotFoundError:
        raise missing(place) from None
    except IsADirectoryError:
        raise ToolError(f"{place.name} is a folder. List it with read_file.") from None
    except OSError as error:
        raise ToolError(f"{place.name} cannot be {verb}: {error.strerror}.") from None


def missing(place: Place) -> ToolError:
    similar: list[str] = []
    with suppress(OSError):
        similar = near_misses(place.path.name, map(legible_name, os.listdir(place.path.parent)))
    advice = [f"Its folder has: {', '.join(similar)}."] if similar else []
    if namesake := _in_working_directory(place):
        advice.insert(0, f"The working directory has {namesake}: if you mean that, give the path {namesake}.")
    return ToolError(f"{place.name} does not exist. {' '.join(advice) or 'Look for it with glob.'}")


def _in_working_directory(place: Place) -> str:
    """The longest end of the path that exists there. Small models put a skill's folder before a project's path."""
    names = place.path.parts
    for start in range(1, len(names)):
        path = place.cwd.joinpath(*names[start:])
        if os.path.exists(path) and place.policy.access(path) != "none":
            return legible_name(os.path.join(*names[start:]))
    return ""


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
