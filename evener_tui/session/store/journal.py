"""A session's only store: an append-only file in which a line is a transaction.

The first line is the header. Each other is a JSON array: its time, then its events. Lines written in format 1 have
no time, and are otherwise the same.
"""

from __future__ import annotations

import codecs
import errno
import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from evener_tui.config.folders import state_folder
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol.events import FORMAT_VERSION, Event, SessionStarted
from evener_tui.system.safe_write import held_open, make_private
from evener_tui.text import one_line


class Transaction(NamedTuple):
    events: Sequence[Event]
    time: float  # seconds since the epoch; 0 for a line of format 1


class _Time(msgspec.Struct, tag="time", gc=False):
    at: float


# How the decoder reports a type, a value or a key that it has not heard of, in a line that is otherwise sound.
_UNHEARD_OF = lazy_regex(r"Invalid (enum )?value '|Object contains unknown field")
_OLD_VERSION = lazy_regex(rb'"version"\s*:\s*[1-%d]' % (FORMAT_VERSION - 1))
_HEADER_LIMIT = 64 << 10
_LONG, _TAIL = 2 << 20, 256 << 10  # bytes
SESSION_ID = lazy_regex(r"[\w-]{1,64}")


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


def session_exists(session_id: str) -> bool:
    return journal_path(session_id).exists()


def read_header(path: Path) -> SessionStarted:
    with path.open("rb") as file:
        line = file.readline(_HEADER_LIMIT)
    if not line.endswith(b"\n") and len(line) < _HEADER_LIMIT:
        raise NeverSaved(path)
    return _header(path, line)


def read_first_transaction(path: Path) -> list[Event]:
    """What was saved with the header: the options and the first input."""
    with path.open("rb") as file:
        return _events(_parse(path, file.readline() + file.readline())[0][1:])


def read_tail(path: Path) -> list[Event]:
    """The last events of a long journal. None of a short one, or if they cannot be read: opening it will say why."""
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        if file.seek(0, os.SEEK_END) > _LONG:
            file.seek(-_TAIL, os.SEEK_END)
            file.readline()
            return _events([_transaction(line) for line in _lines(file.read())])
    return []


def read_transactions(path: Path) -> list[Transaction]:
    """What was committed, without taking the lock."""
    return _parse(path, path.read_bytes())[0]


def read_events(path: Path) -> list[Event]:
    return _events(read_transactions(path))


def _events(transactions: Sequence[Transaction]) -> list[Event]:
    return [event for transaction in transactions for event in transaction.events]


def _header(path: Path, line: bytes) -> SessionStarted:
    line = line.removeprefix(codecs.BOM_UTF8)
    try:
        first = msgspec.json.decode(line, type=Annotated[list[msgspec.Raw], msgspec.Meta(min_length=1)])[0]
        version = msgspec.json.decode(first, type=_Versioned).version
        if version > FORMAT_VERSION:
            raise _newer(
                f"{path} is in journal format {version}, from a newer evener-tui; this one reads up to {FORMAT_VERSION}"
            )
        (header,) = msgspec.json.decode(line, type=tuple[SessionStarted])
    except (ValueError, RecursionError) as error:
        raise _damaged(path, 1, error) from None
    return msgspec.structs.replace(header, session_id=path.stem)  # so a copy is a session of its own


def _newer(finding: str) -> Problem:
    return Problem(f"{finding}. Upgrade to open it. The file is untouched.")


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


@cache
def _line_decoder() -> msgspec.json.Decoder[list[_Time | Event]]:
    return msgspec.json.Decoder(list[_Time | Event])


def _transaction(line: bytes) -> Transaction:
    parts = _line_decoder().decode(line)
    at = parts[0].at if parts and isinstance(parts[0], _Time) else 0.0
    return Transaction([part for part in parts if not isinstance(part, _Time)], at)


def _parse(path: Path, data: bytes) -> tuple[list[Transaction], int]:
    """The transactions, and how many bytes hold them."""
    transactions: list[Transaction] = []
    size = 0
    for number, line in enumerate(_lines(data), 1):
        try:
            if number == 1:
                header = _header(path, line)
                transactions.append(Transaction([header], header.created))
            elif not line.isspace():  # an editor's, after a repair
                transactions.append(_transaction(line))
        except (ValueError, RecursionError) as error:
            # A crash can leave a last line whose end reached the disk and whose middle did not.
            if b"\0" in line and b"\n" not in data[size + len(line) :]:
                break
            if _UNHEARD_OF.match(str(error)):
                raise _newer(f"{path} was written by a newer evener-tui: line {number} has {error}") from None
            raise _damaged(path, number, error) from None
        size += len(line)
    if not transactions:
        raise NeverSaved(path)
    return transactions, size


class Journal:
    """The one writer of a session's file."""

    def __init__(self, session_id: str) -> None:
        self.path = journal_path(session_id)
        self._descriptor: int | None = None
        self._size = 0
        self._old_version_at: int | None = None  # the offset of the header's version, until it is upgraded

    @property
    def exists(self) -> bool:
        return self._descriptor is not None

    def open(self) -> list[Transaction]:
        """Takes the lock, and returns what was committed."""
        with self._opening():
            data = self.path.read_bytes()
            transactions, self._size = _parse(self.path, data)
            if version := _OLD_VERSION.search(data, 0, data.index(b"\n")):
                self._old_version_at = version.end() - 1
        return transactions

    def claim(self) -> None:
        """Takes the lock, and reads nothing."""
        with self._opening():
            pass

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            self._lock(0)
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise SessionBusy(f"Session {self.path.stem} is open in another process. Quit that first.") from None
            if isinstance(error, OSError):
                raise Problem(f"{self.path} cannot be opened: {error.strerror}.") from None
            raise

    def append(self, events: Sequence[Event], header: SessionStarted | None = None) -> Transaction:
        """When this returns, the line is on disk. When it raises, nothing is. A `header` creates the file."""
        creating, now = header is not None, round(time.time(), 3)
        try:
            data = msgspec.json.encode([_Time(now), *events]) + b"\n"
            if creating:
                data = msgspec.json.encode([header]) + b"\n" + data
                make_private(self.path.parent)
                self._lock(os.O_CREAT | os.O_EXCL)
            self._write(data)
            if creating:
                with held_open(self.path.parent) as folder:
                    os.fsync(folder)
        except (OSError, UnicodeError) as error:
            self._undo(creating)
            cause = error.strerror if isinstance(error, OSError) else "the text is not valid Unicode"
            raise SaveFailed(f"Could not save to {self.path}: {cause}. Fix that, then try again.") from None
        self._size += len(data)
        return Transaction(events, now)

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
        if self._old_version_at is not None:
            # The whole upgrade is one byte, so it is atomic. It is on disk before any line that the old format lacks.
            os.pwrite(self._descriptor, b"%d" % FORMAT_VERSION, self._old_version_at)
            os.fsync(self._descriptor)
            self._old_version_at = None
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


class NoJournal(Journal):
    """For a session that is not kept: it writes nothing."""

    def append(self, events: Sequence[Event], header: SessionStarted | None = None) -> Transaction:
        return Transaction(events, time.time())
