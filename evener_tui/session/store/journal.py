"""A session's only store: an append-only file in which a line is a transaction."""

from __future__ import annotations

import codecs
import errno
import fcntl
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from evener_tui.config.folders import make_private, state_folder
from evener_tui.problem import Problem
from evener_tui.protocol.events import FORMAT_VERSION, Event, SessionStarted
from evener_tui.text import one_line

_LINE = msgspec.json.Decoder(list[Event])
_HEADER_LIMIT = 64 << 10
SESSION_ID = re.compile(r"[\w-]{1,64}")


class SaveFailed(Problem):
    """Nothing was recorded, so the same thing can be tried again."""


class SessionBusy(Problem):
    """Another process holds the journal."""


class NeverSaved(Problem):
    """A crash came before the first line was whole, so nothing in the file was ever acknowledged."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} holds no session: it was cut before anything was saved. Start a new one.")


class _Versioned(msgspec.Struct):
    version: int


def sessions_folder() -> Path:
    return state_folder() / "sessions"


def journal_path(session_id: str) -> Path:
    if not SESSION_ID.fullmatch(session_id):
        raise Problem(f"`{one_line(session_id, 80)}` is not a session id. `evener-tui sessions` lists them.")
    return sessions_folder() / f"{session_id}.jsonl"


def read_header(path: Path) -> SessionStarted:
    with path.open("rb") as file:
        line = file.readline(_HEADER_LIMIT)
    if not line.endswith(b"\n") and len(line) < _HEADER_LIMIT:
        raise NeverSaved(path)
    return _header(path, line)


def read_first_transaction(path: Path) -> list[Event]:
    """What was saved with the header: the options and the first input."""
    with path.open("rb") as file:
        return _parse(path, file.readline() + file.readline())[0][1:]


def read_events(path: Path) -> list[Event]:
    """The committed events, without taking the lock."""
    return _parse(path, path.read_bytes())[0]


def _header(path: Path, line: bytes) -> SessionStarted:
    line = line.removeprefix(codecs.BOM_UTF8)
    try:
        first = msgspec.json.decode(line, type=Annotated[list[msgspec.Raw], msgspec.Meta(min_length=1)])[0]
        version = msgspec.json.decode(first, type=_Versioned).version
        if version > FORMAT_VERSION:
            raise Problem(
                f"{path} is in journal format {version}, from a newer evener-tui; this one reads up to "
                f"{FORMAT_VERSION}. Upgrade to open it. The file is untouched."
            )
        (header,) = msgspec.json.decode(line, type=tuple[SessionStarted])
    except (ValueError, RecursionError) as error:
        raise _damaged(path, 1, error) from None
    return msgspec.structs.replace(header, session_id=path.stem)  # so a copy is a session of its own


def _damaged(path: Path, line: int, error: Exception) -> Problem:
    return Problem(
        f"{path} is damaged at line {line} ({error}). The file is untouched. "
        "To resume from before the damage, keep a copy and delete that line and all after it."
    )


def _lines(data: bytes) -> Iterator[bytes]:
    """Whole lines only: what follows the last newline was never committed."""
    at = 0
    while end := data.find(b"\n", at) + 1:
        yield data[at:end]
        at = end


def _parse(path: Path, data: bytes) -> tuple[list[Event], int]:
    """The events, and how many bytes hold them."""
    events: list[Event] = []
    size = 0
    for number, line in enumerate(_lines(data), 1):
        try:
            if number == 1:
                events.append(_header(path, line))
            elif not line.isspace():  # an editor's, after a repair
                events += _LINE.decode(line)
        except (ValueError, RecursionError) as error:
            # A crash can leave a last line whose end reached the disk and whose middle did not.
            if b"\0" in line and b"\n" not in data[size + len(line) :]:
                break
            raise _damaged(path, number, error) from None
        size += len(line)
    if not events:
        raise NeverSaved(path)
    return events, size


class Journal:
    """The one writer of a session's file."""

    def __init__(self, session_id: str) -> None:
        self.path = journal_path(session_id)
        self._descriptor: int | None = None
        self._size = 0

    @property
    def exists(self) -> bool:
        return self._descriptor is not None

    def open(self) -> list[Event]:
        """Takes the lock, and returns what was committed."""
        try:
            self._lock(0)
            events, self._size = _parse(self.path, self.path.read_bytes())
        except BaseException as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise SessionBusy(f"Session {self.path.stem} is open in another process. Quit that first.") from None
            if isinstance(error, OSError):
                raise Problem(f"{self.path} cannot be opened: {error.strerror}.") from None
            raise
        return events

    def append(self, *transactions: Sequence[Event]) -> None:
        """When this returns, the lines are on disk. When it raises, none of them is."""
        creating = self._descriptor is None
        try:
            data = b"".join(msgspec.json.encode(events) + b"\n" for events in transactions)
            if creating:
                make_private(self.path.parent)
                self._lock(os.O_CREAT | os.O_EXCL)
            self._write(data)
            if creating:
                _sync_folder(self.path.parent)
        except (OSError, UnicodeError) as error:
            self._undo(creating)
            cause = error.strerror if isinstance(error, OSError) else "the text is not valid Unicode"
            raise SaveFailed(f"Could not save to {self.path}: {cause}. Fix that, then try again.") from None
        self._size += len(data)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _lock(self, flags: int) -> None:
        self._descriptor = os.open(self.path, os.O_WRONLY | flags, 0o600)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _write(self, data: bytes) -> None:
        assert self._descriptor is not None
        status = os.fstat(self._descriptor)
        if status.st_nlink == 0:
            raise OSError(errno.ENOENT, "the file was deleted or replaced while its session was open")
        if status.st_size != self._size:
            os.ftruncate(self._descriptor, self._size)  # a torn tail
        written = 0
        while written < len(data):
            written += os.pwrite(self._descriptor, data[written:], self._size + written)
        os.fsync(self._descriptor)

    def _undo(self, creating: bool) -> None:
        if self._descriptor is None:
            return
        with suppress(OSError):  # the next write cuts the tail in any case
            os.ftruncate(self._descriptor, self._size)
        if creating:
            self.close()
            with suppress(OSError):
                self.path.unlink()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
