"""Reading and changing the paths that a record names. No link is ever followed, so no other path is reached."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evener_tui.changes import coverage
from evener_tui.changes.project import Project
from evener_tui.changes.versions import Version, digest_of, unrecorded
from evener_tui.config.folders import torn_writes_folder
from evener_tui.system.in_place import is_being_written, overwrite
from evener_tui.system.safe_write import held_open, open_folder, replace_file

_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_SCRATCH = b".evener-restoring"
_OPEN_FOLDERS = 64


class Found(NamedTuple):
    """What is at a path now."""

    version: Version | None = None
    data: bytes = b""
    status: os.stat_result | None = None
    is_open: bool = False  # some process may write to it


def read_known(absolute: bytes, status: os.stat_result) -> tuple[bytes, os.stat_result]:
    """The content of a file or link that had `status` a moment ago, and its status once it has been read."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(absolute), status
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    descriptor = os.open(absolute, _READING)
    try:
        return _read(descriptor, status.st_size), os.fstat(descriptor)
    finally:
        os.close(descriptor)


def _read(descriptor: int, size: int) -> bytes:
    """`size` is only what it had a moment ago."""
    data = os.read(descriptor, size + 1)
    while len(data) != size and len(data) <= coverage.LARGE_LIMIT and (more := os.read(descriptor, 1 << 20)):
        data += more
    return data


class Tree:
    """It keeps the latest folders open, so it must be closed."""

    def __init__(self, project: Project, *, sync: bool = True) -> None:
        """Without `sync`, no file is synced as it is written."""
        self._project, self._sync = project, sync
        self._folders: dict[bytes, int] = {}
        self._visited: set[bytes] = set()

    def close(self) -> None:
        while self._folders:
            os.close(self._folders.popitem()[1])

    def read(self, path: bytes, limit: int = coverage.LARGE_LIMIT) -> Found:
        """A path below a link or a file holds nothing. What is over `limit`, unreadable or a device is not recorded."""
        try:
            folder, name = self._place(path)
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return Found()
            raise
        if stat.S_ISDIR(status.st_mode):
            return Found(Version(status.st_mode), b"", status)
        if stat.S_ISLNK(status.st_mode):
            data = os.readlink(name, dir_fd=folder)
            return Found(Version(stat.S_IFLNK, digest_of(data)), data, status)
        if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            with suppress(PermissionError), held_open(name, _READING, dir_fd=folder) as descriptor:
                data = _read(descriptor, status.st_size)
                return Found(Version(status.st_mode, digest_of(data)), data, status, is_being_written(descriptor))
        return Found(unrecorded(status), b"", status)

    def names_in(self, path: bytes) -> list[bytes]:
        return os.listdir(self._project.absolute(path))

    def remove(self, path: bytes, version: Version) -> None:
        """A folder goes only if it is empty."""
        folder, name = self._place(path)
        if stat.S_ISDIR(version.mode):
            os.rmdir(name, dir_fd=folder)
            self.close()
        else:
            os.unlink(name, dir_fd=folder)

    def move(self, source: bytes, target: bytes) -> None:
        if len(self._folders) > _OPEN_FOLDERS - 2:  # so that opening the second does not close the first
            self.close()
        (old_folder, old_name), (new_folder, new_name) = self._place(source), self._place(target, create=True)
        os.rename(old_name, new_name, src_dir_fd=old_folder, dst_dir_fd=new_folder)

    def set_mode(self, path: bytes, mode: int) -> None:
        folder, name = self._place(path)
        if not stat.S_ISLNK(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
            os.chmod(name, stat.S_IMODE(mode), dir_fd=folder)

    def write(self, path: bytes, version: Version, data: bytes) -> None:
        """After a crash the path holds what it did before, or all of this. A new folder is left open to its owner."""
        folder, name = self._place(path, create=True)
        if stat.S_ISDIR(version.mode):
            os.mkdir(name, stat.S_IMODE(version.mode) | stat.S_IRWXU, dir_fd=folder)
        elif stat.S_ISLNK(version.mode):
            os.symlink(data, _SCRATCH, dir_fd=folder)
            os.replace(_SCRATCH, name, src_dir_fd=folder, dst_dir_fd=folder)
        else:
            replace_file(folder, name, data, mode=version.mode, scratch=_SCRATCH, sync=self._sync)

    def write_in_place(self, path: bytes, found: Found, version: Version, data: bytes) -> None:
        assert found.version
        if not found.version.mode & stat.S_IWUSR:
            self.set_mode(path, found.version.mode | stat.S_IWUSR)
        overwrite(Path(os.fsdecode(self._project.absolute(path))), found.data, data, torn_writes_folder())
        self.set_mode(path, version.mode)

    def sync(self) -> None:
        """Makes all that it has done outlast a power cut."""
        if not self._sync:
            os.sync()
            return
        for parent in self._visited:
            with suppress(OSError), held_open(parent or b"/", os.O_RDONLY | os.O_DIRECTORY) as folder:
                os.fsync(folder)

    def tidy(self, folder: bytes) -> None:
        """Removes what a crash while writing in `folder` may have left."""
        with suppress(OSError):
            os.unlink(_SCRATCH, dir_fd=self._place(os.path.join(folder, _SCRATCH))[0])

    def _place(self, path: bytes, *, create: bool = False) -> tuple[int, bytes]:
        parent, _, name = self._project.absolute(path).rpartition(b"/")
        if parent not in self._folders:
            if len(self._folders) >= _OPEN_FOLDERS:
                self.close()
            self._folders[parent] = open_folder(parent, create=create)
            self._visited.add(parent)
        return self._folders[parent], name
