"""The tokens of MCP servers, in a file that only the user can read."""

from __future__ import annotations

import time

import msgspec

from evener_tui.config.folders import logins_path
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    value: str  # the SDK's JSON
    expires: float | None = None

    @property
    def is_current(self) -> bool:
        return self.expires is None or self.expires > time.time()


class _Logins(StoredRecord):
    values: dict[str, _Stored] = {}  # by the SDK's key, which is a digest of the server's address among other things


def logins_stamp() -> int | None:
    """Differs after every change."""
    try:
        status = logins_path().stat()
    except OSError:
        return None
    return status.st_mtime_ns + status.st_ino


def stored_login(key: str) -> str | None:
    stored = load_record(logins_path(), _Logins).values.get(key)
    return stored.value if stored and stored.is_current else None


def replace_login(key: str, expected: str | None, value: str | None, seconds: int | None) -> bool:
    """Only if `expected` is what is stored, so that two sessions never both spend one refresh token."""
    with changing_record(logins_path(), _Logins) as record:
        record.values = {name: stored for name, stored in record.values.items() if stored.is_current}
        if (record.values[key].value if key in record.values else None) != expected:
            return False
        record.values.pop(key, None)
        if value is not None:
            record.values[key] = _Stored(value, None if seconds is None else time.time() + seconds)
    return True
