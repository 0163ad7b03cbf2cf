"""The content store: one SQLite file for each working directory, in which content is found by its digest."""

from __future__ import annotations

import fcntl
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from evener_tui.changes.versions import Change, Version, digest_of
from evener_tui.config.folders import make_private, state_folder
from evener_tui.problem import Problem

FORMAT_VERSION = 1
TOTAL_LIMIT = 1 << 30
_BATCH_BYTES = 8 << 20  # other sessions wait while a batch is written

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS contents (digest BLOB PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS snapshot (path BLOB PRIMARY KEY, signature BLOB, mode INTEGER, digest BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS holds (session TEXT, digest BLOB, since REAL, PRIMARY KEY (session, digest)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Pruned(Problem):
    """The store no longer has that content."""


def stores_folder() -> Path:
    return state_folder() / "changes"


def store_path(cwd: str) -> Path:
    return stores_folder() / f"{digest_of(os.fsencode(cwd))[:16].decode()}.sqlite"


class Contents:
    """For one thread at a time. Content stays while a session holds it, or while the latest snapshot has it."""

    def __init__(self, path: Path, *, alone: bool = False) -> None:
        """Nothing is pruned while a store is open. With `alone`, raises `BlockingIOError` if anyone has it open."""
        self.path = path
        self._unsaved: dict[bytes, bytes] = {}
        self._unsaved_bytes = 0
        make_private(path.parent)
        self._lock = os.open(path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            if not path.exists():
                path.touch(0o600)
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            with self.transaction() as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise Problem(f"{path} was written by a newer evener-tui. Upgrade to use it.")
                if not version:
                    database.executescript(_SCHEMA)
        except BaseException:
            os.close(self._lock)
            raise
        self._size = path.stat().st_size

    def close(self) -> None:
        self._database.close()
        os.close(self._lock)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What `put` was given is on disk when the block ends."""
        try:
            with self._database as database:
                if self._unsaved:
                    database.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", self._unsaved.items())
                yield database
        except sqlite3.Error as error:
            raise Problem(f"{self.path} cannot be used: {error}.") from None
        finally:
            self._unsaved, self._unsaved_bytes = {}, 0

    @property
    def is_full(self) -> bool:
        return self._size >= TOTAL_LIMIT

    def has(self, digest: bytes) -> bool:
        return digest in self._unsaved or self._one("SELECT 1 FROM contents WHERE digest = ?", digest) is not None

    def put(self, data: bytes) -> bytes:
        digest = digest_of(data)
        if not self.has(digest):
            packed = self._unsaved[digest] = zlib.compress(data, 1)
            self._size += len(packed)
            self._unsaved_bytes += len(packed) + 1024
            if self._unsaved_bytes > _BATCH_BYTES:
                with self.transaction():
                    pass
        return digest

    def get(self, digest: bytes) -> bytes:
        packed = self._unsaved.get(digest) or self._one("SELECT packed FROM contents WHERE digest = ?", digest)
        if packed is None:
            raise Pruned("its record has been pruned")
        try:
            return zlib.decompress(packed)
        except zlib.error:
            raise Pruned("its record is damaged") from None

    def keep(self, session_id: str, changes: Sequence[Change], *, forever: bool = False) -> str:
        """Saves a list of changes, and holds it and its content for the session. Returns the list's digest."""
        record = self.put(msgspec.msgpack.encode(changes))
        versions = (version for each in changes for version in (each.before, each.after) if version)
        since = math.inf if forever else time.time()
        with self.transaction() as database:
            database.executemany(
                "INSERT INTO holds VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET since = max(since, excluded.since)",
                ((session_id, digest, since) for digest in {record, *(each.digest for each in versions)}),
            )
        return record.decode()

    def changes(self, record: str) -> list[Change]:
        return msgspec.msgpack.decode(self.get(record.encode()), type=list[Change])

    def share(self, session_id: str, fork_id: str) -> None:
        with self.transaction() as database:
            query = "INSERT OR IGNORE INTO holds SELECT ?, digest, since FROM holds WHERE session = ?"
            database.execute(query, (fork_id, session_id))

    def snapshot(self) -> dict[bytes, tuple[bytes, Version]]:
        """By path, what a file held when it had that signature. It spares a new process from reading every file."""
        with self.transaction() as database:
            rows = database.execute("SELECT * FROM snapshot")
            return {path: (signature, Version(mode, digest)) for path, signature, mode, digest in rows}

    def update_snapshot(self, read: Iterable[tuple[bytes, bytes, Version]], gone: Iterable[bytes]) -> None:
        with self.transaction() as database:
            database.executemany("DELETE FROM snapshot WHERE path = ?", ((path,) for path in gone))
            rows = ((path, signature, version.mode, version.digest) for path, signature, version in read)
            database.executemany("INSERT OR REPLACE INTO snapshot VALUES (?, ?, ?, ?)", rows)

    def _one(self, query: str, digest: bytes) -> bytes | None:
        try:
            rows = self._database.execute(query, (digest,)).fetchall()
        except sqlite3.Error as error:
            raise Problem(f"{self.path} cannot be used: {error}.") from None
        return rows[0][0] if rows else None
