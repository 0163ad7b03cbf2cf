"""An approval opened as a dialog: the whole command or diff, and every choice."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.client.draft import Draft
from evener_tui.protocol.events import Decision
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.view.approvals import approval_parts
from evener_tui.view.exact import revealed
from evener_tui.view.keys import Key
from evener_tui.view.parts import exact
from evener_tui.view.styled import Line, fit, highlighted
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field
from evener_tui.widgets.pager import Scrolled

_DECISIONS: dict[str, Decision] = {"y": "once", "a": "session", "n": "deny"}


class ApprovalDialog(Dialog):
    """No choice starts highlighted, so the Enter that opened it cannot answer it by repeating."""

    def __init__(self, question: ApprovalQuestion, answered: Callable[[ApprovalAnswer], object]) -> None:
        approval = question.approval
        self.title = f"The delegate {question.asker} asks" if question.asker else "Approval"
        self._labels = ("Allow once", f"Allow {approval.grant_label} for this session", "Deny, and say why")
        self._text = Scrolled(list(exact(approval.title, "bold", (), ())), approval_parts(approval, ()))
        self._answered = answered
        self._at: int | None = None
        self._reason = Field()
        self._denying = False

    @property
    def unsent(self) -> Draft | None:
        return self._reason.draft or None

    def body(self, width: int, height: int) -> list[Line]:
        choices: list[Line] = []
        if self._denying:
            row, column = self._reason.row("Tell the model: ", width, "what to do instead (optional)")
            choices.append(row)
        for at, (key, label) in enumerate(() if self._denying else zip(_DECISIONS, self._labels, strict=True)):
            line = fit([(key, "key"), *revealed([(f"  {label}", "")])], width - 3)
            choices.append(highlighted(line, width) if at == self._at else (("   ", ""), *line))
        lines = self._text.lines(width, max(1, height - len(choices) - 1))
        more = "↓ There is more: PgDn" if self._text.has_more else "↑ PgUp" if self._text.overflows else ""
        lines = [*lines, ((more, "warning"),), *choices]
        self.caret = (column, len(lines) - 1) if self._denying else None
        return lines[:height]

    def keys(self) -> str:
        if self._denying:
            return "Enter deny · Esc back"
        return f"{'y, a or n' if self._at is None else 'Enter'} choose · Esc close, unanswered"

    def press(self, key: Key) -> None:
        if key.name in CLOSING_KEYS:
            self.closed, self._denying = not self._denying, False
        elif key.name in PAGES:
            self._text.press(key)
        elif self._denying and key.name == "enter":
            self._answer("deny", self._reason.take().text.strip())
        elif self._denying:
            self._reason.press(key)
        elif key.name in STEPS:
            step = STEPS[key.name]
            self._at = (min(step, 0) if self._at is None else self._at + step) % len(_DECISIONS)
        elif key.name == "enter" and self._at is not None:
            self._choose(list(_DECISIONS.values())[self._at])
        elif key.name in _DECISIONS:
            self._choose(_DECISIONS[key.name])
        else:
            self._text.press(key)

    def paste(self, text: str) -> None:
        self._denying = True
        self._reason.type(text)

    def _choose(self, decision: Decision) -> None:
        if decision == "deny":
            self._denying = True
        else:
            self._answer(decision)

    def _answer(self, decision: Decision, message: str = "") -> None:
        self.closed = True
        self._answered(ApprovalAnswer(decision, message))
