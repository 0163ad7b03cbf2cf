"""Putting the session's questions to the user, so that no sentence being typed can answer one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from evener_tui.client.outbox import Outbox
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import Answer, ApprovalAnswer, ApprovalQuestion, CompactionChoice, Question
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.typeahead import Input, Typeahead
from evener_tui.view.editor import Editor
from evener_tui.view.keys import Key
from evener_tui.widgets.approval import ApprovalDialog
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog

_PAUSE_SECONDS = 1.0  # before a question covers something that is in use
_NOTICE_SECONDS = 1.0  # how long a question may be on the screen unnoticed
_BEAT_SECONDS = 0.3  # longer than the gap between two letters, or in a double press
_NEVER = float("-inf")
_ENTER = Key("enter")
_TOO_SOON = "This question came just before your Enter. To answer it, press Enter again."
_NOT_AN_ANSWER = "The question had only just come, so that key was no answer. It returns when you pause."


class Questions:
    def __init__(
        self,
        current: Current,
        editor: Editor,
        dialogs: Dialogs,
        outbox: Outbox,
        typeahead: Typeahead,
        remarks: Remarks,
        bell: Callable[[], None],
    ) -> None:
        self._current, self._editor, self._dialogs, self._outbox = current, editor, dialogs, outbox
        self._typeahead, self._remarks, self._bell = typeahead, remarks, bell
        self._asked: tuple[str, Dialog] | None = None
        self._asked_at = self._typed_at = _NEVER
        self._covers_work = False
        self._letter: tuple[Key, asyncio.TimerHandle] | None = None
        self._half_answered_at = _NEVER  # the last key may have been the first half of `y`, Enter
        self._look_again: asyncio.TimerHandle | None = None

    def sift(self, item: Input) -> list[Input]:
        """The input to handle now. Input that was not meant for a question withdraws it until the next pause."""
        dialog, now = self._asked[1] if self._asked else None, time.monotonic()
        trailing = now < self._half_answered_at + 2 * _NOTICE_SECONDS
        self._typed_at, self._half_answered_at, letter = now, _NEVER, self._take_letter()
        if item == _ENTER and trailing:
            if not self._remarks.line:
                self._remarks.say("That Enter was taken as the end of your last answer.")
            return []
        if dialog is None or dialog is not self._dialogs.top:
            return [*letter, item]
        if dialog.unsent is not None:
            return [item]
        approval = dialog if isinstance(dialog, ApprovalDialog) else None
        unnoticed = self._asked_at + _NOTICE_SECONDS - now
        choice = item if approval and isinstance(item, Key) and item.name in approval.LETTERS else None
        if unnoticed > 0 and self._covers_work:
            if choice:
                self._half_answered_at = now
                asyncio.get_running_loop().call_soon(self._remarks.say, _NOT_AN_ANSWER)  # a key clears what was said
            return self._passed_on([item])
        if letter and not (isinstance(item, Key) and item.name in CLOSING_KEYS):
            return letter if item == _ENTER else self._passed_on([*letter, item])
        if approval and choice:
            self._hold(choice, approval, unnoticed)
            return []
        if (isinstance(item, str) or item.text) and (unnoticed > 0 or approval):
            return self._passed_on([item])
        if item == _ENTER and (unnoticed > 0 or (approval and approval.at is None)):
            self._remarks.say(_TOO_SOON if unnoticed > 0 else "Nothing is chosen. Press y, a or n.")
            return []
        return [item]

    def update(self) -> None:
        now = time.monotonic()
        # A dropped link hides the question, unless that would turn a half-written denial back into a choice.
        denying = bool(self._dialogs.unsent())
        status = None if self._current.conversation.outage and not denying else self._current.conversation.status
        question = status.question if status else None
        if self._asked and (question is None or question.id != self._asked[0]):
            self._withdraw()  # it was answered, here or by another client, or the turn was interrupted
        if self._look_again:
            self._look_again.cancel()
        if question is None or self._asked or not self._outbox.is_empty:  # one of those may be its answer
            return
        if self._typeahead.is_waiting:  # held keys were typed without seeing it
            return
        self._covers_work = bool(self._editor.draft or self._dialogs.top or self._current.reading.current)
        if (wait := self._typed_at + (_PAUSE_SECONDS if self._covers_work else _BEAT_SECONDS) - now) > 0:
            self._look_again = asyncio.get_running_loop().call_later(wait, self._remarks.redraw)
            return
        self._asked, self._asked_at = (question.id, self._dialog(question)), now
        self._dialogs.open(self._asked[1])
        self._bell()

    def _hold(self, letter: Key, dialog: ApprovalDialog, unnoticed: float) -> None:
        """A letter counts if nothing follows it. One that allows also waits until the question can have been seen."""
        dialog.point_at(letter.name)
        self._remarks.say("")  # as any key that is handled does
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
        self._remarks.redraw()

    def _passed_on(self, items: list[Input]) -> list[Input]:
        self._withdraw()
        return items

    def _withdraw(self) -> None:
        dialog, self._asked = self._asked[1] if self._asked else None, None
        if dialog and dialog.unsent and not dialog.closed:
            self._editor.set(self._editor.draft.merged(dialog.unsent))
        if dialog:
            dialog.closed = True

    def _dialog(self, question: Question) -> Dialog:
        from evener_tui.widgets.reload_dialog import ReloadDialog

        def answered(answer: Answer) -> None:
            reply = wire.Reply(self._current.conversation.ref, question.id, answer)
            words = answer.message if isinstance(answer, ApprovalAnswer) else answer.note or ""
            self._outbox.send_request(wire.THREAD_ANSWER, reply, words).add_done_callback(ended)

        def ended(delivered: asyncio.Task[bool]) -> None:
            if not (delivered.cancelled() or delivered.result()) and self._asked == (question.id, dialog):
                self._asked = None  # if it is still open, it is put again

        dialog: Dialog
        if isinstance(question, ApprovalQuestion):  # over other work, a late Enter may be meant for that
            dialog = ApprovalDialog(question, answered, preselected=not self._covers_work)
        else:
            dialog = ReloadDialog(question.plan, lambda choice: answered(choice or CompactionChoice()))
        return dialog
