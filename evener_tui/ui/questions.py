"""Putting the session's question to the user, so that typing can never answer it.

The question shows above the composer, which keeps every key. Enter on an empty draft counts only after a pause,
and nothing but the user's own key opens the dialog in which letters answer.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from evener_tui.client.outbox import Outbox
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import Answer, Question
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.question_kinds import Answered, QuestionKind, kind_of
from evener_tui.ui.remarks import Remarks
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import Key
from evener_tui.widgets.dialog import Dialog
from evener_tui.widgets.question import Asked

PAUSE_SECONDS = 0.8
Clock = Callable[[], float]  # seconds, from any fixed moment


class _Open(Struct):
    id: str
    kind: QuestionKind
    dialog: Dialog | None = None
    answered: bool = False  # our answer is on its way
    in_sight_since: float | None = None
    is_whole: bool = False  # none of it was cut when it was last drawn
    was_seen_before_typing: bool = False  # the draft was begun after the pause
    paused: bool = False  # the latest input came after the pause


class QuestionPrompt:
    def __init__(
        self,
        current: Current,
        editor: Editor,
        dialogs: Dialogs,
        outbox: Outbox,
        remarks: Remarks,
        bell: Callable[[], None],
        clock: Clock,
    ) -> None:
        self._current, self._editor, self._dialogs, self._outbox = current, editor, dialogs, outbox
        self._remarks, self._bell, self._clock = remarks, bell, clock
        self._open: _Open | None = None
        self._other: _Open | None = None  # another session's, which the user has opened from the overview
        self._last_input = float("-inf")

    @property
    def is_waiting(self) -> bool:
        return self._waiting is not None

    @property
    def can_deny(self) -> bool:
        return bool(self._waiting and self._waiting.kind.denial)

    @property
    def denied(self) -> str:
        """What `deny` will have done, in a word."""
        return (self._waiting.kind if self._waiting else QuestionKind).denied

    def update(self) -> None:
        """Follows the session. A question also ends when another client answers it, or the turn is interrupted."""
        status, old = self._current.conversation.status, self._open
        question = status.question if status else None
        ended = (question and question.id) != (old and old.id)
        if old and old.dialog and (ended or old.dialog.closed):
            self._close_dialog(old)
        if self._other and self._other.dialog and self._other.dialog.closed:
            self._close_dialog(self._other)
            self._other = None
        if ended:
            self._open = _Open(question.id, kind_of(question)) if question else None
            if question:
                self._bell()

    def _close_dialog(self, question: _Open) -> None:
        """What was being written in it goes to the composer."""
        dialog, question.dialog = question.dialog, None
        assert dialog
        dialog.closed = True
        if dialog.unsent:
            self._editor.set(self._editor.draft.merged(dialog.unsent))

    def asked(self) -> Asked | None:
        """What to show above the composer, or above a dialog that is about something else."""
        waiting = self._waiting
        if waiting is None or waiting.dialog:
            return None
        kind = waiting.kind
        if self._dialogs.top:
            return Asked("A question is waiting. Close this to see it.", "", (), "", "")
        return Asked(
            kind.headline,
            kind.beside,
            kind.body,
            self._keys(kind, whole=True),
            self._keys(kind, whole=False),
            kind.remark,
        )

    def note_drawn(self, *, in_sight: bool, whole: bool, has_rows: bool = True) -> None:
        """The pause begins when the question comes into sight, and again when more or less of it does.

        `in_sight` is of the screen, and the others are of the question above the composer.
        """
        if other := self._other:
            if not in_sight or self._dialogs.top is not other.dialog:
                other.in_sight_since = None
            elif other.in_sight_since is None:
                other.in_sight_since = self._clock()
        if question := self._open:
            if not (in_sight and has_rows and self.is_waiting) or self._dialogs.top:
                question.in_sight_since = None
            elif question.in_sight_since is None or whole != question.is_whole:
                question.in_sight_since = self._clock()
            question.is_whole = whole

    def note_input(self, *, blind: bool) -> None:
        """Called as each key or paste arrives. `blind`: the user cannot have seen the screen that it will act on."""
        now = self._clock()
        for question in filter(None, (self._open, self._other)):
            since = None if blind else question.in_sight_since
            question.paused = since is not None and now - max(since, self._last_input) >= PAUSE_SECONDS
            if not self._editor.draft:
                question.was_seen_before_typing = question.paused
        self._last_input = now

    def enter(self) -> None:
        """Enter on an empty draft."""
        waiting = self._waiting
        if waiting is None:
            return
        if not waiting.paused:
            self._remarks.say("Not answered: Enter counts only after a short pause. Press it again.")
        elif waiting.is_whole and waiting.kind.allowance:
            self._answer(waiting, waiting.kind.allowance, "")
        else:
            self.open_dialog()

    def choose_by_number(self) -> bool:
        """Enter on a draft. True if that was only an option's number, and so is no message.

        A number that may have been typed before the question was in sight only opens the dialog at that option.
        """
        waiting, number = self._waiting, self._editor.draft.text.strip()
        if waiting is None or number not in waiting.kind.numbers:
            return False
        self._editor.take()
        self.open_dialog()
        assert waiting.dialog
        waiting.dialog.press(Key(number, number))
        if waiting.was_seen_before_typing and waiting.is_whole:
            waiting.dialog.press(Key("enter"))
        return True

    def open_dialog(self) -> None:
        if waiting := self._waiting:
            self.update()  # takes back what was written in a dialog that has just been closed
            waiting.dialog = waiting.kind.dialog(partial(self._answer, waiting))
            self._dialogs.open(waiting.dialog)
        else:
            self._remarks.say("No question is waiting.")

    def open_other(self, question: Question, whose: tuple[str, str], answered: Answered) -> None:
        """Opens another session's question. It was not in sight before, so its keys count only after the pause."""
        from evener_tui.widgets.other_question import OtherQuestion

        def is_seen() -> bool:
            if not other.paused:
                self._remarks.say("Not answered: a key counts only after a short pause. Press it again.")
            return other.paused

        self.update()
        other = self._other = _Open(question.id, kind_of(question))
        other.dialog = OtherQuestion(other.kind.dialog(answered), whose, is_seen)
        self._dialogs.open(other.dialog)

    def deny(self, reason: str, *, restore: bool) -> None:
        """With `restore`, the reason returns to the composer if the denial cannot be delivered."""
        if (waiting := self._waiting) and waiting.kind.denial:
            self._answer(waiting, waiting.kind.denial(reason), reason if restore else "")

    @property
    def _waiting(self) -> _Open | None:
        """The question that has been put and still needs an answer. While the link is down there is none."""
        conversation, question = self._current.conversation, self._open
        latest = conversation.status.question if conversation.status else None
        if question is None or latest is None or latest.id != question.id:
            return None
        return None if question.answered or conversation.outage else question

    def _keys(self, kind: QuestionKind, *, whole: bool) -> str:
        draft = self._editor.draft
        if self._current.reading.current:
            return "Ctrl+X answers it"
        if draft.text.strip() in kind.numbers:
            return f"Enter chooses option {draft.text.strip()} · Ctrl+X choices · Esc stops"
        if draft:
            denying = f"Ctrl+S {kind.denying} · " if kind.denial else ""
            sending = "" if draft.is_blank() else f"Enter queues the draft · {denying}"
            return f"{sending}Ctrl+X choices · Esc stops"
        if kind.allowance:
            return f"Enter {'allows once' if whole else 'shows all of it'} · Ctrl+X {kind.choices} · Esc stops"
        if whole and len(kind.numbers) > 1:
            return f"1-{kind.numbers[-1]} then Enter answers · Enter opens it · Esc stops"
        return "Enter opens it · Esc stops"

    def _answer(self, question: _Open, answer: Answer, words: str) -> None:
        def ended(delivery: asyncio.Task[bool]) -> None:
            question.answered = not delivery.cancelled() and delivery.result()

        question.answered, question.in_sight_since = True, None
        reply = wire.Reply(self._current.conversation.ref, question.id, answer)
        self._outbox.send_request(wire.THREAD_ANSWER, reply, words).add_done_callback(ended)
