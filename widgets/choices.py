"""A question opened as a dialog: text to read, choices by letter, and a refusal that can give its reason."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evener_tui.client.draft import Draft
from evener_tui.view.exact import revealed
from evener_tui.view.keys import Key
from evener_tui.view.parts import Part
from evener_tui.view.styled import Line, fit, highlighted, window
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field
from evener_tui.widgets.pager import Scrolled

_LEAST_TEXT_ROWS = 2
_LASTING = re.compile(r"( for this session| always in this project)\Z")


class Choice(NamedTuple):
    key: str
    label: str
    run: Callable[[], object]


def _row(choice: Choice, width: int) -> Line:
    """How long a choice lasts is what tells it from the next, so that is the last to be cut."""
    what, *lasting = _LASTING.split(choice.label)
    end = "".join(lasting)
    if end and len(what) > (room := width - len(f"a  {end}")):
        what = what[: max(room, len("Allow "))].rpartition(" ")[0] + "…"
    return fit([(choice.key, "key"), *revealed([(f"  {what}{end}", "")])], width)


class ChoiceDialog(Dialog):
    """No choice starts highlighted, so the Enter that opened it cannot answer it by repeating."""

    refusal = "Deny, and say why"  # the last choice, which `n` takes
    refusing = "deny"  # what Enter then does

    def __init__(self, *sections: Sequence[Part]) -> None:
        self._text = Scrolled(*sections)
        self._at: int | None = None
        self._reason = Field()
        self._giving_reason = False
        self._choices_overflow = False

    def choices(self) -> list[Choice]:
        """All but the refusal."""
        raise NotImplementedError

    def refuse(self, reason: str) -> None:
        raise NotImplementedError

    @property
    def unsent(self) -> Draft | None:
        return self._reason.draft or None

    def body(self, width: int, height: int) -> list[Line]:
        below, caret = self.rows_below(width, max(1, height - _LEAST_TEXT_ROWS - 1))
        lines = self._text.lines(width, max(1, height - len(below) - 1))
        more = "↓ There is more: PgDn" if self._text.has_more else "↑ PgUp" if self._text.overflows else ""
        self.caret = caret and (caret[0], len(lines) + 1 + caret[1])
        return [*lines, ((more, "warning"),), *below][:height]

    def rows_below(self, width: int, height: int) -> tuple[list[Line], tuple[int, int] | None]:
        """What is under the text, and where in it the caret is."""
        if self._giving_reason:
            row, column = self._reason.row("Tell the model: ", width, "what to do instead (optional)")
            return [row], (column, 0)
        choices, rows = self._all_choices(), []
        self._choices_overflow = len(choices) > height
        for at in window(len(choices), self._at or 0, height):
            line = _row(choices[at], width - 3)
            rows.append(highlighted(line, width) if at == self._at else (("   ", ""), *line))
        return rows, None

    def keys(self) -> str:
        if self._giving_reason:
            return f"Enter {self.refusing} · Esc back"
        *others, last = (each.key for each in self._all_choices())
        letters = f"{', '.join(others)} or {last}" if others else last
        if self._choices_overflow:
            return "↑↓ more choices · Enter choose · Esc close"
        return f"{letters if self._at is None else 'Enter'} choose · Esc close, unanswered"

    def press(self, key: Key) -> None:
        choices = self._all_choices()
        if key.name in CLOSING_KEYS:
            self.closed, self._giving_reason = not self._giving_reason, False
        elif key.name in PAGES:
            self._text.press(key)
        elif self._giving_reason and key.name == "enter":
            self.refuse(self._reason.take().text.strip())
        elif self._giving_reason:
            self._reason.press(key)
        elif key.name in STEPS:
            step = STEPS[key.name]
            self._at = (min(step, 0) if self._at is None else self._at + step) % len(choices)
        elif key.name == "enter" and self._at is not None:
            choices[self._at].run()
        elif chosen := next((each for each in choices if each.key == key.name), None):
            self._at = None
            chosen.run()
        else:
            self._text.press(key)

    def paste(self, text: str) -> None:
        self._ask_for_reason()
        self._reason.type(text)

    def _all_choices(self) -> list[Choice]:
        return [*self.choices(), Choice("n", self.refusal, self._ask_for_reason)]

    def _ask_for_reason(self) -> None:
        self._giving_reason = True
