"""The question before a tool acts, with the whole command or diff."""

from __future__ import annotations

import re
from collections.abc import Callable

from evener_tui.session.events import Decision
from evener_tui.session.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.view.keys import Key
from evener_tui.view.parts import verbatim
from evener_tui.view.styled import Line, fit, highlighted
from evener_tui.widgets.dialog import CLOSING_KEYS, STEPS, Dialog, Field
from evener_tui.widgets.pager import Scrolled

_FILE_NAMES = re.compile(r"\A--- .{0,50}\n\+\+\+ .{0,50}\n")  # the title names a short one
_DECISIONS: dict[str, Decision] = {"y": "once", "a": "session", "n": "deny"}


class ApprovalDialog(Dialog):
    LETTERS = tuple(_DECISIONS)

    def __init__(self, question: ApprovalQuestion, answered: Callable[[ApprovalAnswer], object]) -> None:
        approval = question.approval
        self.title = f"The delegate {question.asker} asks: {approval.title}" if question.asker else approval.title
        self._labels = ("Allow once", f"Allow {approval.grant_label} for this session", "Deny, and say why")
        is_diff = approval.kind == "diff"
        self._text = Scrolled(verbatim(_FILE_NAMES.sub("", approval.body) if is_diff else approval.body, diff=is_diff))
        self._answered = answered
        self._at = 0
        self.reason: Field | None = None

    def point_at(self, letter: str) -> None:
        self._at = list(_DECISIONS).index(letter)

    def body(self, width: int, height: int) -> list[Line]:
        choices: list[Line] = []
        if self.reason:
            row, column = self.reason.row("Tell the model: ", width, "what to do instead (optional)")
            choices.append(row)
        for at, (key, label) in enumerate(() if self.reason else zip(_DECISIONS, self._labels, strict=True)):
            line = fit([(key, "key"), (f"  {label}", "")], width - 3)
            choices.append(highlighted(line, width) if at == self._at else (("   ", ""), *line))
        lines = self._text.lines(width, max(1, height - len(choices) - 1))
        more = "↓ There is more: PgDn" if self._text.has_more else "↑ PgUp" if self._text.overflows else ""
        lines = [*lines, ((more, "warning"),), *choices]
        self.caret = (column, len(lines) - 1) if self.reason else None
        return lines[:height]

    def keys(self) -> str:
        return "Enter deny · Esc back" if self.reason else "Enter choose · Esc deny"

    def press(self, key: Key) -> None:
        if self.reason and key.name == "enter":
            self._answer("deny", self.reason.draft.text.strip())
        elif self.reason and key.name in CLOSING_KEYS:
            self.reason = None
        elif key.name in CLOSING_KEYS:
            self._answer("deny")
        elif key.name in ("pageup", "pagedown"):
            self._text.press(key)
        elif self.reason:
            self.reason.press(key)
        elif key.name in STEPS:
            self._at = (self._at + STEPS[key.name]) % len(_DECISIONS)
        elif decision := _DECISIONS.get(list(_DECISIONS)[self._at] if key.name == "enter" else key.name):
            if decision == "deny":
                self.reason = Field()
            else:
                self._answer(decision)

    def paste(self, text: str) -> None:
        if self.reason:
            self.reason.type(text)

    def _answer(self, decision: Decision, message: str = "") -> None:
        self.closed = True
        self._answered(ApprovalAnswer(decision, message))
