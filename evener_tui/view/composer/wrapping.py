"""A draft as rows of cells. Only the part near the cursor is ever laid out."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from rich.cells import cell_len

from evener_tui.client.draft import ATOM, Draft, role_of
from evener_tui.text import printable
from evener_tui.view.styled import Line, fit, graphemes

_PARAGRAPH = 2000  # a longer line is laid out in pieces, so a key costs the same in any draft


class Cell(NamedTuple):
    at: int  # from the paragraph's start
    text: str
    width: int
    role: str


class DraftRow(NamedTuple):
    base: int  # where its paragraph starts
    start: int
    end: int  # the last position that a cursor can have in this row
    cells: tuple[Cell, ...]

    def column_of(self, position: int) -> int:
        return sum(cell.width for cell in self.cells if self.base + cell.at < position)

    def position_at(self, column: int) -> int:
        for cell in self.cells:
            column -= cell.width
            if column < 0:
                return self.base + cell.at
        return self.end

    def line(self, selection: range) -> Line:
        def role(cell: Cell) -> str:
            if self.base + cell.at not in selection:
                return cell.role
            return f"{cell.role} {'match' if cell.role else ''} selected".strip()

        return tuple(("".join(cell.text for cell in run), key) for key, run in groupby(self.cells, role))


def rows_around(draft: Draft, cursor: int, width: int, reach: int) -> tuple[list[DraftRow], int]:
    """Up to `reach` rows on each side of the cursor's, and which of them is the cursor's."""
    start, end = _paragraph(draft.text, cursor)
    own = _rows(draft, start, end, width)
    at = max(n for n, row in enumerate(own) if row.start <= cursor)

    def earlier(start: int) -> Iterator[DraftRow]:
        yield from reversed(own[:at])
        while start:
            start, end = _paragraph(draft.text, start - 1)
            yield from reversed(_rows(draft, start, end, width))

    def later(end: int) -> Iterator[DraftRow]:
        yield from own[at + 1 :]
        while end < len(draft):
            start, end = _paragraph(draft.text, end + (draft.text[end] == "\n"))
            yield from _rows(draft, start, end, width)

    above = list(islice(earlier(start), reach))[::-1]
    return [*above, own[at], *islice(later(end), reach)], len(above)


def _paragraph(text: str, position: int) -> tuple[int, int]:
    start = text.rfind("\n", 0, position) + 1
    end = found if (found := text.find("\n", position)) >= 0 else len(text)
    start += max(0, min(position, end - 1) - start) // _PARAGRAPH * _PARAGRAPH
    return start, min(end, start + _PARAGRAPH)


def _rows(draft: Draft, start: int, end: int, width: int) -> list[DraftRow]:
    wrapped = _wrapped(draft[start:end], width)
    return [
        DraftRow(
            start, start + (cells[0].at if cells else 0), end if cells is wrapped[-1] else start + cells[-1].at, cells
        )
        for cells in wrapped
    ]


@lru_cache(maxsize=64)
def _wrapped(paragraph: Draft, width: int) -> list[tuple[Cell, ...]]:
    """Breaks after a space where it can. An atom is never split."""
    rows: list[tuple[Cell, ...]] = []
    row: list[Cell] = []
    used = word = 0
    for cell in _cells(paragraph, width):
        while row and used + cell.width > width + (cell.text == " "):  # a space may hang in the margin
            cut = word or len(row)
            rows.append(tuple(row[:cut]))
            row, word = row[cut:], 0
            used = sum(each.width for each in row)
        row.append(cell)
        used += cell.width
        if cell.text == " ":
            word = len(row)
    return [*rows, tuple(row)]


def _cells(paragraph: Draft, width: int) -> Iterator[Cell]:
    atoms, at = iter(paragraph.atoms), 0
    for grapheme in graphemes(paragraph.text):
        if " " <= grapheme <= "~" and len(grapheme) == 1:
            yield Cell(at, grapheme, 1, "")
        else:
            atom = next(atoms) if grapheme == ATOM else None
            shown = fit([(atom.label, role_of(atom))], width)[0] if atom else (printable(grapheme), "")
            yield Cell(at, shown[0], cell_len(shown[0]), shown[1])
        at += len(grapheme)
