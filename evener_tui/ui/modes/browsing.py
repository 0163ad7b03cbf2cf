"""What a key does while the transcript's rows are being browsed."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.recovery import recover
from evener_tui.ui.remarks import Clipboard, Remarks
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import BROWSING_ACTIONS, MAIN_ACTIONS, Action, Key
from evener_tui.view.styled import Line
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.phrases import source
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog, Field

KEYS: Line = (("Esc back · ↑↓ move · Enter open · / search · c copy · b copy code · r retry", "muted"),)
_SHARED: tuple[Action, ...] = ("next_detail", "page_up", "page_down", "help", "repaint", "question")


class Browsing:
    def __init__(
        self, current: Current, editor: Editor, dialogs: Dialogs, clipboard: Clipboard, remarks: Remarks
    ) -> None:
        self._current, self._editor, self._dialogs = current, editor, dialogs
        self._clipboard, self._remarks = clipboard, remarks
        self._copied: tuple[en.Entry, int] | None = None

    @property
    def is_active(self) -> bool:
        return self._current.reading.current is not None

    def paste(self, text: str) -> bool:
        self._current.reading.leave()
        return False

    def press(self, key: Key) -> Action | None:
        reading = self._current.reading
        assert reading.current
        match action := BROWSING_ACTIONS.get(key.name):
            case "search":
                self._dialogs.open(_Search(self._search))
            case "earlier_match" | "later_match" if reading.query:
                self._find(-1 if action == "earlier_match" else 1)
            case "copy":
                self._clipboard.copy(source(reading.current), "The row")
            case "copy_code":
                self._copy_code(reading.current)
            case "recover":
                recover(self._editor, reading.current)
                reading.leave()
            case _:
                reading.act(action)
        shared = MAIN_ACTIONS.get(key.name)
        return shared if shared in _SHARED else None

    def _copy_code(self, entry: en.Entry) -> None:
        from evener_tui.view.prose.markdown import code_in

        blocks = code_in(entry.blocks.text) if isinstance(entry, en.Answer) else []
        if not blocks:
            self._remarks.say("This row has no code block.")
            return
        at = (self._copied[1] + 1) % len(blocks) if self._copied and self._copied[0] is entry else 0
        self._copied = (entry, at)
        self._clipboard.copy(blocks[at], f"Code block {at + 1} of {len(blocks)}")

    def _search(self, query: str) -> None:
        self._current.reading.query = query
        self._find(-1, from_end=True)

    def _find(self, direction: int, *, from_end: bool = False) -> None:
        reading = self._current.reading
        if not reading.find(direction, from_end=from_end):
            self._remarks.say(f"Nothing in the transcript matches “{reading.query}”.")
        elif from_end:
            self._remarks.say("n goes to an earlier match, N to a later one.")


class _Search(Dialog):
    title = "Search the transcript"

    def __init__(self, search: Callable[[str], None]) -> None:
        self._search = search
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
            self._search(self._field.draft.text)
        elif not self.closed:
            self._field.press(key)

    def paste(self, text: str) -> None:
        self._field.type(text.strip().partition("\n")[0])
