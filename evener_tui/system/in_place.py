"""Overwriting a file that must stay the same file, because a process has it open or it has other names.

That is not atomic. So a note of the write is saved first, and the next start finishes one that a crash has torn.
The scratch file of an atomic write among the user's files gets a note too, so that the next start removes it.
"""

from __future__ import annotations

import fcntl
import io
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from evener_tui.system.safe_write import folder_at, held_open, make_private, write_at

FORMAT_VERSION = 1  # of every kind of note


class WriteNote(msgspec.Struct):
    """Its writer keeps it locked, and removes it when the write has ended."""

    version: int


N = TypeVar("N", bound=WriteNote)


class _Note(WriteNote):
    path: bytes
    inode: int
    before: bytes
    after: bytes


class _ScratchNote(WriteNote):
    path: bytes


@contextmanager
def scratch_name(folder: Path, notes: Path) -> Iterator[bytes]:
    """For a file in `folder` that the block removes, unless it is killed. It goes on even without a note."""
    name = f".evener-{os.urandom(6).hex()}"
    note_path = notes / f"{name[1:]}.scratch"
    with ExitStack() as stack:
        with suppress(OSError):
            make_private(notes)
            note = stack.enter_context(held_open(note_path, os.O_WRONLY | os.O_CREAT))
            stack.callback(note_path.unlink, missing_ok=True)
            fcntl.flock(note, fcntl.LOCK_EX)
            write_at(note, 0, msgspec.json.encode(_ScratchNote(FORMAT_VERSION, bytes(folder / name))))
        yield name.encode()


def _remove_scratch(note: _ScratchNote) -> None:
    path = Path(os.fsdecode(note.path))
    with suppress(FileNotFoundError), folder_at(path.parent) as folder:
        os.unlink(path.name, dir_fd=folder)


def is_being_written(descriptor: int) -> bool:
    """Whether any process has this file open for writing. Only Linux can tell, and only of the user's own files."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    try:
        # An open during the lease sends a signal, and the usual one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def overwrite(path: Path, before: bytes, after: bytes, notes: Path) -> None:
    """What a process has appended to `before` meanwhile is kept, behind `after`. `path` has no links in it."""
    note_path = make_private(notes) / f"{os.urandom(8).hex()}.json"
    with _opened(path) as file, open(os.open(note_path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        inode = os.fstat(file.fileno()).st_ino
        try:
            write_at(note.fileno(), 0, msgspec.json.encode(_Note(FORMAT_VERSION, bytes(path), inode, before, after)))
            os.fsync(note.fileno())
            now = file.readall()
            _rewrite(file.fileno(), now, after + now[len(before) :] if now.startswith(before) else after)
        except OSError:
            file.seek(0)
            if file.readall().startswith(before):
                note_path.unlink()
            raise
        note_path.unlink()


def finish_torn_writes(notes: Path) -> None:
    """A file that was not touched yet, or that someone has changed since, is left as it is."""
    finish_abandoned(notes.glob("*.json"), _Note, _finish)
    finish_abandoned(notes.glob("*.scratch"), _ScratchNote, _remove_scratch)


def finish_abandoned(note_paths: Iterable[Path], kind: type[N], finish: Callable[[N], None]) -> None:
    for note_path in note_paths:
        with suppress(OSError), note_path.open("rb") as saved:  # the note stays for a later start
            fcntl.flock(saved, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(msgspec.DecodeError):  # the kill came while the note was saved
                note = msgspec.json.decode(saved.read(), type=kind)
                if note.version > FORMAT_VERSION:
                    continue
                finish(note)
            note_path.unlink()


def _finish(note: _Note) -> None:
    with suppress(FileNotFoundError), _opened(Path(os.fsdecode(note.path))) as file:
        now = file.readall()
        if os.fstat(file.fileno()).st_ino != note.inode or now == note.before:
            return
        grown = note.before + note.after[len(note.before) :]
        differing = (at for at, (one, other) in enumerate(zip(now, note.after, strict=False)) if one != other)
        done = next(differing, min(len(now), len(note.after)))
        torn = note.after[:done] + grown[done:]
        if now.startswith(torn):
            _rewrite(file.fileno(), now, note.after + now[len(torn) :])
        elif now.startswith(note.before) and grown.startswith(now):
            _rewrite(file.fileno(), now, note.after)


def _opened(path: Path) -> io.FileIO:
    with folder_at(path.parent) as folder:
        return io.FileIO(os.open(path.name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "r+")


def _rewrite(descriptor: int, before: bytes, after: bytes) -> None:
    """The part that needs new room goes first, so a full disk is met before any old byte is lost."""
    try:
        write_at(descriptor, len(before), after[len(before) :])
    except OSError:
        os.ftruncate(descriptor, len(before))
        raise
    write_at(descriptor, 0, after[: len(before)])
    if len(after) < len(before):
        appended = os.pread(descriptor, max(0, os.fstat(descriptor).st_size - len(before)), len(before))
        write_at(descriptor, len(after), appended)
        os.ftruncate(descriptor, len(after) + len(appended))
    os.fsync(descriptor)
