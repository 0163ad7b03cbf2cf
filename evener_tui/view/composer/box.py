"""The draft between two rules. The upper says what the session is doing, the lower what is at the cursor."""

from __future__ import annotations

from evener_tui.view.composer.editor import Editor
from evener_tui.view.composer.wrapping import DraftRow, rows_around
from evener_tui.view.styled import Line, fit, rule

PLACEHOLDER = "Type a message. / picks a skill or command, @ a file"
_MARGIN = 3


class Box:
    def __init__(self) -> None:
        self.caret = (0, 0)
        self._rows: list[DraftRow] = []

    def lines(
        self, editor: Editor, above: Line, below: Line, placeholder: str, width: int, free: int, mark: str = " ❯ "
    ) -> list[Line]:
        """Of the `free` rows of the screen it takes at most half, rules included."""
        height = min(free, max(3, free // 2))
        editor.width = max(2, width - _MARGIN - 1)
        room = max(1, height - 2)
        rows, at = rows_around(editor.draft, editor.cursor, editor.width, room)
        # The first row stays first for as long as the cursor is in sight.
        first = self._rows[0].start if self._rows else 0
        top = max((n for n, row in enumerate(rows) if row.start <= first), default=0)
        top = max(0, min(max(top, at - room + 1), at, len(rows) - room))
        self._rows = shown = rows[top : top + room]
        self.caret = (min(width - 1, _MARGIN + rows[at].column_of(editor.cursor)), 1 + at - top)
        marks = [(mark, "prompt") if row.start == 0 else ("   ", "") for row in shown]
        if shown[0].start:
            marks[0] = (" ↑ ", "muted")
        if top + room < len(rows):
            marks[-1] = (" ↓ ", "muted")
        lines = [(mark, *row.line(editor.selection)) for mark, row in zip(marks, shown, strict=True)]
        if not editor.draft:
            lines = [fit([marks[0], (placeholder, "muted")], width)]
        if height <= 2:
            self.caret = (self.caret[0], 0)
            return lines
        return [rule(above, width), *lines, rule(below, width)]

    def position_at(self, x: int, y: int) -> int | None:
        return self._rows[y - 1].position_at(x - _MARGIN) if 0 < y <= len(self._rows) else None
