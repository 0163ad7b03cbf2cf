"""A note of the commands and jobs that a session is recording, so that its next run can finish that after a kill.

It is not synced, which would slow every command. After a power cut, a rewind says that the command was not recorded.
"""

from __future__ import annotations

import os
from contextlib import suppress

import msgspec

from evener_tui.changes.ownership import Work
from evener_tui.changes.scanner import Aside
from evener_tui.config.folders import under_way_path
from evener_tui.system.safe_write import write_atomically

FORMAT_VERSION = 1
HEARTBEAT_SECONDS = 1


class UnderWay(msgspec.Struct):
    works: list[Work]
    aside: Aside
    events: int  # how many the journal had; what it has of these works after that is recorded already
    version: int = FORMAT_VERSION


def save(session_id: str, under_way: UnderWay) -> None:
    """A kill leaves this note or the one before it, whose commands may still be running."""
    if not under_way.works:
        forget(session_id)
        return
    try:
        write_atomically(under_way_path(session_id), msgspec.msgpack.encode(under_way), sync=False)
    except OSError:
        forget(session_id)


def forget(session_id: str) -> None:
    with suppress(OSError):
        under_way_path(session_id).unlink()


def beat(session_id: str) -> None:
    """The note's time then tells when the session was killed."""
    with suppress(OSError):
        os.utime(under_way_path(session_id))


def load(session_id: str) -> UnderWay | None:
    path = under_way_path(session_id)
    with suppress(OSError, msgspec.DecodeError):
        under_way = msgspec.msgpack.decode(path.read_bytes(), type=UnderWay)
        for work in under_way.works:
            work.ended = work.ended or path.stat().st_mtime_ns + (HEARTBEAT_SECONDS * 10**9 * 3) // 2
            work.was_killed = True
        return under_way if under_way.version == FORMAT_VERSION else None
    return None
