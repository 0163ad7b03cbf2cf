"""The open dialogs. The topmost has the keyboard."""

from __future__ import annotations

from evener_tui.client.draft import Draft
from evener_tui.view.keys import MAIN_ACTIONS, Action, Key
from evener_tui.widgets.dialog import Dialog


class Dialogs:
    def __init__(self) -> None:
        self.width = 80  # of the screen, for a dialog that lays out columns when it opens
        self._stack: list[Dialog] = []

    @property
    def top(self) -> Dialog | None:
        self._stack = [dialog for dialog in self._stack if not dialog.closed]
        return self._stack[-1] if self._stack else None

    @property
    def is_active(self) -> bool:
        return self.top is not None

    def open(self, dialog: Dialog) -> None:
        self._stack.append(dialog)

    def unsent(self) -> list[Draft]:
        """The messages to the model that are being written in them."""
        return [dialog.unsent for dialog in self._stack if not dialog.closed and dialog.unsent is not None]

    def press(self, key: Key) -> Action | None:
        if MAIN_ACTIONS.get(key.name) == "repaint":
            return "repaint"
        if dialog := self.top:
            dialog.press(key)
        return None

    def paste(self, text: str) -> bool:
        if dialog := self.top:
            dialog.paste(text)
        return True
