"""Changing a stored record that several sessions share."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evener_tui.problem import failing_as
from evener_tui.system.files import R, load_record, save_record
from evener_tui.system.safe_write import held_open, make_private


@contextmanager
def changing_record(path: Path, kind: type[R]) -> Iterator[R]:
    """Loads the record, and saves it afterwards. Others wait meanwhile, so none brings back what this one removes."""
    with ExitStack() as closing:
        with failing_as(f"{path} could not be saved"):
            folder = closing.enter_context(held_open(make_private(path.parent)))
        fcntl.flock(folder, fcntl.LOCK_EX)
        record = load_record(path, kind)
        yield record
        save_record(path, record)
