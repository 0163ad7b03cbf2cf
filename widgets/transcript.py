"""The conversation: its visible rows, the browsed entry, search matches and the mouse's selection."""

from __future__ import annotations

from rich.cells import cell_len, set_cell_size
from textual import events

from evener_tui.view.selection import MouseSelection, Point
from evener_tui.view.styled import Line, fit, plain, restyled
from evener_tui.view.transcript.reading import TranscriptReading
from evener_tui.view.viewport import RowPlace, Shown
from evener_tui.widgets.lines import LinesWidget

_ROOMY = 8  # from here on a blank row is spared, to part it from what is below
_DOUBLE_CLICK_SECONDS = 0.5
_WHEEL_ROWS = 3


class TranscriptView(LinesWidget):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Shown] = []
        self._pressed: tuple[Point, float] | None = None  # where and when the button last went down
        self._held = False
        self._selection: MouseSelection | None = None

    def draw(self, reading: TranscriptReading, width: int, height: int) -> None:
        viewport = reading.viewport
        viewport.width, viewport.height = max(8, width - 1), max(1, height - 1 if height > _ROOMY else height)
        self._rows = viewport.rows()[: max(0, height)]
        lines = [self._decorated(reading, place, line) for place, line in self._rows]
        self.show(lines + [()] * (height - len(lines)))

    def point(self, reading: TranscriptReading, event: events.MouseEvent) -> str:
        """Scrolls or selects. Returns the selected text when the button comes up."""
        x, y = event.offset
        if isinstance(event, events.MouseScrollUp | events.MouseScrollDown):
            reading.scroll(-_WHEEL_ROWS if isinstance(event, events.MouseScrollUp) else _WHEEL_ROWS)
        elif isinstance(event, events.MouseUp):
            selection, self._selection, self._held = self._selection, None, False
            return selection.text(reading.viewport) if selection else ""
        elif event.button == 1 and isinstance(event, events.MouseDown):
            self._button_down(reading, x, y, event.time)
        elif event.button == 1:
            self._drag(reading, x, y)
        return ""

    def _button_down(self, reading: TranscriptReading, x: int, y: int, now: float) -> None:
        if not self._rows:
            return
        point, before = _point(self._rows, x, y), self._pressed
        twice = before and before[0] == point and now - before[1] < _DOUBLE_CLICK_SECONDS
        self._selection = MouseSelection.word_at(reading.viewport, point) if twice else None
        self._pressed, self._held = (point, now), True

    def _drag(self, reading: TranscriptReading, x: int, y: int) -> None:
        """Leaving the row where it began for the top edge, or going past the bottom, scrolls."""
        if not (self._rows and self._pressed and self._held):
            return
        if y >= len(self._rows) or (y <= 0 and self._pressed[0][0] > self._rows[0][0]):
            reading.scroll(1 if y > 0 else -1)
            self._rows = reading.viewport.rows()
        ends = sorted((self._pressed[0], _point(self._rows, x, y)))
        self._selection = MouseSelection(*ends) if ends[0] != ends[1] else None

    def _decorated(self, reading: TranscriptReading, place: RowPlace, line: Line) -> Line:
        if reading.current is None and self._selection is None:
            return line
        selected = self._selection.within(place, line) if self._selection else range(0)
        line = restyled(line, [*reading.matches(plain(line)), selected], "selected")
        if reading.current and reading.current.index == place.entry and line:
            return (("▌", "prompt"), (line[0][0][1:], line[0][1]), *line[1:])
        return fit(line, reading.viewport.width)


def _point(rows: list[Shown], x: int, y: int) -> Point:
    place, line = rows[min(max(0, y), len(rows) - 1)]
    text = plain(line)
    return place, len(text) if x >= cell_len(text) or y >= len(rows) else len(set_cell_size(text, x))
