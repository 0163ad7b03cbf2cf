"""The question before a tool acts, with the whole command or diff."""

from __future__ import annotations

import re
from collections.abc import Callable

from evener_tui.client.draft import Draft
from evener_tui.protocol.events import Decision
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.view.keys import Key
from evener_tui.view.parts import verbatim
from evener_tui.view.styled import Line, fit, highlighted
from evener_tui.widgets.dialog import CLOSING_KEYS, STEPS, Dialog, Field
from evener_tui.widgets.pager import Scrolled

_FILE_NAMES = re.compile(r"\A--- .{0,50}\n\+\+\+ .{0,50}\n")  # the title names a short one
_DECISIONS: dict[str, Decision] = {"y": "once", "a": "session", "n": "deny"}


class ApprovalDialog(Dialog):
    LETTERS = tuple(_DECISIONS)

    def __init__(
        self, question: ApprovalQuestion, answered: Callable[[ApprovalAnswer], object], *, preselected: bool
    ) -> None:
        approval = question.approval
        self.title = f"The delegate {question.asker} asks: {approval.title}" if question.asker else approval.title
        self._labels = ("Allow once", f"Allow {approval.grant_label} for this session", "Deny, and say why")
        is_diff = approval.kind == "diff"
        self._text = Scrolled(verbatim(_FILE_NAMES.sub("", approval.body) if is_diff else approval.body, diff=is_diff))
        self._answered = answered
        self.at = 0 if preselected else None
        self._reason: Field | None = None

    @property
    def unsent(self) -> Draft | None:
        return self._reason.draft if self._reason else None

    def point_at(self, letter: str) -> None:
        self.at = self.LETTERS.index(letter)

    def body(self, width: int, height: int) -> list[Line]:
        choices: list[Line] = []
        if self._reason:
            row, column = self._reason.row("Tell the model: ", width, "what to do instead (optional)")
            choices.append(row)
        for at, (key, label) in enumerate(() if self._reason else zip(_DECISIONS, self._labels, strict=True)):
            line = fit([(key, "key"), (f"  {label}", "")], width - 3)
            choices.append(highlighted(line, width) if at == self.at else (("   ", ""), *line))
        lines = self._text.lines(width, max(1, height - len(choices) - 1))
        more = "↓ There is more: PgDn" if self._text.has_more else "↑ PgUp" if self._text.overflows else ""
        lines = [*lines, ((more, "warning"),), *choices]
        self.caret = (column, len(lines) - 1) if self._reason else None
        return lines[:height]

    def keys(self) -> str:
        if self._reason:
            return "Enter deny · Esc back"
        return f"{'y, a or n' if self.at is None else 'Enter'} choose · Esc deny"

    def press(self, key: Key) -> None:
        if self._reason and key.name == "enter":
            self._answer("deny", self._reason.draft.text.strip())
        elif self._reason and key.name in CLOSING_KEYS:
            self._reason = None
        elif key.name in CLOSING_KEYS:
            self._answer("deny")
        elif key.name in ("pageup", "pagedown"):
            self._text.press(key)
        elif self._reason:
            self._reason.press(key)
        elif key.name in STEPS:
            step = STEPS[key.name]
            self.at = (min(step, 0) if self.at is None else self.at + step) % len(_DECISIONS)
        elif key.name == "enter" and self.at is not None:
            self._choose(self.LETTERS[self.at])
        elif key.name in self.LETTERS:
            self._choose(key.name)

    def paste(self, text: str) -> None:
        if self._reason:
            self._reason.type(text)

    def _choose(self, letter: str) -> None:
        if _DECISIONS[letter] == "deny":
            self._reason = Field()
        else:
            self._answer(_DECISIONS[letter])

    def _answer(self, decision: Decision, message: str = "") -> None:
        self.closed = True
        self._answered(ApprovalAnswer(decision, message))
