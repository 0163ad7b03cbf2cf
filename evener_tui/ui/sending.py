"""What becomes of a submitted draft: a built-in control runs, an input leaves, or an approval is denied."""

from __future__ import annotations

import re
from contextlib import suppress

from evener_tui.client.draft import Draft, Picture
from evener_tui.client.draft_items import to_items
from evener_tui.client.history import InputHistory
from evener_tui.client.key_guard import KeyGuard
from evener_tui.client.outbox import Outbox
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.controls import Control
from evener_tui.protocol.items import ImageItem
from evener_tui.text import one_line
from evener_tui.ui.controls.control import Controls
from evener_tui.ui.current import Current
from evener_tui.ui.questions import QuestionPrompt
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.composer.completion import WORD_START
from evener_tui.view.composer.editor import Editor

_REASON_CHARACTERS = 1000
_TYPED_IMAGE = lazy_regex(WORD_START + r"@([^\s\0]{1,500}\.(?:png|jpe?g|gif|webp))(?!(?a:[\w/-]))", re.I)


class Sender:
    def __init__(
        self,
        current: Current,
        editor: Editor,
        controls: Controls,
        history: InputHistory,
        keys: KeyGuard,
        outbox: Outbox,
        questions: QuestionPrompt,
        typeahead: Typeahead,
        remarks: Remarks,
    ) -> None:
        self._current, self._editor, self._controls, self._history = current, editor, controls, history
        self._outbox, self._questions, self._typeahead, self._remarks = outbox, questions, typeahead, remarks
        self._keys = keys
        self._held_back: Draft | None = None

    def submit(self, *, steering: bool = False) -> None:
        if self._questions.choose_by_number():
            return
        draft = self._editor.draft
        self._keys.check(draft)
        if self._controls.is_undecided(draft):
            self._typeahead.hold_keys_during(self._submit_once_decided(steering))
        elif invoked := self._controls.invoked_by(draft):
            self._history.add(self._editor.take())
            secret = invoked[0].asks_for_secret and invoked[1].is_blank()
            self._typeahead.hold_keys_during(self._run(*invoked), or_restore=draft, secret=secret)
        elif doubt := self._first_doubt(draft):
            self._remarks.say(f"{doubt} Nothing was sent. Enter again sends it as text.")
        elif _TYPED_IMAGE.search(draft.text):
            self._typeahead.hold_keys_during(self._send_with_typed_images(steering))
        else:
            self._send(steering)

    async def submit_text(self, text: str) -> None:
        """As if it had been typed. The draft that is in the composer stays, unsent."""
        editor, kept = self._editor, self._editor.draft
        editor.reset(Draft())
        editor.type(text)
        try:
            if _TYPED_IMAGE.search(text) and not self._controls.invoked_by(editor.draft):
                self._keys.check(editor.draft)
                await self._send_with_typed_images(steering=False)
            else:
                self.submit()
        finally:
            editor.set(editor.draft.merged(kept))

    async def started(self) -> None:
        """Waits out the start-up. Raises if that brought a saved draft back, which a key held since must not send."""
        typed = self._editor.draft
        await self._controls.decided()
        if self._editor.draft != typed:
            raise Problem("A saved draft came back, above what you typed. Nothing was sent.")

    async def attach_image(self, start: int, path: str) -> None:
        """Replaces the `@path` at `start` with the image that it names."""
        conversation, editor = self._current.conversation, self._editor
        image = await conversation.call(wire.IMAGE_READ, wire.PathQuery(conversation.cwd, path))
        following = len(editor.draft) - editor.cursor
        editor.replace(range(start, start + len(path) + 1), Draft.of([Picture(image)]))
        editor.move_to(len(editor.draft) - following)

    async def attach_dropped(self, start: int, paths: list[str]) -> None:
        """Replaces the paste that began at `start` with the images that it names. If one cannot be read, it stays."""
        try:
            pictures = [Picture(await self._read_dropped(path)) for path in paths]
        except wire.WireError as error:
            self._remarks.say(f"{error} Its path was pasted as text.")
            return
        spaced = Draft.of(run for picture in pictures for run in (picture, " "))
        self._editor.replace(range(start, self._editor.cursor), spaced)
        self._remarks.say("Attached. Ctrl+Z gives the path instead.")

    async def _read_dropped(self, path: str) -> ImageItem:
        """It was dropped from this machine, unless it is only on the session's host."""
        conversation, query = self._current.conversation, wire.PathQuery("/", path)
        if conversation.host:
            with suppress(wire.WireError):
                return await conversation.links.local.call(wire.IMAGE_READ, query)
        return await conversation.call(wire.IMAGE_READ, query)

    async def _run(self, control: Control, arguments: Draft) -> None:
        try:
            await self._controls.run(control, arguments)
        finally:
            self._outbox.store_history()

    def _first_doubt(self, draft: Draft) -> str:
        """An unknown name on its own is hardly a message, so it is held back once."""
        offers, is_alone = self._controls.offers, len(draft.text.split(maxsplit=1)) == 1
        word = offers.unknown_name(draft) if is_alone and draft != self._held_back else ""
        self._held_back = draft if word else None
        if near := word and offers.near_name(draft):
            return f"Did you mean /{near}?"
        return word and f"There is no /{word}."

    async def _submit_once_decided(self, steering: bool) -> None:
        await self.started()
        self.submit(steering=steering)

    def _send(self, steering: bool) -> None:
        conversation, draft = self._current.conversation, self._editor.draft
        if conversation.follower or conversation.launching:
            conversation.setup.capabilities.check(to_items(draft))
        self._history.add(self._editor.take())
        self._current.reading.viewport.top = None
        if steering and self._questions.can_deny:
            self._deny_with(draft)
        else:
            self._outbox.send(draft, steering=steering)

    def _deny_with(self, draft: Draft) -> None:
        """A reason is short, plain text. A draft that is more than that also steers the turn, and so arrives whole."""
        text = draft.expanded()
        if draft.atoms or text.startswith("/") or len(text) > _REASON_CHARACTERS:
            self._outbox.send(draft, steering=True)
            done = self._questions.denied
            self._questions.deny(one_line(text, _REASON_CHARACTERS), restore=False)
            self._remarks.say(f"{done}. The draft is more than a reason can hold, so all of it also steers the turn.")
        else:
            self._questions.deny(text, restore=True)
            self._outbox.store_history()

    async def _send_with_typed_images(self, steering: bool) -> None:
        problems = []
        for found in reversed(list(_TYPED_IMAGE.finditer(self._editor.draft.text))):
            try:
                await self.attach_image(found.start(), found[1])
            except wire.WireError as error:
                if error.code == wire.UNREACHABLE:
                    raise Problem(f"{found[1]} cannot be attached, so nothing was sent. {error}") from None
                problems.append(f"{error} Only its name was sent.")
        self._send(steering)
        if problems:
            self._remarks.complain(" ".join(problems))
