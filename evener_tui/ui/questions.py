"""Putting the session's questions to the user, and ringing when it has waited or worked long."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from evener_tui.appwire import protocol as wire
from evener_tui.session.reports import Answer, ApprovalQuestion, CompactionChoice, Question
from evener_tui.widgets.dialog import Dialog

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

# A question waits for a pause in the typing, or the next letter of a sentence would answer it.
_PAUSE_SECONDS = 1.0
_LONG_TURN_SECONDS = 15.0


class Questions:
    def __init__(self, app: EvenerApp) -> None:
        self.typed_at = -_PAUSE_SECONDS
        self._app = app
        self._asked: tuple[str, Dialog] | None = None
        self._look_again: asyncio.TimerHandle | None = None
        self._busy_since: float | None = None

    def update(self) -> None:
        app, now = self._app, time.monotonic()
        status = None if app.conversation.outage else app.conversation.status
        question = status.question if status else None
        if not app.conversation.busy and self._busy_since is not None and now - self._busy_since > _LONG_TURN_SECONDS:
            app.bell()
        self._busy_since = (self._busy_since or now) if app.conversation.busy else None
        if self._asked and (question is None or question.id != self._asked[0]):
            self._asked[1].closed = True  # another client answered, or the turn was interrupted
            self._asked = None
        if self._look_again:
            self._look_again.cancel()
        if question is None or self._asked:
            return
        if (wait := self.typed_at + _PAUSE_SECONDS - now) > 0:
            self._look_again = asyncio.get_running_loop().call_later(wait, app.redraw)
            return
        self._asked = (question.id, self._dialog(question))
        app.dialogs.append(self._asked[1])
        app.bell()

    def _dialog(self, question: Question) -> Dialog:
        from evener_tui.widgets.approval import ApprovalDialog
        from evener_tui.widgets.reload_dialog import ReloadDialog

        def answered(answer: Answer) -> None:
            self._app.attempt(self._answer(question.id, answer))

        if isinstance(question, ApprovalQuestion):
            return ApprovalDialog(question, answered)
        return ReloadDialog(question.plan, lambda choice: answered(choice or CompactionChoice()))

    async def _answer(self, question_id: str, answer: Answer) -> None:
        conversation = self._app.conversation
        try:
            await conversation.call(wire.THREAD_ANSWER, wire.Reply(conversation.ref, question_id, answer))
        except wire.WireError as error:
            if error.code != wire.CONFLICT:
                self._asked = None  # it is still open, so it is put again
            raise
