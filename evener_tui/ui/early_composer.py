"""The composer as it is before the App exists: the same editor in the same box, on a screen that is otherwise empty."""

from __future__ import annotations

from codecs import getincrementaldecoder

from evener_tui.terminal.painter import Frame
from evener_tui.themes import Palette
from evener_tui.view.composer.box import PLACEHOLDER, Box
from evener_tui.view.composer.editor import Editor


class EarlyComposer:
    def __init__(self, theme: str) -> None:
        self._palette = Palette.for_this_terminal(theme)
        self._editor, self._box = Editor(), Box()
        self._decode = getincrementaldecoder("utf-8")("replace").decode
        self._understands = True  # only text and Backspace: the App shows the first other key, and all after it

    def echo(self, typed: bytes, width: int, height: int) -> Frame:
        for character in self._decode(typed):
            self._press(character)
        status_line = [()] if height >= 5 else []
        free = height - len(status_line)
        box = self._box.lines(self._editor, (), (), PLACEHOLDER, width, free)
        above, (x, y) = [()] * (free - len(box)), self._box.caret
        return Frame([*above, *box, *status_line], width, (x, len(above) + y), self._palette)

    def _press(self, character: str) -> None:
        starts_shell_line = character == "!" and not self._editor.draft
        self._understands &= character in "\x08\x7f" or (character.isprintable() and not starts_shell_line)
        if self._understands and character.isprintable():
            self._editor.type(character)
        elif self._understands:
            self._editor.act("delete left")
