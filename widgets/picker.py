"""A dialog of rows to search and choose from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from evener_tui import fuzzy
from evener_tui.text import counted
from evener_tui.view.keys import Key, spelled
from evener_tui.view.styled import Line, fit, highlighted, window, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field

_DETAIL_ROWS = 4


class Pick(NamedTuple):
    value: str
    line: Line
    words: str = ""  # what the search looks at, if not the value
    detail: Line = ()  # shown under the list while the row is highlighted


class Action(NamedTuple):
    label: str
    run: Callable[[str], object]
    stays: bool = False  # the picker stays open
    needs_row: bool = True


class Picker(Dialog):
    def __init__(
        self,
        title: str,
        picks: Sequence[Pick],
        actions: Mapping[str, Action],
        *,
        current: str | None = None,
        remark: str = "",
        takes_typed: bool = False,
        find: Callable[[str, Iterable[tuple[str, str]]], list[int]] | None = None,
    ) -> None:
        """With `takes_typed`, a search that matches nothing is itself the value.

        `find` replaces the fuzzy search. It gets the text, and each row's value and words, and gives positions.
        """
        self.title = title
        self._actions, self.remark, self._takes_typed = actions, remark, takes_typed
        self._field, self._find = Field(), find
        self._page = 1
        self._picks, self._found = picks, list(picks)
        self._at = next((at for at, pick in enumerate(picks) if pick.value == current), 0)

    def offer(self, picks: Sequence[Pick], current: str | None = None) -> None:
        """Replaces the rows. The highlight stays on its value, or goes to `current`."""
        value = current or (self._found[self._at].value if self._found else None)
        self._picks = picks
        self._search()
        if current and all(pick.value != current for pick in self._found):
            self._field = Field()
            self._search()
        self._at = next((at for at, pick in enumerate(self._found) if pick.value == value), 0)

    def body(self, width: int, height: int) -> list[Line]:
        search, column = self._field.row("Search: ", width, f"type to filter ({counted(len(self._picks), 'row')})")
        self.caret = (column, 0)
        below = wrap([(self.remark, "muted")], width)[: max(0, height - 6)] if self.remark else []
        if any(pick.detail for pick in self._picks[:50]) and height > _DETAIL_ROWS + 4:
            detail = wrap(self._found[self._at].detail, width) if self._found else []
            below = [(), *(detail + [()] * _DETAIL_ROWS)[:_DETAIL_ROWS], *below][: height - 3]
        self._page = room = max(1, min(len(self._picks), height - 1 - len(below)))
        rows = [
            highlighted(fit(self._found[at].line, width - 3), width)
            if at == self._at
            else fit([("   ", ""), *self._found[at].line], width)
            for at in window(len(self._found), self._at, room)
        ]
        if not rows:
            typed = self._takes_typed and self._field.draft
            rows = [(("   Enter takes it as typed." if typed else "   Nothing matches.", "muted"),)]
        return [search, *rows, *[()] * (room - len(rows)), *below][:height]

    def keys(self) -> str:
        return " · ".join([*(f"{spelled(key)} {action.label}" for key, action in self._actions.items()), "Esc close"])

    def press(self, key: Key) -> None:
        typed = self._field.draft.text.strip() if self._takes_typed else ""
        if key.name in CLOSING_KEYS:
            self.closed = True
        elif (action := self._actions.get(key.name)) and (self._found or typed or not action.needs_row):
            self.closed = not action.stays
            action.run(self._found[self._at].value if self._found else typed)
        elif step := STEPS.get(key.name) or PAGES.get(key.name, 0) * self._page:
            self._at = max(0, min(len(self._found) - 1, self._at + step))
        else:
            before = self._field.draft
            self._field.press(key)
            if self._field.draft != before:
                self._search()

    def paste(self, text: str) -> None:
        self._field.type(" ".join(text[:1000].split()))
        self._search()

    def _search(self) -> None:
        if self._find:
            found = self._find(self._field.draft.text, ((pick.value, pick.words) for pick in self._picks))
            self._found, self._at = [self._picks[at] for at in found], 0
            return
        matches = fuzzy.ranked(self._field.draft.text.strip(), (pick.words or pick.value for pick in self._picks))
        close = [at for quality, at in matches if quality < fuzzy.SCATTERED]
        loose = [] if self._takes_typed else [at for _, at in matches]
        self._found, self._at = [self._picks[at] for at in close or loose], 0
