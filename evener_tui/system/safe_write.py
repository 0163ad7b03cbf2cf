"""Giving a file new content so that a crash leaves the old bytes or the new ones."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evener_tui.problem import failing_as

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def make_private(folder: Path) -> Path:
    """Creates `folder`; it and every parent made on the way are the user's alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def held_open(path: Path | str | bytes, flags: int = os.O_RDONLY, *, dir_fd: int | None = None) -> Iterator[int]:
    """A descriptor that closes with the block. A file that it creates is the user's alone."""
    descriptor = os.open(path, flags, 0o600, dir_fd=dir_fd)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_folder(path: bytes, *, create: bool = False) -> int:
    """Walks down an absolute path without following links: a resolved one has none, unless one was slipped in."""
    descriptor = os.open("/", _FOLDER)
    try:
        for name in filter(None, path.split(b"/")):
            try:
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            except FileNotFoundError:
                if not create:
                    raise
                os.mkdir(name, dir_fd=descriptor)
                below = os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = below
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def folder_at(path: Path, *, create: bool = False) -> Iterator[int]:
    descriptor = open_folder(bytes(path), create=create)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, *, sync: bool = True) -> None:
    """For the program's own files, which are the user's alone."""
    with folder_at(make_private(path.parent).resolve()) as folder:
        replace_file(folder, os.fsencode(path.name), data, mode=0o600, sync=sync)


def save_file(path: Path, data: bytes) -> None:
    """As `write_atomically`, but it raises `Problem`."""
    with failing_as(f"{path} could not be saved"):
        write_atomically(path, data)


def create_file(path: Path, text: str) -> None:
    """For the user to edit and share, and never over another. Raises `Problem`."""
    with failing_as(f"{path} could not be created"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)


def replace_file(
    folder: int, name: bytes, data: bytes, *, mode: int | None = None, scratch: bytes = b"", sync: bool = True
) -> None:
    """Puts a new file in the place of `name`, with the old one's owner, ACL and, unless `mode` is given, mode.

    A caller that names the `scratch` file can remove what a crash has left of it.
    """
    scratch = scratch or b".evener-" + os.urandom(6).hex().encode()
    try:
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        old = None
    usual = old is None and mode is None  # the umask decides
    descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if usual else 0o600, dir_fd=folder)
    try:
        try:
            write_at(descriptor, 0, data)
            if old and stat.S_ISREG(old.st_mode):
                _inherit(descriptor, folder, name, old)
            if mode is not None:
                os.fchmod(descriptor, stat.S_IMODE(mode))
            if sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        os.replace(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(scratch, dir_fd=folder)
        raise


def write_at(descriptor: int, position: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(descriptor, rest, position)
        position, rest = position + written, rest[written:]


def _inherit(new: int, folder: int, name: bytes, status: os.stat_result) -> None:
    with suppress(PermissionError):  # only root may give a file away
        os.fchown(new, -1, status.st_gid)
        os.fchown(new, status.st_uid, -1)
    if hasattr(os, "listxattr"):  # Linux keeps an ACL as an attribute
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(PermissionError), held_open(name, flags, dir_fd=folder) as old:
            _copy_attributes(old, new)
    os.fchmod(new, stat.S_IMODE(status.st_mode))


def _copy_attributes(old: int, new: int) -> None:
    try:
        for attribute in os.listxattr(old):
            with suppress(PermissionError):  # such as a security label
                os.setxattr(new, attribute, os.getxattr(old, attribute))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
