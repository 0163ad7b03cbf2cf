"""Changing a stored record that several sessions share."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.system.files import R, load_record, save_record
from evener_tui.system.safe_write import make_private


@contextmanager
def changing_record(path: Path, kind: type[R]) -> Iterator[R]:
    """Loads the record, and saves it afterwards. Others wait meanwhile, so none brings back what this one removes."""
    try:
        folder = os.open(make_private(path.parent), os.O_RDONLY)
    except OSError as error:
        raise Problem(f"{path} could not be saved: {error.strerror}.") from None
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        record = load_record(path, kind)
        yield record
        save_record(path, record)
    finally:
        os.close(folder)
