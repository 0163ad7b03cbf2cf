"""From a screenful of styled lines to the bytes that put it on the terminal."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from evener_tui.terminal.frames import PLAIN, FrameWriter, Pen, Row
from evener_tui.themes import Palette, look
from evener_tui.view.styled import Line

_ATTRIBUTES = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "reverse": "7", "strike": "9"}
_OWN_COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")


class Frame(NamedTuple):
    lines: Sequence[Line]  # one for each row of the screen
    width: int
    caret: tuple[int, int] | None
    palette: Palette


class Painter:
    def __init__(self) -> None:
        term = os.environ.get("TERM", "")
        self._writer = FrameWriter(erases_in_colour=not term.startswith("screen"))
        self._depth = "EIGHT_BIT" if term.endswith(("256color", "kitty")) else "STANDARD"
        if os.environ.get("COLORTERM", "").lower() in ("truecolor", "24bit"):
            self._depth = "TRUECOLOR"

    def forget(self) -> None:
        """Somebody else has written to the screen."""
        self._writer.forget()

    def paint(self, frame: Frame) -> str:
        """What turns the last frame into this one."""
        rows = [_row(line, frame.width, frame.palette, self._depth) for line in frame.lines]
        return self._writer.write(rows, frame.width, frame.caret)


@lru_cache(maxsize=512)
def _row(line: Line, room: int, palette: Palette, depth: str) -> Row:
    row = []
    for text, roles in line:
        if (size := cell_len(text)) > room:
            text, size = set_cell_size(text, room), room
        room -= size
        if text:
            row.append((palette.glyphs(text), _pen(palette, roles, depth)))
    base = _pen(palette, "", depth)
    return tuple(row) if base == PLAIN else (*row, (" " * room, base))


@cache
def _pen(palette: Palette, roles: str, depth: str) -> Pen:
    def codes(colour: str, in_front: bool) -> str:
        if colour.startswith("#"):
            from rich.color import Color, ColorSystem

            return ";".join(Color.parse(colour).downgrade(ColorSystem[depth]).get_ansi_codes(in_front))
        return f"{3 if in_front else 4}{_OWN_COLOURS.index(colour)}" if colour in _OWN_COLOURS else ""

    attributes, foreground, background, link = look(palette, roles)
    numbers = frozenset(_ATTRIBUTES[each] for each in attributes)
    return Pen(numbers, codes(foreground, True), codes(background, False), link)
