"""Who may be writing files on this machine: the commands, jobs and hooks of every session of this user.

Each is a small file that its session keeps locked. At its end the file is renamed, so that its name says when that was.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evener_tui.config.folders import state_folder
from evener_tui.rules.effects import Footprint
from evener_tui.system.safe_write import make_private

_KEPT_NS = 600 * 10**9  # after its end. A command that ran longer is not sure of much in any case.


class Writer(msgspec.Struct, frozen=True):
    session_id: str
    root: bytes
    began: int  # nanoseconds since the epoch
    footprint: Footprint
    label: str = ""  # "job 1", as its own session calls it. A call has none: its session records it.
    is_exact: bool = False  # it writes only what the footprint has
    job_id: str = ""
    pid: int = 0  # above all of its processes, if they may be idle for long
    version: int = 1


class Activity(NamedTuple):
    """Counts over some processes. They grow whenever one of them does that."""

    writes: int
    runs: int


class Busy(NamedTuple):
    writer: Writer
    wrote: bool  # maybe anywhere. Otherwise it counts only for the paths that it names.


def _folder() -> Path:
    return state_folder() / "writers"


class Writing:
    """Lists a writer until it is closed. If that fails, as on a full disk, others do not know of it."""

    def __init__(self, session_id: str, project: Path, footprint: Footprint, **more: Any) -> None:
        """`more` are fields of `Writer`."""
        self._id = f"{session_id}-{os.urandom(6).hex()}"
        self._writer = Writer(session_id, os.path.realpath(bytes(project)), time.time_ns(), footprint, **more)
        self._descriptor: int | None = None
        with suppress(OSError):
            self._descriptor = os.open(make_private(_folder()) / self._id, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self.change()

    def change(self, **fields: object) -> None:
        """A later line replaces the earlier ones."""
        self._writer = msgspec.structs.replace(self._writer, **fields)
        if self._descriptor is not None:
            with suppress(OSError):
                os.write(self._descriptor, msgspec.json.encode(self._writer) + b"\n")

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.rename(_folder() / self._id, _folder() / f"{self._id}.{time.time_ns()}")
            os.close(self._descriptor)
            self._descriptor = None


def tidy(deleted_session: str = "") -> None:
    """Removes the writers that ended long ago, and all of a session that was deleted."""
    with suppress(OSError):
        for name in os.listdir(_folder()):
            if name.rpartition("-")[0] == deleted_session:
                (_folder() / name).unlink()
            else:
                _remove_if_old(name)


def _remove_if_old(name: str) -> None:
    ended = name.partition(".")[2]
    if ended.isdecimal() and int(ended) < time.time_ns() - _KEPT_NS:
        (_folder() / name).unlink(missing_ok=True)


class Lookout:
    """Finds out who else has been busy in a project since it was made."""

    def __init__(self, root: bytes, session_id: str) -> None:
        self._root, self._session_id, self._since = root, session_id, time.time_ns()
        self._activity = {name: activity_of(each.pid) for name, each, _ in self._writers() if each.pid}

    def busy(self, until: int) -> list[Busy]:
        """One that began after `until` counts only for the paths that it names."""
        found = []
        for name, writer, has_ended in self._writers():
            before, now = self._activity.get(name), None if has_ended or not writer.pid else activity_of(writer.pid)
            is_idle = now is not None and now == before
            if not is_idle and (writer.label or writer.session_id != self._session_id):
                wrote = not (before and now) or before.writes != now.writes
                found.append(Busy(writer, wrote and writer.began <= until and not writer.is_exact))
        return found

    def _writers(self) -> Iterator[tuple[str, Writer, bool]]:
        """Those that had not ended when this was made."""
        for _ in range(5):  # one that ends meanwhile is no longer under the name that was listed
            with suppress(OSError):
                names = os.listdir(_folder())
                yield from [each for name in names if (each := self._read(name))]
                return

    def _read(self, name: str) -> tuple[str, Writer, bool] | None:
        writer_id, _, ended = name.partition(".")
        if ended.isdecimal() and int(ended) < self._since:
            _remove_if_old(name)
            return None
        with open(_folder() / name, "rb") as file:
            lines = file.read().split(b"\n")[:-1]
            if lines and not ended:
                with suppress(BlockingIOError):  # only if its session was killed does nobody hold it
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    os.unlink(file.name)
                    return None
        try:
            writer = msgspec.json.decode(lines[-1], type=Writer)
        except (IndexError, msgspec.DecodeError):  # it is only just beginning
            return None
        roots = writer.root + b"/", self._root + b"/"
        return (writer_id, writer, bool(ended)) if max(roots, key=len).startswith(min(roots, key=len)) else None


def activity_of(pid: int) -> Activity | None:
    """Of a process and all below it, with those that have ended. Nothing where the system does not tell."""
    writes = runs = 0
    waiting = [str(pid)]
    try:
        while waiting:
            folder = f"/proc/{waiting.pop()}"
            writes += int(Path(folder, "io").read_bytes().partition(b"syscw:")[2].split()[0])
            for task in Path(folder, "task").iterdir():
                runs += int((task / "schedstat").read_bytes().split()[0])
                waiting += (task / "children").read_text().split()
    except (OSError, IndexError, ValueError):
        return None
    return Activity(writes, runs)
