"""An approval opened as a dialog: the whole command or diff, and every choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion
from evener_tui.view.approvals import allowances, approval_parts, who_asks
from evener_tui.view.keys import Key
from evener_tui.view.parts import Text, exact, lines_of
from evener_tui.view.styled import Line, window
from evener_tui.widgets.choices import Choice, ChoiceDialog
from evener_tui.widgets.dialog import CLOSING_KEYS, FIELD_STEPS, Field

_RULE = "Rule: "
_MOST_RULE_ROWS = 3


class ApprovalDialog(ChoiceDialog):
    """At most four choices: once, for the session, always, and no."""

    def __init__(
        self, question: ApprovalQuestion, rules: Sequence[Field], answered: Callable[[ApprovalAnswer], object]
    ) -> None:
        """`rules` belong to the question, so that an edit outlives an answer that the session refuses."""
        self._approval = approval = question.approval
        reason = [Text.of(approval.reason, "muted")] if approval.reason else []
        super().__init__(list(exact(approval.title, "bold", (), ())), approval_parts(approval, ()), reason)
        self.title = who_asks(question) or "Approval"
        self._rules, self._answered = rules, answered
        self._editing: int | None = None

    def choices(self) -> list[Choice]:
        answers = allowances(self._approval, self._written_rules())
        return [Choice(key, label, partial(self._answer, answer)) for key, label, answer in answers]

    def refuse(self, reason: str) -> None:
        self._answer(ApprovalAnswer("deny", reason))

    def rows_below(self, width: int, height: int) -> tuple[list[Line], tuple[int, int] | None]:
        if self._editing is not None:
            shown = window(len(self._rules), self._editing, height)
            drawn = [self._rules[at].row(_RULE, width, "none") for at in shown]
            at = self._editing - shown.start
            return [line for line, _ in drawn], (drawn[at][1], at)
        lead, rest = ((_RULE, "bold"),), ((f"{'↪ ':>{len(_RULE)}}", "muted"),)
        parts = (part for rule in self._written_rules() for part in exact(rule, "code", lead, rest))
        rules = [line for part in parts for line in lines_of(part, width)]
        if len(rules) > (room := max(1, min(_MOST_RULE_ROWS, height // 2))):
            rules[room - 1 :] = [(("… e shows every rule", "warning"),)]
        rows, caret = super().rows_below(width, max(1, height - len(rules)))
        return (rows, caret) if caret else ([*rules, *rows], None)

    def keys(self) -> str:
        if self._editing is None:
            return f"e edit rule · {super().keys()}" if self._can_edit else super().keys()
        return "* is any text · " + ("Tab next rule · " if len(self._rules) > 1 else "") + "Enter back to the choices"

    def press(self, key: Key) -> None:
        if self._editing is None and key.name == "e" and self._can_edit:
            self._editing, self._at = 0, None  # an edit can change which choices there are
        elif self._editing is None:
            super().press(key)
        elif key.name in (*CLOSING_KEYS, "enter"):
            self._editing = None
        elif key.name in FIELD_STEPS:
            self._editing = (self._editing + FIELD_STEPS[key.name]) % len(self._rules)
        else:
            self._rules[self._editing].press(key)

    def paste(self, text: str) -> None:
        if self._editing is None:
            super().paste(text)
        else:
            self._rules[self._editing].type(text.strip())

    def _written_rules(self) -> tuple[str, ...]:
        return tuple(filter(None, (each.draft.text.strip() for each in self._rules)))

    @property
    def _can_edit(self) -> bool:
        return bool(self._rules) and not self._giving_reason

    def _answer(self, answer: ApprovalAnswer) -> None:
        self.closed = True
        self._answered(answer)
