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
from evener_tui.tools.files.places import Place, legible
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
        similar = near_misses(place.path.name, map(legible, os.listdir(place.path.parent)))
    advice = f"Its folder has: {', '.join(similar)}." if similar else "Look for it with glob."
    return ToolError(f"{place.name} does not exist. {advice}")


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")


def _overwrite(folder: int, name: str, data: bytes) -> None:
    with open(os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "wb") as file:
        file.write(data)
        file.truncate()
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
