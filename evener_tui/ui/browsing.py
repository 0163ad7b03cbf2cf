"""What a key does while the transcript's rows are being browsed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evener_tui.ui.inputs import recover
from evener_tui.view import entries as en
from evener_tui.view.keys import BROWSING_ACTIONS, MAIN_ACTIONS, Key
from evener_tui.view.phrases import source
from evener_tui.view.styled import Line
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog, Field

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

KEYS: Line = (("Esc back · ↑↓ move · Enter open · / search · c copy · b copy code · r retry", "muted"),)
_SHARED = ("next_detail", "page_up", "page_down", "help", "repaint")


class Browsing:
    def __init__(self, app: EvenerApp) -> None:
        self._app = app
        self._copied: tuple[en.Entry, int] | None = None

    def press(self, key: Key) -> str:
        """Returns the action of `keys.MAIN` that the key stands for, if it means the same here."""
        app, reading = self._app, self._app.conversation.reading
        assert reading.current
        match action := BROWSING_ACTIONS.get(key.name):
            case "previous" | "next":
                reading.step(-1 if action == "previous" else 1)
            case "first" | "last":
                reading.jump(-1 if action == "first" else 1)
            case "toggle":
                reading.toggle()
            case "search":
                app.dialogs.append(_Search(app))
            case "earlier_match" | "later_match" if reading.query:
                _find(app, -1 if action == "earlier_match" else 1)
            case "copy":
                app.copy(source(reading.current), "The row")
            case "copy_code":
                self._copy_code(reading.current)
            case "recover":
                recover(app, reading.current)
                reading.leave()
            case "leave":
                reading.leave()
        shared = MAIN_ACTIONS.get(key.name, "")
        return shared if shared in _SHARED else ""

    def _copy_code(self, entry: en.Entry) -> None:
        blocks = entry.blocks.code() if isinstance(entry, en.Answer) else []
        if not blocks:
            self._app.say("This row has no code block.")
            return
        at = (self._copied[1] + 1) % len(blocks) if self._copied and self._copied[0] is entry else 0
        self._copied = (entry, at)
        self._app.copy(blocks[at], f"Code block {at + 1} of {len(blocks)}")


def _find(app: EvenerApp, direction: int, *, from_end: bool = False) -> None:
    reading = app.conversation.reading
    if not reading.find(direction, from_end=from_end):
        app.say(f"Nothing in the transcript matches “{reading.query}”.")
    elif from_end:
        app.say("n goes to an earlier match, N to a later one.")


class _Search(Dialog):
    title = "Search the transcript"

    def __init__(self, app: EvenerApp) -> None:
        self._app = app
        self._field = Field()

    def body(self, width: int, height: int) -> list[Line]:
        line, column = self._field.row("/", width)
        self.caret = (column, 0)
        return [line]

    def keys(self) -> str:
        return "Enter search · Esc close"

    def press(self, key: Key) -> None:
        self.closed = key.name in (*CLOSING_KEYS, "enter")
        if key.name == "enter" and self._field.draft:
            self._app.conversation.reading.query = self._field.draft.text
            _find(self._app, -1, from_end=True)
        elif not self.closed:
            self._field.press(key)

    def paste(self, text: str) -> None:
        self._field.type(text.strip().partition("\n")[0])
