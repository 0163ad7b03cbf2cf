"""The base of every widget: styled lines in, strips out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from evener_tui import themes
from evener_tui.view.styled import Line


class Lines(Widget):
    """Shows lines that `view.styled` made safe. Textual's markup, borders and style cache never see them."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Lines { width: 100%; height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.palette = themes.Palette()

    def show(self, lines: Sequence[Line]) -> None:
        """The widget is as tall as its lines, and is repainted only if they differ."""
        if len(lines) != len(self.lines):
            self.styles.height = len(lines)
            self.screen.refresh(layout=True, repaint=False)
        if lines != self.lines:
            self.lines = lines
            self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        rows = (self.lines[y] if y < len(self.lines) else () for y in crop.line_range)
        return [_painted(row, crop.right, self.palette).crop(crop.x, crop.right) for row in rows]


@lru_cache(maxsize=512)
def _painted(line: Line, width: int, palette: themes.Palette) -> Strip:
    segments = [Segment(palette.glyphs(text), themes.style(palette, roles)) for text, roles in line if text]
    return Strip(segments).adjust_cell_length(width, themes.style(palette, ""))
