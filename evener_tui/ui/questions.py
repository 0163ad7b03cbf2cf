"""Putting the session's questions to the user, so that no sentence being typed can answer one."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from evener_tui.appwire import protocol as wire
from evener_tui.session.reports import Answer, ApprovalAnswer, ApprovalQuestion, CompactionChoice, Question
from evener_tui.ui.typeahead import Input
from evener_tui.view.draft import Draft
from evener_tui.view.keys import Key
from evener_tui.widgets.approval import ApprovalDialog
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_PAUSE_SECONDS = 1.0  # before a question covers something that is in use
_IN_USE_SECONDS = 10.0  # after its last key, a draft, a dialog or a browsed row counts as put aside
_NOTICE_SECONDS = 1.0  # how long a question may be on the screen unnoticed
_BEAT_SECONDS = 0.3  # longer than the gap between two letters, or in a double press
_LONG_TURN_SECONDS = 15.0
_NEVER = float("-inf")
_ENTER = Key("enter")
_TOO_SOON = "That Enter came too soon to count. If you meant it, press it again."
_NOT_AN_ANSWER = "A question has just come, so that key was no answer. It is back when you pause: give it a second."


class Questions:
    def __init__(self, app: EvenerApp) -> None:
        self._app = app
        self._asked: tuple[str, Dialog] | None = None
        self._asked_at = self._typed_at = _NEVER
        self._worked_at = _NEVER  # the last key that was not for a question, unless one was answered since
        self._covers_work = False
        self._letter: tuple[Key, asyncio.TimerHandle] | None = None
        self._half_answered_at = _NEVER  # the last key may have been the first half of `y`, Enter
        self._look_again: asyncio.TimerHandle | None = None
        self._busy_since: float | None = None

    def sift(self, item: Input) -> list[Input]:
        """The input to handle now. Input that was not meant for a question withdraws it until the next pause."""
        dialog, now = self._asked[1] if self._asked else None, time.monotonic()
        trailing = now < self._half_answered_at + _NOTICE_SECONDS
        self._typed_at, self._half_answered_at, letter = now, _NEVER, self._take_letter()
        if item == _ENTER and trailing:
            self._app.say(_TOO_SOON)
            return []
        if dialog is None or dialog not in self._app.dialogs[-1:]:
            self.note_work()
            return [*letter, item]
        if isinstance(dialog, ApprovalDialog) and dialog.reason:
            return [item]
        unnoticed = self._asked_at + _NOTICE_SECONDS - now
        if unnoticed > 0 and self._covers_work:
            self._half_answered_at = now
            asyncio.get_running_loop().call_soon(self._app.say, _NOT_AN_ANSWER)  # a key clears what was said
            return self._passed_on([item])
        if letter and letter != [item] and not (isinstance(item, Key) and item.name in CLOSING_KEYS):
            return letter if item == _ENTER else self._passed_on([*letter, item])
        if isinstance(dialog, ApprovalDialog) and isinstance(item, Key) and item.name in dialog.LETTERS:
            self._hold(item, dialog, unnoticed)
            return []
        if (isinstance(item, str) or item.text) and (unnoticed > 0 or isinstance(dialog, ApprovalDialog)):
            return self._passed_on([item])
        if item == _ENTER and unnoticed > 0:
            self._app.say(_TOO_SOON)
            return []
        return [item]

    def note_work(self) -> None:
        self._worked_at = time.monotonic()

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
        if question is None or self._asked or app.typeahead.is_waiting:  # held keys were typed without seeing it
            return
        covers = bool(app.editor.draft or app.dialogs or app.conversation.reading.current)
        self._covers_work = covers and now < self._worked_at + _IN_USE_SECONDS
        if (wait := self._typed_at + (_PAUSE_SECONDS if self._covers_work else _BEAT_SECONDS) - now) > 0:
            self._look_again = asyncio.get_running_loop().call_later(wait, app.redraw)
            return
        self._asked, self._asked_at = (question.id, self._dialog(question)), now
        app.dialogs.append(self._asked[1])
        app.bell()

    def _hold(self, letter: Key, dialog: ApprovalDialog, unnoticed: float) -> None:
        """A letter counts if nothing follows it. One that allows also waits until the question can have been seen."""
        dialog.point_at(letter.name)
        wait = _BEAT_SECONDS if letter.name == "n" else max(_BEAT_SECONDS, unnoticed)
        self._letter = (letter, asyncio.get_running_loop().call_later(wait, self._press_letter, dialog))

    def _take_letter(self) -> list[Input]:
        letter, self._letter = self._letter, None
        if letter is None:
            return []
        letter[1].cancel()
        return [letter[0]]

    def _press_letter(self, dialog: Dialog) -> None:
        for key in self._take_letter():
            if isinstance(key, Key) and not dialog.closed:
                dialog.press(key)
                self._half_answered_at = time.monotonic() if dialog.closed else _NEVER
        self._app.redraw()

    def _passed_on(self, items: list[Input]) -> list[Input]:
        self._withdraw()
        self.note_work()
        return items

    def _withdraw(self) -> None:
        dialog, self._asked = self._asked[1] if self._asked else None, None
        if isinstance(dialog, ApprovalDialog) and dialog.reason and not dialog.closed:
            self._app.editor.set(self._app.editor.draft.merged(dialog.reason.draft))
        if dialog:
            dialog.closed = True

    def _dialog(self, question: Question) -> Dialog:
        from evener_tui.widgets.reload_dialog import ReloadDialog

        def answered(answer: Answer) -> None:
            self._worked_at = _NEVER
            reason = Draft(answer.message) if isinstance(answer, ApprovalAnswer) else None
            self._app.attempt(self._answer(question.id, answer), or_restore=reason)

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
