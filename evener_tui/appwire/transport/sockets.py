"""The Unix socket on which a live session listens. Only its user can reach it."""

from __future__ import annotations

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evener_tui.config.folders import sockets_folder
from evener_tui.protocol.methods import MESSAGE_LIMIT
from evener_tui.system.safe_write import held_open, make_private

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

# An update can hold a largest input twice: as accepted, and as admitted.
ANSWER_LIMIT = 4 * MESSAGE_LIMIT
_LONGEST_ADDRESS = 100


def socket_path(session_id: str) -> Path:
    return sockets_folder() / f"{session_id}.sock"


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address must be short, and a home folder need not be."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    with held_open(path.parent) as folder:
        yield f"/proc/self/fd/{folder}/{path.name}"


async def listen(
    session_id: str, serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
) -> asyncio.Server:
    """The caller owns the session, so whatever is at its address is stale. The server is not started yet."""
    path = socket_path(session_id)
    make_private(path.parent).chmod(0o700)
    # It gets its name only once it listens, so that nobody can take it for stale in between.
    unready = path.with_suffix(".new")
    unready.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    try:
        with _address(unready) as address:
            listener.bind(address)
        unready.chmod(0o600)
        listener.listen()
        unready.rename(path)
    except OSError:
        listener.close()
        raise
    return await asyncio.start_unix_server(serve, sock=listener, limit=MESSAGE_LIMIT, start_serving=False)


def _dial(path: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.setblocking(False)
    try:
        with _address(path) as address:
            connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, ConnectionRefusedError):
            path.unlink(missing_ok=True)  # its process was killed
        return None
    return connection


async def connect(session_id: str) -> Streams | None:
    connection = _dial(socket_path(session_id))
    return await asyncio.open_unix_connection(sock=connection, limit=ANSWER_LIMIT) if connection else None


def is_live(session_id: str) -> bool:
    connection = _dial(socket_path(session_id))
    if connection:
        connection.close()
    return connection is not None


def sessions_with_sockets() -> set[str]:
    """It wakes no process, and so counts one that was killed until somebody dials it."""
    return {path.stem for path in sockets_folder().glob("*.sock")}


def live_sessions() -> set[str]:
    return set(filter(is_live, sessions_with_sockets()))
