"""Where a session, or any delegate under it, waits for the user. Questions are asked one at a time, in order."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from evener_tui.protocol.reports import Answer, ApprovalAnswer, ApprovalQuestion, PlanAnswer, PlanQuestion, Question
from evener_tui.session.turn.remembering import chosen_rules


class Questions:
    def __init__(self, changed: Callable[[], None], asking: Callable[[Question], None]) -> None:
        self._changed, self._asking = changed, asking
        self._waiting: tuple[Question, asyncio.Future[Answer]] | None = None
        self._floor = asyncio.Lock()

    @property
    def question(self) -> Question | None:
        return self._waiting[0] if self._waiting and not self._waiting[1].done() else None

    def turn(self) -> asyncio.Lock:
        """Entering it waits until the questions ahead have been answered."""
        return self._floor

    async def ask(self, question: Question) -> Answer:
        async with self.turn():
            return await self.ask_now(question)

    async def ask_now(self, question: Question) -> Answer:
        """Only within a `turn`."""
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting = (question, answer)
        self._changed()
        self._asking(question)
        try:
            return await answer
        finally:
            self._waiting = None
            self._changed()

    def answer(self, question_id: str, answer: Answer) -> str:
        """The first answer wins. Returns why this one was not taken, if it was not."""
        question = self.question
        if self._waiting is None or question is None or question.id != question_id:
            return "That question is no longer open."
        if question.__struct_config__.tag != answer.__struct_config__.tag:
            return "That is no answer to this kind of question. Upgrade evener-tui to answer it, or interrupt the turn."
        if isinstance(question, ApprovalQuestion) and isinstance(answer, ApprovalAnswer):
            chosen_rules(question.approval, answer)  # raises if an edited rule is wrong
        if (
            isinstance(question, PlanQuestion)
            and isinstance(answer, PlanAnswer)
            and answer.mode not in (None, *question.modes)
        ):
            return f"This session cannot go on in {answer.mode}."
        self._waiting[1].set_result(answer)
        return ""
