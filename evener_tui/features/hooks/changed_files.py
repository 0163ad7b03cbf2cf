"""Telling the model of the files that a hook changed after its call, as a formatter does."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evener_tui.rules.effects import Writes
from evener_tui.tools.files.diffs import unified_diff
from evener_tui.tools.files.disk import EDIT_LIMIT, digest

_DIFF_LIMIT = 6000  # characters


def stamps_of(paths: Sequence[Path]) -> dict[Path, tuple[int, ...]]:
    stamps: dict[Path, tuple[int, ...]] = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            stamps[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
    return stamps


def changes_since(
    before: Mapping[Path, tuple[int, ...]], written: Mapping[Path, Writes]
) -> tuple[dict[Path, str], dict[str, str]]:
    """What to tell the model of each file that changed, and the files whose new content it then knows."""
    notes, seen, now = {}, {}, stamps_of(list(before))
    for path in (each for each in before if before[each] != now.get(each)):
        note = f"[A hook then changed {path}. Read it again before you edit it.]"
        if (write := written.get(path)) and path in now and now[path][1] <= EDIT_LIMIT:
            with suppress(OSError):
                if (content := path.read_bytes()) == write.content:
                    continue
                if len(diff := unified_diff(write.name, write.content, content).text) <= _DIFF_LIMIT:
                    note, seen[path.as_uri()] = f"[A hook then changed the file:]\n{diff}", digest(content)
        notes[path] = note
    return notes, seen
