"""Dialogs, and the panel that shows the topmost in the composer's place."""

from __future__ import annotations

from evener_tui.client.draft import Draft
from evener_tui.view.composer.editor import Editor
from evener_tui.view.composer.wrapping import rows_around
from evener_tui.view.key_hints import key_rows
from evener_tui.view.keys import EDITING_ACTIONS, Key
from evener_tui.view.styled import Line, fit, padded, rule, width_of
from evener_tui.widgets.lines import LinesWidget

CLOSING_KEYS = ("escape", "ctrl+c")
STEPS = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1}
FIELD_STEPS = STEPS | {"tab": 1, "shift+tab": -1}
PAGES = {"pageup": -1, "pagedown": 1}


class Dialog:
    """It takes keys in the order that they were typed, so it needs no mounting and no focus."""

    title = ""
    closed = False
    caret: tuple[int, int] | None = None  # in its body

    @property
    def unsent(self) -> Draft | None:
        """A message to the model that is being written in it."""
        return None

    def body(self, width: int, height: int) -> list[Line]:
        """At most `height` lines."""
        raise NotImplementedError

    def keys(self) -> str:
        """Its keys, separated by ` · `."""
        raise NotImplementedError

    def press(self, key: Key) -> None:
        raise NotImplementedError

    def paste(self, text: str) -> None:
        pass


class Field(Editor):
    """One row of editable text."""

    def press(self, key: Key) -> None:
        action = EDITING_ACTIONS.get(key.name, "")
        if key.text:
            self.type(key.text)
        elif not action.endswith((" up", " down")):
            self.act(action)

    def row(self, label: str, width: int, placeholder: str = "") -> tuple[Line, int]:
        """The row that holds the cursor, and the cursor's column."""
        rows, at = rows_around(self.draft, self.cursor, max(2, width - len(label) - 2), 1)
        text = rows[at].line(self.selection) if self.draft else ((placeholder, "muted"),)
        more = "…" if len(rows) > 1 else ""
        return fit([(label, "bold"), *text, (more, "muted")], width), len(label) + rows[at].column_of(self.cursor)


class Panel(LinesWidget):
    caret: tuple[int, int] | None = None

    def draw(self, dialog: Dialog | None, width: int, height: int) -> None:
        self.caret = None
        if dialog is None:
            self.show(())
            return
        inner = max(4, width - 4)
        rows = key_rows(dialog.keys(), inner)
        keys = rows[0] if rows else ()
        footer = [] if len(rows) == 1 and width_of(keys) <= inner - 2 else rows[: max(0, height - 7)]
        body = dialog.body(inner, max(1, height - 2 - len(footer))) + footer
        top = (("┌", "rule"), *rule([(dialog.title, "bold")], width - 2), ("┐", "rule"))
        bottom = (("└", "rule"), *rule([] if footer else keys, width - 2), ("┘", "rule"))
        framed = ((("│ ", "rule"), *padded(line, inner), (" │", "rule")) for line in body)
        lines = [top, *framed, bottom][:height]
        self.show(lines)
        if dialog.caret and dialog.caret[1] + 1 < len(lines):
            self.caret = (min(width - 1, dialog.caret[0] + 2), dialog.caret[1] + 1)
