"""Unified diffs."""

from __future__ import annotations

import difflib
import io
import re
from itertools import islice
from typing import NamedTuple

from evener_tui.system.encodings import as_utf8

_CONTEXT = 3


class Diff(NamedTuple):
    text: str
    added: int
    removed: int


def unified_diff(name: str, before: bytes | None, after: bytes | None) -> Diff:
    """In UTF-8 whatever the file is in, or a secret in it would not be recognised."""
    old, new = (io.BytesIO(as_utf8(each or b"")).readlines() for each in (before, after))
    # difflib is quadratic at worst, so it gets only the stretch that differs.
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    start = max(0, head - _CONTEXT)

    def stretch(lines: list[bytes]) -> list[bytes]:
        """A byte in front keeps the context from matching changed lines, which would show the change too early."""
        end = len(lines) - tail
        parts = {b"<": lines[start:head], b"=": lines[head:end], b">": lines[end : end + _CONTEXT]}
        return [mark + line for mark, part in parts.items() for line in part]

    body = []
    for line in islice(difflib.diff_bytes(difflib.unified_diff, stretch(old), stretch(new)), 2, None):
        if line.startswith(b"@@"):
            line = re.sub(rb"(?<=[-+])\d+", lambda number: b"%d" % (int(number[0]) + start), line)
        else:
            line = line[:1] + line[2:]
        body.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    old_name, new_name = (name, name) if name.startswith("/") else (f"a/{name}", f"b/{name}")
    header = f"--- {'/dev/null' if before is None else old_name}\n+++ {'/dev/null' if after is None else new_name}\n"
    return Diff(
        header + b"".join(body).decode(errors="replace"),
        added=sum(line.startswith(b"+") for line in body),
        removed=sum(line.startswith(b"-") for line in body),
    )


def _common(one: list[bytes], other: list[bytes]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
