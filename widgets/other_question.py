"""The dialog of a question that another session asks. It says whose it is, and takes no key that came too soon."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.client.draft import Draft
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line, fit, width_of
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog


class OtherQuestion(Dialog):
    def __init__(self, inner: Dialog, whose: tuple[str, str], is_seen: Callable[[], bool]) -> None:
        """`whose` is the task's place and title. `is_seen` is asked before each key, until it is true."""
        self.title = inner.title
        self._inner, self._whose, self._is_seen = inner, whose, is_seen
        self._seen = False

    @property
    def unsent(self) -> Draft | None:
        return self._inner.unsent

    def body(self, width: int, height: int) -> list[Line]:
        (where, title), inner = self._whose, self._inner
        host, _, folder = where.partition("/")
        while width_of([(where, "")]) > width // 2 and "/" in folder:
            folder = folder.partition("/")[2]
            where = f"{host}…/{folder}"
        lines = inner.body(width, max(1, height - 1))
        self.title, self.caret = inner.title, inner.caret and (inner.caret[0], inner.caret[1] + 1)
        return [fit([(where, "accent"), (f"  {title}", "muted")], width), *lines][:height]

    def keys(self) -> str:
        return self._inner.keys()

    def press(self, key: Key) -> None:
        if key.name in CLOSING_KEYS or self._takes_input():
            self._inner.press(key)
            self.closed = self._inner.closed

    def paste(self, text: str) -> None:
        if self._takes_input():
            self._inner.paste(text)

    def _takes_input(self) -> bool:
        self._seen = self._seen or self._is_seen()
        return self._seen
