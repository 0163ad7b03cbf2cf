"""A plan opened as a dialog: all of it, and how the work may go on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from evener_tui.protocol.reports import PlanAnswer, PlanQuestion
from evener_tui.view.approvals import WAYS_ON
from evener_tui.view.prose.blocks import Block, Blocks
from evener_tui.widgets.choices import Choice, ChoiceDialog


class PlanDialog(ChoiceDialog):
    title = "Go ahead with this plan?"
    refusal = "Keep planning, and say what to change"
    refusing = "keep planning"

    def __init__(self, question: PlanQuestion, answered: Callable[[PlanAnswer], object]) -> None:
        super().__init__(plan_parts(question.plan))
        self._modes, self._answered = question.modes, answered

    def choices(self) -> list[Choice]:
        modes = (mode for mode in self._modes if mode in WAYS_ON)
        return [Choice(*WAYS_ON[mode], partial(self._answer, PlanAnswer(mode))) for mode in modes]

    def refuse(self, reason: str) -> None:
        self._answer(PlanAnswer(None, reason))

    def _answer(self, answer: PlanAnswer) -> None:
        self.closed = True
        self._answered(answer)


def plan_parts(plan: str) -> list[Block]:
    """With no empty row above the first block."""
    return [block if at else block._replace(continues=True) for at, block in enumerate(Blocks(plan).all())]
