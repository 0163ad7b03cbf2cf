"""The base of every widget: styled lines in, strips out."""

from __future__ import annotations

from collections.abc import Sequence

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from evener_tui import themes
from evener_tui.view.styled import Line


class Lines(Widget):
    """Shows what `lines` returns, bypassing Textual's markup, borders and style cache."""

    ALLOW_SELECT = False

    def lines(self, width: int, height: int) -> Sequence[Line]:
        """The rows to show, top first, made safe by `view.styled`."""
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.size
        lines = self.lines(width, height)
        rows = (lines[y] if y < len(lines) else () for y in crop.line_range)
        return [self.paint(row, width).crop(crop.x, crop.right) for row in rows]

    def paint(self, line: Line, width: int) -> Strip:
        theme = getattr(self.app, "palette", themes.THEMES[0])
        strip = Strip([Segment(text, themes.style(theme, roles)) for text, roles in line if text])
        return strip.adjust_cell_length(width, themes.style(theme, ""))
