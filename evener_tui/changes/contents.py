"""The content store: one SQLite file for each working directory, in which content is found by its digest."""

from __future__ import annotations

import fcntl
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from evener_tui.changes.snapshot import Folder, Snapshot
from evener_tui.changes.versions import Change, Recording, digest_of
from evener_tui.config.folders import state_folder
from evener_tui.problem import Problem, too_new
from evener_tui.system.safe_write import make_private

FORMAT_VERSION = 2
TOTAL_LIMIT = 1 << 30
_BATCH_BYTES = 8 << 20  # other sessions wait while a batch is written

LATEST = ""  # in the place of a session's id: the snapshot that the last one to close has left
_SAMPLE_BYTES = 4096

# It also upgrades format 1, whose `snapshot` only spared reading files again.
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS contents (digest BLOB PRIMARY KEY, packed BLOB NOT NULL);
DROP TABLE IF EXISTS snapshot;
CREATE TABLE IF NOT EXISTS snapshots (session TEXT, path BLOB, folder BLOB NOT NULL, PRIMARY KEY (session, path));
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
    """For one thread at a time. Content stays while a session holds it, or while a snapshot has it."""

    def __init__(self, path: Path, *, alone: bool = False) -> None:
        """Nothing is pruned while a store is open. With `alone`, raises `BlockingIOError` if anyone has it open."""
        self.path = path
        self._unsaved: dict[bytes, bytes] = {}
        self._unsaved_bytes = 0
        self.failures = 0  # with each, content that `put` was given may have been lost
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
                    raise too_new(path)
                if version < FORMAT_VERSION:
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
            self.failures += 1
            self._size = self.path.stat().st_size if self.path.exists() else 0
            raise Problem(f"{self.path} cannot be used: {error}.") from None
        finally:
            self._unsaved, self._unsaved_bytes = {}, 0

    @property
    def is_full(self) -> bool:
        return self._size >= TOTAL_LIMIT

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def has(self, digest: bytes) -> bool:
        return digest in self._unsaved or self._one("SELECT 1 FROM contents WHERE digest = ?", digest) is not None

    def put(self, data: bytes) -> bytes:
        digest = digest_of(data)
        if not self.has(digest):
            packed = self._unsaved[digest] = _packed(data)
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

    def keep(self, session_id: str, recording: Recording, *, forever: bool = False) -> str:
        """Saves a recording, and holds it and its content for the session. Returns its digest."""
        record = self.put(msgspec.msgpack.encode(recording))
        digests = {version.digest for each in recording.changes for version in (each.before, each.after) if version}
        since = math.inf if forever else time.time()
        with self.transaction() as database:
            database.executemany(
                "INSERT INTO holds VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET since = max(since, excluded.since)",
                ((session_id, digest, since) for digest in sorted({record, *digests})),
            )
        return record.decode()

    def recording(self, record: str) -> Recording:
        found: Recording | list[Change] = msgspec.msgpack.decode(
            self.get(record.encode()), type=Recording | list[Change]
        )
        return found if isinstance(found, Recording) else Recording(found)  # format 1 has only the changes

    def share(self, session_id: str, fork_id: str) -> None:
        with self.transaction() as database:
            query = "INSERT OR IGNORE INTO holds SELECT ?, digest, since FROM holds WHERE session = ?"
            database.execute(query, (fork_id, session_id))

    def snapshot(self, session_id: str) -> Snapshot:
        with self.transaction() as database:
            rows = database.execute("SELECT path, folder FROM snapshots WHERE session = ?", (session_id,))
            return Snapshot({path: folder_from(packed) for path, packed in rows})

    def latest_snapshot(self) -> Snapshot:
        """Anyone's. It spares a new process from reading every file."""
        with self.transaction() as database:
            newest = database.execute("SELECT session FROM snapshots ORDER BY rowid DESC LIMIT 1").fetchall()
        return self.snapshot(newest[0][0]) if newest else Snapshot()

    def save_snapshot(self, session_id: str, snapshot: Snapshot, saved: Snapshot | None) -> None:
        """Writes only what differs from the one that was `saved` last."""
        known = saved.folders if saved else {}
        rows = [
            (session_id, path, msgspec.msgpack.encode(folder))
            for path, folder in snapshot.folders.items()
            if known.get(path) is not folder
        ]
        gone = [(session_id, path) for path in known.keys() - snapshot.folders.keys()]
        with self.transaction() as database:
            if saved is None:
                database.execute("DELETE FROM snapshots WHERE session = ?", (session_id,))
            database.executemany("DELETE FROM snapshots WHERE session = ? AND path = ?", gone)
            database.executemany("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", rows)

    def hand_on_snapshot(self, session_id: str) -> None:
        """For a session that closes with nothing left to record."""
        with self.transaction() as database:
            if database.execute("SELECT 1 FROM snapshots WHERE session = ? LIMIT 1", (session_id,)).fetchall():
                database.execute("DELETE FROM snapshots WHERE session = ?", (LATEST,))
                database.execute("UPDATE snapshots SET session = ? WHERE session = ?", (LATEST, session_id))

    def _one(self, query: str, digest: bytes) -> bytes | None:
        try:
            rows = self._database.execute(query, (digest,)).fetchall()
        except sqlite3.Error as error:
            raise Problem(f"{self.path} cannot be used: {error}.") from None
        return rows[0][0] if rows else None


def folder_from(packed: bytes) -> Folder:
    return msgspec.msgpack.decode(packed, type=Folder)


def _packed(data: bytes) -> bytes:
    """Photos and archives do not shrink, and trying would take most of a scan's time."""
    middle = data[len(data) // 2 :][:_SAMPLE_BYTES] if len(data) > 16 * _SAMPLE_BYTES else b""
    is_dense = len(zlib.compress(middle, 1)) > 0.95 * len(middle) if middle else False
    return zlib.compress(data, 0 if is_dense else 1)
