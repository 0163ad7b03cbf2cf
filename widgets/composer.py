"""The draft, in its box."""

from __future__ import annotations

from evener_tui.view.composer.box import Box
from evener_tui.view.composer.editor import Editor
from evener_tui.view.styled import Line
from evener_tui.widgets.lines import LinesWidget


class Composer(LinesWidget):
    def __init__(self) -> None:
        super().__init__()
        self.box = Box()

    @property
    def caret(self) -> tuple[int, int]:
        return self.box.caret

    def draw(
        self, editor: Editor, above: Line, below: Line, placeholder: str, width: int, free: int, mark: str = " ❯ "
    ) -> None:
        self.show(self.box.lines(editor, above, below, placeholder, width, free, mark))
