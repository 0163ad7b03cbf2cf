"""A dialog of labelled rows to fill in, of which some may be secret."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from evener_tui.text import counted
from evener_tui.view.keys import EDITING_ACTIONS, Key
from evener_tui.view.styled import Line, fit, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, FIELD_STEPS, Dialog, Field

_DOTS = 24


class SecretField:
    """Shows only how long its text is. It is no `Editor`, so the text has no undo, kill buffer or `Draft`."""

    def __init__(self) -> None:
        self.secret = ""

    def type(self, text: str) -> None:
        self.secret += text

    def press(self, key: Key) -> None:
        action = EDITING_ACTIONS.get(key.name, "")
        if key.text:
            self.type(key.text)
        elif action == "delete left":
            self.secret = self.secret[:-1]
        elif action.startswith("kill"):
            self.secret = ""

    def row(self, label: str, width: int, placeholder: str = "") -> tuple[Line, int]:
        dots = "•" * min(len(self.secret), _DOTS)
        about = f"  {counted(len(self.secret), 'character')} · Ctrl+U clears" if dots else placeholder
        return fit([(label, "bold"), (dots, ""), (about, "muted")], width), len(label) + len(dots)


class FormRow(NamedTuple):
    label: str
    field: Field | SecretField
    placeholder: str


class Form(Dialog):
    def __init__(
        self,
        title: str,
        rows: Sequence[FormRow],
        remark: str,
        submit: Callable[[], object],
        submitting: str = "test and save",
    ) -> None:
        """Enter calls `submit` and leaves the form open: its owner closes it once the values have been taken."""
        self.title = title
        self._rows, self._remark, self._submit = rows, remark, submit
        self._at, self._submitting = 0, submitting

    def body(self, width: int, height: int) -> list[Line]:
        column = max(len(row.label) for row in self._rows) + 2
        drawn = [row.field.row(f"{row.label:{column}}", width, row.placeholder) for row in self._rows]
        self.caret = (drawn[self._at][1], self._at)
        return [*(line for line, _ in drawn), (), *wrap([(self._remark, "muted")], width)][:height]

    def keys(self) -> str:
        return ("Tab next · " if len(self._rows) > 1 else "") + f"Enter {self._submitting} · Esc close"

    def press(self, key: Key) -> None:
        if key.name in CLOSING_KEYS:
            self.closed = True
        elif key.name == "enter":
            self._submit()
        elif key.name in FIELD_STEPS:
            self._at = (self._at + FIELD_STEPS[key.name]) % len(self._rows)
        else:
            self._rows[self._at].field.press(key)

    def paste(self, text: str) -> None:
        self._rows[self._at].field.type(text.strip())
