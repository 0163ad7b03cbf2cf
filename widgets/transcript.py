"""The conversation: its visible rows, the browsed entry, search matches and the mouse's selection."""

from __future__ import annotations

from itertools import takewhile

from rich.cells import cell_len, set_cell_size

from evener_tui.view.reading import Reading
from evener_tui.view.styled import Line, fit, plain, restyled
from evener_tui.view.viewport import Place, Shown
from evener_tui.widgets.lines import Lines

_MARGIN = 3
_ROOMY = 8  # from here on a blank row is spared, to part it from what is below
Point = tuple[Place, int]  # a row, and a character in it


class TranscriptView(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Shown] = []
        self._dragged: tuple[Point, Point] | None = None

    def draw(self, reading: Reading, width: int, height: int) -> None:
        viewport = reading.viewport
        viewport.width, viewport.height = max(8, width - 1), max(1, height - (height > _ROOMY))
        self._rows = viewport.rows()[: max(0, height)]
        lines = [self._decorated(reading, place, line) for place, line in self._rows]
        self.show(lines + [()] * (height - len(lines)))

    def drag(self, x: int, y: int, *, starting: bool) -> None:
        if self._rows and (starting or self._dragged):
            place, line = self._rows[min(max(0, y), len(self._rows) - 1)]
            text = plain(line)
            point = (place, len(text) if x >= cell_len(text) else len(set_cell_size(text, x)))
            self._dragged = (point, point) if starting or not self._dragged else (self._dragged[0], point)

    def release(self, reading: Reading) -> str:
        """The text that was dragged over, without the margin."""
        if self._dragged is None or self._dragged[0] == self._dragged[1]:
            self._dragged = None
            return ""
        first, last = sorted(self._dragged)
        pieces = []
        for place, line in takewhile(lambda row: row[0] <= last[0], reading.viewport.onwards(first[0])):
            stretch = self._selected(place, line)
            pieces.append(plain(line)[stretch.start : stretch.stop].rstrip())
        self._dragged = None
        return "\n".join(pieces)

    def _selected(self, place: Place, line: Line) -> range:
        if self._dragged is None or self._dragged[0] == self._dragged[1]:
            return range(0)
        first, last = sorted(self._dragged)
        if not first[0] <= place <= last[0]:
            return range(0)
        start = max(_MARGIN, first[1] if place == first[0] else 0)
        return range(start, last[1] + 1 if place == last[0] else len(plain(line)))

    def _decorated(self, reading: Reading, place: Place, line: Line) -> Line:
        if reading.current is None and self._dragged is None:
            return line
        line = restyled(line, [*reading.matches(plain(line)), self._selected(place, line)], "selected")
        if reading.current and reading.current.index == place.entry and line:
            return (("▌", "prompt"), (line[0][0][1:], line[0][1]), *line[1:])
        return fit(line, reading.viewport.width)
