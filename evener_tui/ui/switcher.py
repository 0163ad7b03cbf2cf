"""Going from one conversation to another. A draft stays where it was typed, and a turn goes on."""

from __future__ import annotations

import asyncio

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft
from evener_tui.client.history import InputHistory
from evener_tui.client.links import Links
from evener_tui.client.outbox import Outbox
from evener_tui.client.tasks import Tasks
from evener_tui.client.unsent import Unsent
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.current import ConversationPage, Current
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.composer.editor import Editor


class Switcher:
    def __init__(
        self,
        links: Links,
        current: Current,
        editor: Editor,
        unsent: Unsent,
        history: InputHistory,
        outbox: Outbox,
        typeahead: Typeahead,
        tasks: Tasks,
        remarks: Remarks,
    ) -> None:
        self.left_busy: dict[str, bool] = {}  # by resume command: whether a session was working when it was left
        self._links, self._current, self._editor, self._unsent, self._history = links, current, editor, unsent, history
        self._outbox, self._typeahead, self._tasks, self._remarks = outbox, typeahead, tasks, remarks

    async def open_session(self, host: str, target: wire.Target) -> None:
        """A stored session if `target` is a `Resume`, and otherwise a new one."""
        await self._go(host, target, launcher=False)

    async def open_launcher(self, host: str, target: wire.Target) -> None:
        await self._go(host, target, launcher=True)

    async def leave_launcher(self) -> None:
        if self._current.before_launcher:
            await self._switch_to(self._current.before_launcher)

    async def restore_drafts(self) -> None:
        """Brings back the drafts and the history of the conversation on the screen."""
        problems = await self._unsent.restore()
        try:
            await self._history.load()
        except Problem as error:
            problems.append(str(error))
        for problem in problems:
            self._current.transcript.note("draft", problem, error=True)

    def follow_opening(self) -> None:
        """Catches up with a conversation that has become a session by itself, as a launcher does on its first input."""
        current = self._current
        if current.before_launcher and not current.conversation.launching:
            self._tasks.start(self._close(current.before_launcher.conversation))
            current.before_launcher = None
        if self._unsent.restored_key != current.conversation.draft_key:
            self._unsent.restored_key = current.conversation.draft_key
            self._tasks.start(self.restore_drafts())

    async def _go(self, host: str, target: wire.Target, *, launcher: bool) -> None:
        """Nothing changes unless the target can be opened or, for the launcher, read."""
        page = ConversationPage(self._links, host, target, self._current.reading.level, self._remarks.redraw)
        try:
            await (page.conversation.preview() if launcher else page.conversation.open())
            new, old = page.conversation, self._current.last_session
            if new.saved_id and (new.host, new.saved_id) == (old.host, old.saved_id):  # it was asked for by a name
                new.follower = None  # closing either would leave the session for both
                await self.leave_launcher()
            else:
                await self._switch_to(page)
        finally:
            if self._current.page is not page:
                self._tasks.start(page.conversation.close())

    async def _switch_to(self, page: ConversationPage) -> None:
        current, old = self._current, self._current.page
        if not self._outbox.is_empty:
            raise Problem("An input is still on its way to this session. Wait for it, or quit: it is saved.")
        if page.conversation.draft_key != old.conversation.draft_key:
            with self._typeahead.uninterrupted():
                if not await self._unsent.put_away() and self._editor.draft:
                    raise Problem("The draft could not be saved, so it would be lost. Send it or clear it first.")
            self._editor.reset(Draft())
        session = old if old.conversation.follower else current.before_launcher
        kept = session if page.conversation.launching else None
        left = {old, current.before_launcher} - {page, kept}
        current.page, current.before_launcher = page, kept
        self._remarks.clear()
        self._editor.history.clear()
        self._unsent.restored_key = page.conversation.draft_key
        await asyncio.shield(self._tasks.start(self._finish_switch([each.conversation for each in left if each])))

    async def _finish_switch(self, left: list[Conversation]) -> None:
        await self.restore_drafts()
        for conversation in left:
            await self._close(conversation)

    async def _close(self, conversation: Conversation) -> None:
        self.left_busy[conversation.resume_command] = conversation.busy or bool(conversation.jobs)
        await conversation.close()


def limits_of(options: Options) -> Options:
    """The options that hold in any session that this run goes to, wherever it is."""
    return Options(
        permissions=options.permissions, deny=options.deny, max_cost=options.max_cost, max_steps=options.max_steps
    )
