"""The files that `run` is given: its output schema, its instructions, and the place for its result."""

from __future__ import annotations

import errno
import os
import tempfile
from pathlib import Path
from typing import Any

from evener_tui.cli.output import json_bytes, print_json
from evener_tui.problem import Problem, Unreadable
from evener_tui.system.files import decode_text, read_bytes
from evener_tui.system.json_text import parse_json
from evener_tui.system.safe_write import folder_at, replace_file
from evener_tui.text import printable


def read_instructions(written: str) -> str:
    try:
        return _text_of(written)
    except Unreadable as error:
        raise Problem(f"--instructions {written} {error}.") from None


def read_schema(written: str) -> dict[str, Any]:
    from evener_tui.system.json_schema import check_schema

    try:
        if written.lstrip().startswith("{") and not os.path.lexists(written):
            raise Problem("--output-schema takes a file's name. Save the schema in a file.")
        schema = parse_json(_text_of(written))
        if not isinstance(schema, dict):
            raise Unreadable("is not a JSON object; start it with {")
        check_schema(schema)
    except Unreadable as error:
        raise Problem(f"--output-schema {written} {error}.") from None
    return schema


def _text_of(written: str) -> str:
    if printable(written) != written:
        raise Unreadable("has a name that is not plain UTF-8 text; rename it")
    try:
        return decode_text(read_bytes(os.path.expanduser(written)))
    except FileNotFoundError:
        raise Unreadable("does not exist") from None


class ResultFile:
    """Raises `Problem` at once if it could not be written. Links are followed now, and none that the run makes."""

    def __init__(self, written: str) -> None:
        self._name = written
        # A pipe, /dev/null or /dev/stderr is written to, and must never be replaced.
        is_special = os.path.exists(written) and not os.path.isfile(written)
        self._is_stream = is_special or written.startswith(("/dev/std", "/dev/fd/"))
        self._path = Path(written if self._is_stream else os.path.realpath(os.path.expanduser(written)))
        if written == "-":
            return
        try:
            if os.path.isdir(self._path) or written.endswith("/"):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            if (self._is_stream or os.path.lexists(self._path)) and not os.access(self._path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            if not self._is_stream:
                tempfile.TemporaryFile(dir=self._path.parent).close()
        except OSError as error:
            raise self._failure(error) from None

    def write(self, result: object) -> None:
        if self._name == "-":
            print_json(result, indent=0)
            return
        try:
            if self._is_stream:
                with open(self._path, "ab") as stream:
                    stream.write(json_bytes(result, indent=0))
            else:
                with folder_at(self._path.parent, create=True) as folder:  # the run may have removed it
                    replace_file(folder, os.fsencode(self._path.name), json_bytes(result, indent=2))
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> Problem:
        return Problem(f"--result {self._name} cannot be written: {error.strerror}.")
