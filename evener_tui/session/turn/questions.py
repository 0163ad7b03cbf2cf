"""Where a session, or any delegate under it, waits for the user."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from evener_tui.protocol.reports import Answer, ApprovalAnswer, ApprovalQuestion, Question


class Questions:
    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._waiting: tuple[Question, asyncio.Future[Answer]] | None = None

    @property
    def question(self) -> Question | None:
        return self._waiting[0] if self._waiting and not self._waiting[1].done() else None

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting = (question, answer)
        self._changed()
        try:
            return await answer
        finally:
            self._waiting = None
            self._changed()

    def answer(self, question_id: str, answer: Answer) -> bool:
        """The first answer wins. A later one, or one to another question, returns false."""
        question = self.question
        if self._waiting is None or question is None or question.id != question_id:
            return False
        if isinstance(question, ApprovalQuestion) != isinstance(answer, ApprovalAnswer):
            return False
        self._waiting[1].set_result(answer)
        return True
