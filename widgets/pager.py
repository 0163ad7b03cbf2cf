"""A dialog of text to read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from evener_tui.view.keys import Key, spelled
from evener_tui.view.parts import Part
from evener_tui.view.styled import Line
from evener_tui.view.viewport import START, RowPlace, Viewport
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog

Choice = tuple[str, Callable[[], object]]  # what a key is called, and what it does


class Scrolled:
    """Parts, and the keys that scroll them."""

    def __init__(self, *sections: Sequence[Part]) -> None:
        self._viewport = Viewport.over(*sections)
        self.overflows = self.has_more = False

    def lines(self, width: int, height: int) -> list[Line]:
        self._viewport.width, self._viewport.height = width, height
        rows = self._viewport.rows()
        self.has_more = self._viewport.has_more_below()
        self.overflows = self.has_more or bool(rows and rows[0][0] != START)
        return [line for _, line in rows]

    def with_hint(self, width: int, height: int, keys: str = "Down, PgDn, End") -> list[Line]:
        """If the text does not fit, the last line says which way there is more."""
        lines = self.lines(width, height)
        if not self.overflows or height <= 1:
            return lines
        lines = self.lines(width, height - 1)
        return [*lines, ((f"↓ more: {keys}" if self.has_more else "↑ end", "muted"),)]

    def reveal(self, section: int) -> None:
        self._viewport.reveal(RowPlace(section))

    def skip(self, direction: int) -> None:
        """To the start of the next section, or of the one before the top row."""
        if rows := self._viewport.rows():
            top = rows[0][0]
            if direction > 0:
                self._viewport.top = RowPlace(top.entry + 1)
            elif top == RowPlace(top.entry):
                self._viewport.top = RowPlace(max(0, top.entry - 1))
            else:
                self._viewport.top = RowPlace(top.entry)

    def press(self, key: Key) -> None:
        viewport = self._viewport
        if key.name in ("home", "end"):
            viewport.top = START if key.name == "home" else None
        else:
            page = (1 if key.name == "space" else PAGES.get(key.name, 0)) * max(1, viewport.height - 1)
            viewport.scroll(page or STEPS.get(key.name, 0))


class Pager(Dialog):
    def __init__(
        self,
        title: str,
        parts: Sequence[Part],
        choices: Mapping[str, Choice] | None = None,
        *,
        files: Sequence[Sequence[Part]] = (),
    ) -> None:
        """`files` follow `parts`, and Right and Left go from one to the next."""
        self.title = title
        self._text = Scrolled(parts, *files)
        self._has_files = bool(files)
        self._choices = choices or {}

    def body(self, width: int, height: int) -> list[Line]:
        return self._text.with_hint(width, height)

    def keys(self) -> str:
        skipping = ["Left, Right by file"] if self._has_files else []
        choices = (f"{spelled(key)} {label}" for key, (label, _) in self._choices.items())
        return " · ".join([*skipping, *choices, "Esc close"])

    def press(self, key: Key) -> None:
        if key.name in self._choices:
            self.closed = True
            self._choices[key.name][1]()
        elif key.name in (*CLOSING_KEYS, "q", "enter"):
            self.closed = True
        elif key.name in ("left", "right") and self._has_files:
            self._text.skip(1 if key.name == "right" else -1)
        else:
            self._text.press(key)
