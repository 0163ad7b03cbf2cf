"""Removing the revisions of plugins that no session needs any more."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from evener_tui.appwire.transport.sockets import live_sessions, socket_path
from evener_tui.extensions.plugins.plugins import old_revisions
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.session.store.journal import sessions_folder

_OPENING_SECONDS = 60  # a session finds its plugins before it has a socket


def prune(transaction: StoreTransaction) -> list[Path]:
    """Returns those that went. One stays if a journal names it, or if a live session may have it in its catalog."""
    old = old_revisions()
    began = min(_live_session_starts(), default=float("inf")) if old else 0
    # Only the revision is looked for, since a journal may spell the path to the store in another way.
    unused = {place: place.name.encode() for place, replaced in old.items() if replaced < began}
    for journal in sessions_folder().glob("*.jsonl"):
        if not unused:
            break
        try:
            data = journal.read_bytes()
        except FileNotFoundError:
            continue
        except OSError:
            return []  # it could name any of them
        unused = {place: name for place, name in unused.items() if b"/" + name not in data}
    for place in unused:
        transaction.discard(place)
    return list(unused)


def _live_session_starts() -> list[float]:
    times = []
    for session_id in live_sessions():
        with suppress(FileNotFoundError):  # it has just ended
            times.append(socket_path(session_id).stat().st_mtime - _OPENING_SECONDS)
    return times
