"""What the mouse has selected, and that as it was written: without margins, and with wrapped rows joined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from evener_tui.view.styled import Line, StandIn
from evener_tui.view.viewport import RowPlace, Shown, Viewport

Point = tuple[RowPlace, int]  # a row, and a character in it
_AROUND_A_WORD = " \t\n\"'`,;()[]<>"


class MouseSelection(NamedTuple):
    first: Point
    last: Point  # the last character that is selected

    @classmethod
    def word_at(cls, viewport: Viewport, point: Point) -> MouseSelection | None:
        """A word may be a path or an address, and go on over several rows."""
        place = point[0]
        rows = takewhile(lambda row: row[0][:2] == place[:2], viewport.onwards(place._replace(row=0)))
        pieces = [(at, text) for at, text in _pieces(rows) if text]

        def run(onwards: Iterable[tuple[Point, str]]) -> list[Point]:
            return [at for at, _ in takewhile(lambda piece: piece[1].strip(_AROUND_A_WORD), onwards)]

        before = run(piece for piece in reversed(pieces) if piece[0] <= point)
        after = run(piece for piece in pieces if piece[0] >= point)
        return cls(before[-1], after[-1]) if before and after else None

    def within(self, place: RowPlace, line: Line) -> range:
        """The characters of a row that are drawn as selected."""
        inside = [at[1] for at, text in _pieces([(place, line)]) if text and self.first <= at <= self.last]
        return range(inside[0], inside[-1] + 1) if inside else range(0)

    def text(self, viewport: Viewport) -> str:
        rows = takewhile(lambda row: row[0] <= self.last[0], viewport.onwards(self.first[0]))
        return "".join(text for at, text in _pieces(rows) if self.first <= at <= self.last)


def _pieces(rows: Iterable[Shown]) -> Iterator[tuple[Point, str]]:
    """What a copy gets for each point. What lies between two rows is at the start of the second, before its margin."""
    for number, (place, line) in enumerate(rows):
        joints = [text.written for text, _ in line if isinstance(text, StandIn) and text.joins]
        if number:
            yield (place, -1), "".join(joints) if joints else "\n"
        at = 0
        for text, _ in line:
            if not isinstance(text, StandIn):
                yield from (((place, at + offset), character) for offset, character in enumerate(text))
            elif not text.joins:
                yield (place, at + max(0, len(text) - 1)), text.written
            at += len(text)
