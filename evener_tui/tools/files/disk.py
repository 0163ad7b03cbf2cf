"""Opening and replacing the very file that was judged, even if links are changed meanwhile."""

from __future__ import annotations

import errno
import hashlib
import io
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evener_tui.text import near_misses
from evener_tui.tools.files.places import Place, legible_name
from evener_tui.tools.tool import ToolError

EDIT_LIMIT = 8 << 20
SNIFF_SIZE = 8192

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:SNIFF_SIZE]


def open_regular(path: Path) -> io.BufferedReader:
    """Opens a resolved path. FIFOs and devices are refused unopened, since opening can block or act."""
    with _folder(path.parent) as folder:
        name = path.name or "."
        _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False))
        return open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")


def replace(path: Path, data: bytes) -> None:
    """Gives a resolved path new content in one step, keeping its mode and owner."""
    with _folder(path.parent, create=True) as folder:
        try:
            status = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            status = None
        if status is not None and status.st_nlink > 1:
            _overwrite(folder, path.name, data)  # a new file would part it from its other names
            return
        scratch = f".evener-{secrets.token_hex(6)}"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        descriptor = os.open(scratch, flags, 0o666 if status is None else 0o600, dir_fd=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                if status is not None:
                    with suppress(PermissionError):  # only root may give a file away
                        os.fchown(descriptor, -1, status.st_gid)
                        os.fchown(descriptor, status.st_uid, -1)
                    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
                os.fsync(descriptor)
            os.replace(scratch, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(scratch, dir_fd=folder)
            raise


@contextmanager
def explained(place: Place, verb: str) -> Iterator[None]:
    """Turns the system's errors about `place` into ones that a model can act on."""
    try:
        yield
    except FileNotFoundError:
        raise missing(place) from None
    except IsADirectoryError:
        raise ToolError(f"{place.name} is a folder. List its files with glob.") from None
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


def _overwrite(folder: int, name: str, data: bytes) -> None:
    """The part that needs new room goes first, so a full disk is met before any old byte is lost."""
    with open(os.open(name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "r+b", buffering=0) as file:
        before = file.readall()
        try:
            _write_at(file, len(before), data[len(before) :])
            _write_at(file, 0, data[: len(before)])
            file.truncate(len(data))
        except OSError as error:
            with suppress(OSError):
                file.truncate(len(before))
                _write_at(file, 0, before)
            file.seek(0)
            if file.readall() != before:  # a file system that copies on write needs room even to put it back
                raise OSError(error.errno, f"{error.strerror}, and it is now partly overwritten") from None
            raise


def _write_at(file: io.FileIO, position: int, data: bytes) -> None:
    file.seek(position)
    while data:
        data = data[file.write(data) :]
    os.fsync(file.fileno())


@contextmanager
def _folder(path: Path, *, create: bool = False) -> Iterator[int]:
    """Walks down without following links: a resolved path has none, unless one was slipped in since."""
    descriptor = os.open("/", _FOLDER)
    try:
        for name in path.parts[1:]:
            try:
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            except FileNotFoundError:
                if not create:
                    raise
                os.mkdir(name, dir_fd=descriptor)
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = below
        yield descriptor
    finally:
        os.close(descriptor)
