"""The visible rows of something long. Nothing outside them is laid out, so its length costs nothing."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from evener_tui.view.parts import Part, lines_of
from evener_tui.view.styled import Line


class RowPlace(NamedTuple):
    """A row, named so that it stays near the same words at any width or detail level."""

    entry: int
    part: int = 0
    row: int = 0


Shown = tuple[RowPlace, Line]
START = RowPlace(0)
_END = RowPlace(1 << 62)


class Viewport:
    def __init__(self, shown: Callable[[], Sequence[int]], parts: Callable[[int], Sequence[Part]]) -> None:
        self._shown, self._parts = shown, parts
        self.top: RowPlace | None = None  # `None` follows the end
        self.width, self.height = 80, 24

    @classmethod
    def over(cls, *sections: Sequence[Part]) -> Viewport:
        viewport = cls(lambda: range(len(sections)), sections.__getitem__)
        viewport.top = START
        return viewport

    def rows(self) -> list[Shown]:
        rows = list(islice(self.onwards(self.top), self.height)) if self.top else []
        if len(rows) < self.height:
            return list(islice(self.backwards(_END), self.height))[::-1]
        return rows

    def has_more_below(self) -> bool:
        return bool(self.top and next(islice(self.onwards(self.top), self.height, None), None))

    def scroll(self, distance: int) -> None:
        rows = self.rows()
        if not rows:
            return
        top = rows[0][0]
        passed = self.backwards(top) if distance < 0 else islice(self.onwards(top), 1, None)
        self.top = [top, *(place for place, _ in islice(passed, abs(distance)))][-1]
        if not self.has_more_below():
            self.top = None

    def reveal(self, place: RowPlace) -> None:
        """Scrolls only if `place` is out of sight, and stops following the end."""
        rows = self.rows()
        if rows and rows[0][0] <= place <= rows[-1][0]:
            self.top = rows[0][0]
        else:
            self.top = [place, *(above for above, _ in islice(self.backwards(place), self.height // 3))][-1]

    def onwards(self, start: RowPlace) -> Iterator[Shown]:
        """From `start` on. If it has gone, from the nearest row of its part or entry, or else the next."""
        shown = self._shown()
        for at in range(bisect_left(shown, start.entry), len(shown)):
            entry, parts = shown[at], self._parts(shown[at])
            first = max(0, min(start.part, len(parts) - 1)) if entry == start.entry else 0
            for part in range(first, len(parts)):
                lines = lines_of(parts[part], self.width)
                skipped = max(0, min(start.row, len(lines) - 1)) if (entry, part) == start[:2] else 0
                yield from ((RowPlace(entry, part, row), lines[row]) for row in range(skipped, len(lines)))

    def backwards(self, end: RowPlace) -> Iterator[Shown]:
        """The rows before `end`, nearest first."""
        shown = self._shown()
        for at in reversed(range(bisect_right(shown, end.entry))):
            entry, parts = shown[at], self._parts(shown[at])
            for part in reversed(range(min(end.part + 1, len(parts)) if entry == end.entry else len(parts))):
                lines = lines_of(parts[part], self.width)
                count = min(end.row, len(lines)) if (entry, part) == end[:2] else len(lines)
                yield from ((RowPlace(entry, part, row), lines[row]) for row in reversed(range(count)))
