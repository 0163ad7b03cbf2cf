"""Reading and replacing the paths of a project. No link is ever followed, so nothing outside it is reached."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evener_tui.changes.versions import FILE_LIMIT, UNRECORDED, Version, digest_of

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SCRATCH = b".evener-restoring"


def read_in(folder: int | None, name: bytes) -> tuple[Version, bytes]:
    """What is at a name in an open folder. What is too large, unreadable or a device comes back as not recorded."""
    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if stat.S_ISDIR(status.st_mode):
        return Version(status.st_mode), b""
    if stat.S_ISLNK(status.st_mode):
        data = os.readlink(name, dir_fd=folder)
        return Version(stat.S_IFLNK, digest_of(data)), data
    if stat.S_ISREG(status.st_mode) and status.st_size <= FILE_LIMIT:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(PermissionError), open(os.open(name, flags, dir_fd=folder), "rb", buffering=0) as file:
            data = file.readall()
            return Version(status.st_mode, digest_of(data)), data
    return unrecorded(status), b""


def unrecorded(status: os.stat_result) -> Version:
    return Version(status.st_mode, b"%s%d/%d" % (UNRECORDED, status.st_size, status.st_mtime_ns))


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, path: bytes) -> tuple[Version | None, bytes]:
        """A path below a link or a file holds nothing."""
        try:
            with self._parent(path) as (folder, name):
                return read_in(folder, name)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None, b""
            raise

    def remove(self, path: bytes, version: Version) -> None:
        """A folder goes only if it is empty."""
        with self._parent(path) as (folder, name):
            (os.rmdir if stat.S_ISDIR(version.mode) else os.unlink)(name, dir_fd=folder)

    def write(self, path: bytes, version: Version, data: bytes) -> None:
        """After a crash the path holds what it did before, or all of this."""
        with self._parent(path, create=True) as (folder, name):
            if stat.S_ISDIR(version.mode):
                os.mkdir(name, stat.S_IMODE(version.mode) | stat.S_IRWXU, dir_fd=folder)
                return
            try:
                if stat.S_ISLNK(version.mode):
                    os.symlink(data, _SCRATCH, dir_fd=folder)
                else:
                    _write_scratch(folder, name, version, data)
                os.replace(_SCRATCH, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                self.tidy(path)
                raise
            os.fsync(folder)

    def tidy(self, path: bytes) -> None:
        """Removes what a crash while writing `path` may have left."""
        with suppress(OSError), self._parent(path) as (folder, _):
            os.unlink(_SCRATCH, dir_fd=folder)

    @contextmanager
    def _parent(self, path: bytes, *, create: bool = False) -> Iterator[tuple[int, bytes]]:
        *folders, name = path.split(b"/")
        descriptor = os.open(self.root, FOLDER_FLAGS)
        try:
            for each in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(each, dir_fd=descriptor)
                below = os.open(each, FOLDER_FLAGS, dir_fd=descriptor)
                os.close(descriptor)
                descriptor = below
            yield descriptor, name
        finally:
            os.close(descriptor)


def _write_scratch(folder: int, name: bytes, version: Version, data: bytes) -> None:
    with open(os.open(_SCRATCH, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.write(data)
        file.flush()
        with suppress(FileNotFoundError, PermissionError):  # only root may give a file away
            old = os.stat(name, dir_fd=folder, follow_symlinks=False)
            os.fchown(file.fileno(), -1, old.st_gid)
            os.fchown(file.fileno(), old.st_uid, -1)
        os.fchmod(file.fileno(), stat.S_IMODE(version.mode))
        os.fsync(file.fileno())
