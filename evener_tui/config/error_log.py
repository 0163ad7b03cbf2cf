"""The log of internal errors: tracebacks for a bug report, bounded in size and free of secrets."""

from __future__ import annotations

import os
import time
import traceback
from pathlib import Path

from evener_tui import __version__
from evener_tui.config.folders import state_folder
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.system.safe_write import make_private
from evener_tui.text import one_line, printable

FILE_LIMIT = 256 << 10  # bytes; one older file of this size is kept beside the current one
_ENTRY_LIMIT = 16_000  # characters
_QUERY = lazy_regex(r"\?[\w.-]+=[^\s'\"]*")  # of an address: a --base-url can carry a key there


def error_log_path() -> Path:
    return state_folder() / "errors.log"


def explain(error: BaseException, stopped: str) -> str:
    """What to tell the user. Any error but a `Problem` is our own fault, and its traceback is logged first.

    `stopped` completes "An internal error stopped ...". This never raises.
    """
    if isinstance(error, Problem):
        return str(error)
    from evener_tui.config.secrets import hide

    def mask(text: str) -> str:
        return _QUERY.sub("?…", hide(text))

    said = f"An internal error stopped {stopped}: {one_line(mask(repr(error)), 300)}."
    trace = printable(mask("".join(traceback.format_exception(error))))[-_ENTRY_LIMIT:]
    try:
        _append(f"{time.strftime('%Y-%m-%d %H:%M:%S %z')} evener-tui {__version__}: {printable(said)}\n{trace}\n")
    except OSError as failure:
        return f"{said} Its traceback could not be written to {error_log_path()}: {failure.strerror}."
    return f"{said} The traceback is in {error_log_path()}."


def _append(entry: str) -> None:
    path, data = error_log_path(), entry.encode()
    make_private(path.parent)
    if path.exists() and path.stat().st_size + len(data) > FILE_LIMIT:
        path.replace(path.with_suffix(".old.log"))
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
        file.write(data)
