"""Lines of text whose pieces have a role. A theme decides what a role looks like."""

from __future__ import annotations

import re
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells, set_cell_size

from evener_tui.text import printable

Span = tuple[str, str]  # text, then roles separated by spaces; "" is plain
Line = tuple[Span, ...]

_WORD = re.compile(r"\n|[^ \n]+| +")


def width_of(line: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in line)


def plain(line: Iterable[Span]) -> str:
    return "".join(text for text, _ in line)


def fit(spans: Iterable[Span], width: int) -> Line:
    """One safe line of at most `width` cells, ending in an ellipsis if it was cut."""
    line = [(printable(text).replace("\n", " "), role) for text, role in spans]
    if width_of(line) <= width:
        return tuple(line)
    kept: list[Span] = []
    room = width - 1
    for text, role in line:
        if cell_len(text) > room:
            return (*kept, (set_cell_size(text, room) + "…", role)) if room >= 0 else ()
        kept.append((text, role))
        room -= cell_len(text)
    return tuple(kept)


def wrap(spans: Iterable[Span], width: int, first: Line = (), rest: Line | None = None) -> list[Line]:
    """Safe lines of at most `width` cells, broken at spaces where possible.

    `first` starts the first line and `rest`, by default as many spaces, the others.
    """
    if rest is None:
        rest = ((" " * width_of(first), ""),) if first else ()
    room = max(2, width - width_of(first))
    rows: list[list[Span]] = [[]]
    used = 0

    def add(text: str, role: str) -> None:
        row = rows[-1]
        if row and row[-1][1] == role:
            row[-1] = (row[-1][0] + text, role)
        else:
            row.append((text, role))

    for text, role in spans:
        for word in _WORD.findall(printable(text)):
            size = cell_len(word)
            if word == "\n":
                rows.append([])
                used = 0
            elif used + size <= room:
                add(word, role)
                used += size
            elif word[0] == " ":
                used = room
            else:
                for piece in chop_cells(word, room):
                    if used:
                        rows.append([])
                    add(piece, role)
                    used = cell_len(piece)
    return [(*(rest if at else first), *row) for at, row in enumerate(rows)]
