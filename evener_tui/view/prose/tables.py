"""A Markdown table as rows. No cell is dropped, and no word is broken to make a column fit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from evener_tui.view.prose.inline import inline, without_code
from evener_tui.view.styled import Line, Span, plain, width_of, wrap

_BAR = re.compile(r"(?<!\\)\|")
_BREAK = re.compile(r"<br ?/?>")
_UNBREAKABLE = re.compile(r"[!-\u0dff]+")  # scripts from Thai on have no spaces, and may break anywhere
_COLUMN_GAP = 2
_NARROWEST = 6

Cell = list[Span]
_EMPTY: Cell = []


def table_lines(sources: Sequence[str], width: int) -> list[Line]:
    """`sources` are the heading's line and those of the body."""
    rows = [_cells(source, "" if at else "bold") for at, source in enumerate(sources)]
    count = max(map(len, rows))
    if count * _COLUMN_GAP > width:
        return _cell_by_cell(rows, width)
    columns = list(zip_longest(*rows, fillvalue=_EMPTY))
    widths = [max(2, *(width_of(line) for cell in column for line in wrap(cell, width))) for column in columns]
    least = [min(size, _least_width(column)) for size, column in zip(widths, columns, strict=True)]
    room = width - _COLUMN_GAP * (count - 1)
    if sum(least) > room:
        return _cell_by_cell(rows, width)
    while sum(widths) > room:
        widths[max((at for at in range(count) if widths[at] > least[at]), key=widths.__getitem__)] -= 1
    rule: Line = (((" " * _COLUMN_GAP).join("─" * size for size in widths), "rule"),)
    return [*_row(rows[0], widths), rule, *(line for row in rows[1:] for line in _row(row, widths))]


def _cells(source: str, roles: str) -> list[Cell]:
    """Unlike on GitHub, a bar within backticks ends no cell: models seldom escape it."""
    source = source.strip()
    edges = [-1, *(bar.start() for bar in _BAR.finditer(without_code(source))), len(source)]
    texts = [source[left + 1 : right] for left, right in pairwise(edges)]
    texts = texts[not texts[0] : len(texts) - (not texts[-1])] or [""]
    return [
        [(text if "code" in role.split() else _BREAK.sub("\n", text), role) for text, role in inline(cell, roles)]
        for cell in (text.strip().replace("\\|", "|") for text in texts)
    ]


def _least_width(column: Sequence[Cell]) -> int:
    return max([_NARROWEST, *(len(word) for cell in column for word in _UNBREAKABLE.findall(plain(cell)))])


def _cell_by_cell(rows: list[list[Cell]], width: int) -> list[Line]:
    lines: list[Line] = []
    for row in rows[1:]:
        if lines:
            lines.append(())
        for heading, cell in zip_longest(rows[0][: len(row)], row, fillvalue=_EMPTY):
            lines += wrap([*heading, (": " if heading else "", ""), *cell], width)
    unused = rows[0][max(map(len, rows[1:]), default=0) :]
    return lines + [line for heading in unused for line in wrap(heading, width)]


def _row(cells: list[Cell], widths: list[int]) -> list[Line]:
    wrapped = [wrap(cell, size) for cell, size in zip(cells, widths, strict=False)]
    lines: list[Line] = []
    for at in range(max(map(len, wrapped))):
        spans: list[Span] = []
        for cell_lines, size in zip(wrapped, widths, strict=False):
            line = cell_lines[at] if at < len(cell_lines) else ()
            # Plain text, since a row of a table is copied as it is drawn.
            spans += [*((str(text), role) for text, role in line), (" " * (size - width_of(line) + _COLUMN_GAP), "")]
        while spans and not spans[-1][0].strip():
            spans.pop()
        lines.append(tuple(spans))
    return lines
