"""The base of every widget: styled lines in, strips out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from evener_tui import themes
from evener_tui.client.draft import typed
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line


def key_of(event: events.Key) -> Key:
    text = event.character or ""  # `is_printable` would refuse a no-break space, or Persian's non-joiner
    return Key(event.key, typed(text) if text >= " " else "")


class LinesWidget(Widget):
    """Shows lines that `view.styled` made safe. Textual's markup, borders and style cache never see them."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "LinesWidget { width: 100%; height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self._presented: tuple[Sequence[Line], themes.Palette] = ((), themes.Palette())

    def show(self, lines: Sequence[Line]) -> None:
        self.lines = lines

    def present(self, palette: themes.Palette) -> None:
        """Has Textual draw it, as tall as its lines. The frame writer does not need this: it takes the lines."""
        if len(self.lines) != len(self._presented[0]):
            self.styles.height = len(self.lines)
            self.screen.refresh(layout=True, repaint=False)
        if (self.lines, palette) != self._presented:
            self._presented = self.lines, palette
            self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        lines, palette = self._presented
        rows = (lines[y] if y < len(lines) else () for y in crop.line_range)
        return [_painted(row, crop.right, palette).crop(crop.x, crop.right) for row in rows]


@lru_cache(maxsize=512)
def _painted(line: Line, width: int, palette: themes.Palette) -> Strip:
    segments = [Segment(palette.glyphs(text), _style(palette, roles)) for text, roles in line if text]
    return Strip(segments).adjust_cell_length(width, _style(palette, ""))


@cache
def _style(palette: themes.Palette, roles: str) -> Style:
    attributes, foreground, background, _ = themes.look(palette, roles)
    return Style.parse(" ".join([*sorted(attributes), foreground, background and f"on {background}"]))
