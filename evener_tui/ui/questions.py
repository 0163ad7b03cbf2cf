"""Putting the session's questions to the user, so that no sentence being typed can answer one."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from evener_tui.appwire import protocol as wire
from evener_tui.session.reports import Answer, ApprovalQuestion, CompactionChoice, Question
from evener_tui.ui.typeahead import Input
from evener_tui.view.keys import Key
from evener_tui.widgets.approval import ApprovalDialog
from evener_tui.widgets.dialog import Dialog

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_PAUSE_SECONDS = 1.0  # in the middle of a draft or a dialog; also how long a question may go unnoticed
_BEAT_SECONDS = 0.3  # longer than the gap between two letters, or in a double press
_LONG_TURN_SECONDS = 15.0


class Questions:
    def __init__(self, app: EvenerApp) -> None:
        self._app = app
        self._asked: tuple[str, Dialog] | None = None
        self._asked_at = self._typed_at = float("-inf")
        self._letter: tuple[Key, asyncio.TimerHandle] | None = None
        self._look_again: asyncio.TimerHandle | None = None
        self._busy_since: float | None = None

    def sift(self, item: Input) -> list[Input]:
        """The input to handle now. A letter that would allow a call counts only if no other text follows it."""
        dialog, now = self._asked[1] if self._asked else None, time.monotonic()
        self._typed_at, first = now, self._take_letter()
        if not isinstance(dialog, ApprovalDialog) or dialog.takes_text or dialog not in self._app.dialogs[-1:]:
            return [*first, item]
        unnoticed = self._asked_at + _PAUSE_SECONDS - now
        if isinstance(item, Key) and not item.text:
            meant_for_the_draft = item.name == "enter" and unnoticed > 0 and self._app.editor.draft
            return first or ([] if meant_for_the_draft else [item])
        if isinstance(item, Key) and not first and item.name in dialog.ALLOWING:
            timer = asyncio.get_running_loop().call_later(max(_BEAT_SECONDS, unnoticed), self._allow, dialog)
            self._letter = (item, timer)
            return []
        if not first and item == Key("n", "n"):
            return [item]
        self._withdraw()  # it is a sentence: the question comes back at the next pause
        return [*first, item]

    def update(self) -> None:
        app, now = self._app, time.monotonic()
        status = None if app.conversation.outage else app.conversation.status
        question = status.question if status else None
        if not app.conversation.busy and self._busy_since is not None and now - self._busy_since > _LONG_TURN_SECONDS:
            app.bell()
        self._busy_since = (self._busy_since or now) if app.conversation.busy else None
        if self._asked and (question is None or question.id != self._asked[0]):
            self._withdraw()  # it was answered, here or by another client, or the turn was interrupted
        if self._look_again:
            self._look_again.cancel()
        if question is None or self._asked:
            return
        pause = _PAUSE_SECONDS if app.editor.draft or app.dialogs else _BEAT_SECONDS
        if (wait := self._typed_at + pause - now) > 0:
            self._look_again = asyncio.get_running_loop().call_later(wait, app.redraw)
            return
        self._asked, self._asked_at = (question.id, self._dialog(question)), now
        app.dialogs.append(self._asked[1])
        app.bell()

    def _take_letter(self) -> list[Input]:
        letter, self._letter = self._letter, None
        if letter is None:
            return []
        letter[1].cancel()
        return [letter[0]]

    def _allow(self, dialog: Dialog) -> None:
        for key in self._take_letter():
            if isinstance(key, Key) and not dialog.closed:
                dialog.press(key)
        self._app.redraw()

    def _withdraw(self) -> None:
        if self._asked:
            self._asked[1].closed = True
        self._asked = None

    def _dialog(self, question: Question) -> Dialog:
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
