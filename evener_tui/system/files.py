"""Reading files that people write, and keeping the small records that the program writes."""

from __future__ import annotations

import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evener_tui.problem import BadFile, Problem, too_new
from evener_tui.problem import Unreadable as Unreadable
from evener_tui.system.json_text import BadJson, parse_json
from evener_tui.system.safe_write import save_file

FILE_LIMIT = 4 << 20
PLACEHOLDER_MODE = 0o1700  # of an empty folder that the sandbox of release 0.2 put in the project


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns an `Unreadable` into a `BadFile`, which can be shown as it is."""
    try:
        yield
    except Unreadable as error:
        raise BadFile(path, error) from None


def is_placeholder(path: Path | str) -> bool:
    """A crash could leave one behind."""
    with suppress(OSError):
        return os.lstat(path).st_mode & ~stat.S_ISGID == stat.S_IFDIR | PLACEHOLDER_MODE
    return False


def read_bytes(path: Path | str, limit: int = FILE_LIMIT) -> bytes:
    """A regular file's bytes. Only a missing file raises `FileNotFoundError`."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            if is_placeholder(path):
                raise FileNotFoundError(path)
            raise Unreadable("is not a regular file; replace it with one")
        if status.st_size > limit:
            raise Unreadable(f"is {status.st_size:,} bytes, over the limit of {limit >> 20} MiB; make it smaller")
        with open(path, "rb") as file:
            data = file.read(status.st_size + 1)
            if len(data) > status.st_size:  # files under /proc claim to be empty, and some never end
                data += file.read(limit)
        if len(data) > limit:
            raise Unreadable(f"is over the limit of {limit >> 20} MiB; make it smaller")
        return data
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror}); check its permissions and links") from None


def bytes_or_empty(path: Path) -> bytes:
    """For another program's file, such as git's, that may be missing or unreadable."""
    with suppress(OSError, Problem, ValueError):
        return read_bytes(path, 64 << 20)
    return b""


def may_hold(path: Path, pattern: str) -> bool:
    """Searches a file that could not be parsed, in any case and encoding. True if it cannot be opened."""
    try:
        data = read_bytes(path).replace(b"\0", b"")  # which makes UTF-16 searchable
    except FileNotFoundError:
        return False
    except Unreadable:
        return True
    return re.search(pattern.encode(), data, re.IGNORECASE) is not None


def decode_text(data: bytes) -> str:
    """UTF-8 with or without a BOM, its lines ending in LF."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"is not in the UTF-8 encoding (line {line}); save it as UTF-8") from None
    if "\0" in text:
        raise Unreadable("holds NUL bytes, so its encoding is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_optional_text(path: Path) -> str | None:
    """The text of a file that need not exist."""
    try:
        with naming(path):
            return decode_text(read_bytes(path))
    except FileNotFoundError:
        return None


def read_toml(path: Path) -> dict[str, Any]:
    """The table in a file that need not exist. An error never quotes the file, which may hold keys."""
    if not (text := read_optional_text(path)):
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = ""
        # What an editor or a web page put in place of a space or a quote looks right on the screen.
        if place := re.search(r"at line (\d+), column (\d+)", str(error)):
            found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
            cause = "" if found.isascii() else f" The character there is {unicodedata.name(found, 'not ASCII')}."
            if found == "`":
                cause += " Remove the ``` lines around it."
        raise Problem(f"{path} is not valid TOML: {error}.{cause} Correct it and try again.") from None


def read_json(path: Path, limit: int = FILE_LIMIT) -> dict[str, Any]:
    """The object in a file that need not exist. Raises `Unreadable`, which never quotes the file."""
    try:
        found = parse_json(decode_text(read_bytes(path, limit)).rstrip() or "{}")
    except FileNotFoundError:
        if os.path.islink(path):
            raise Unreadable("is a broken link; restore what it points to, or remove it") from None
        return {}
    if not isinstance(found, dict):
        raise BadJson("it is not an object; start it with {")
    return found


class StoredRecord(msgspec.Struct, kw_only=True):
    """A stored JSON file. A subclass's default `version` is the newest that it reads."""

    version: int = 1


R = TypeVar("R", bound=StoredRecord)


def load_record(path: Path, kind: type[R]) -> R:
    """The record at `path`, or an empty one. A file that is not understood is never replaced."""
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=StoredRecord).version > kind().version:
            raise too_new(path)
        return msgspec.json.decode(data, type=kind)
    except FileNotFoundError:
        return kind()
    except (OSError, ValueError) as error:
        raise Problem(f"{path} cannot be read ({error}). Repair it or delete it.") from None


def save_record(path: Path, record: StoredRecord) -> None:
    save_file(path, msgspec.json.encode(record))
