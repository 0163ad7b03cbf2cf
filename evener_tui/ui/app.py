"""The application: it owns the state, routes input in the order typed, and has the screen redrawn."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from textual import events
from textual.geometry import Size

from evener_tui.client.draft import Draft
from evener_tui.client.links import Links
from evener_tui.config.choices import DETAIL_LEVELS, remember
from evener_tui.config.error_log import explain
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.terminal.app import TerminalApp
from evener_tui.terminal.driver import Ended
from evener_tui.text import counted
from evener_tui.themes import Palette
from evener_tui.ui import actions
from evener_tui.ui.browsing import Browsing
from evener_tui.ui.composing import Composing
from evener_tui.ui.conversation import Conversation
from evener_tui.ui.outbox import Outbox
from evener_tui.ui.questions import Questions
from evener_tui.ui.screen import MainScreen
from evener_tui.ui.typeahead import Input, Typeahead
from evener_tui.view.editor import Editor
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line
from evener_tui.widgets.dialog import Dialog

Ending = Literal["quit", "detached", "hung_up", "terminated"]
_PARTING_SECONDS = 2


class EvenerApp(TerminalApp):
    TITLE = "evener-tui"

    def __init__(self, links: Links, host: str, target: wire.Target, detail: str, theme: str) -> None:
        super().__init__()
        self.links = links
        self.conversation = Conversation(links, host, target, DETAIL_LEVELS.index(detail), self.redraw)
        self.behind: Conversation | None = None  # the session that the launcher was opened from
        self.left_busy: dict[str, bool] = {}  # for each session that was left, by the command that resumes it
        self.editor = Editor()
        self._dialogs: list[Dialog] = []
        self.remark: Line = ()
        self.about_to_quit = self.interrupting = False
        self.ending: Ending | None = None
        self.refusal: Problem | None = None  # why there was no point in staying
        self.unsaved = ""  # a draft that could not be stored, for the caller to print
        self.palette = Palette(theme, not self.no_color, os.environ.get("TERM") == "linux")
        self.composing, self.outbox = Composing(self), Outbox(self)
        self._browsing, self._questions = Browsing(self), Questions(self)
        self.typeahead = Typeahead(self._handle)
        self._area = Size(0, 0)
        self._drawing = False
        self._attempts: set[asyncio.Task[bool]] = set()
        self._started = asyncio.Event()

    @property
    def dialogs(self) -> list[Dialog]:
        """Those that are open, topmost last."""
        self._dialogs = [dialog for dialog in self._dialogs if not dialog.closed]
        return self._dialogs

    @property
    def started(self) -> bool:
        return self._started.is_set()

    def get_default_screen(self) -> MainScreen:
        self._main = MainScreen()
        return self._main

    def on_mount(self) -> None:
        self._main.paint_in(self.palette)
        self._draw()

        def start() -> None:  # if it returned the task, Textual would draw nothing until that ended
            self.attempt(self._start())

        self.call_after_refresh(start)

    def on_resize(self, event: events.Resize) -> None:
        self._area = event.size
        self.redraw()

    def on_ended(self, message: Ended) -> None:
        self.attempt(self.leave("hung_up" if message.hung_up else "terminated"))

    async def on_event(self, event: events.Event) -> None:
        """Input is handled here and at once: through focus and queues, a fast typist could overtake a dialog."""
        if isinstance(event, events.Key):
            self.typeahead.take(Key(event.key, (event.character or "") if event.is_printable else ""))
            self.redraw()
        elif isinstance(event, events.Paste):
            self.typeahead.take(event.text)
        elif isinstance(event, events.MouseEvent):
            self._guarded(partial(self._main.point, self, event))
        else:
            await super().on_event(event)

    def redraw(self) -> None:
        if not self._drawing:
            self._drawing = self.call_later(self._draw)

    def say(self, text: str) -> None:
        """Shown above the composer until the next key."""
        self.remark = (("· ", "muted"), (text, "")) if text else ()
        self.redraw()

    def complain(self, text: str) -> None:
        self.remark = (("✗ ", "error"), (text, ""))
        self.redraw()

    def copy(self, text: str, what: str) -> None:
        self.copy_to_clipboard(text)
        tmux = " tmux passes it on only with `set -s set-clipboard on`." if "TMUX" in os.environ else ""
        self.say(f"{what} ({counted(len(text), 'character')}) was sent to the terminal, for its clipboard.{tmux}")

    def perform(self, action: str) -> None:
        actions.perform(self, action)

    def attempt(self, work: Coroutine[Any, Any, object], *, or_restore: Draft | None = None) -> asyncio.Task[bool]:
        """Runs `work` beside the typing. If it fails it says why, and `or_restore` returns to the composer."""

        async def attempt() -> bool:
            try:
                await work
            except Exception as error:
                self._report(error)
                return False
            return True

        def ended(task: asyncio.Task[bool]) -> None:  # also when it was cancelled before it began
            self._attempts.discard(task)
            work.close()
            if or_restore and (task.cancelled() or not task.result()):
                self._guarded(lambda: self.editor.set(or_restore.merged(self.editor.draft)))
            self.redraw()

        task = asyncio.create_task(attempt())
        self._attempts.add(task)
        task.add_done_callback(ended)
        return task

    def first(self, work: Coroutine[Any, Any, object], *, or_restore: Draft | None = None) -> None:
        """As `attempt`, but what is typed meanwhile waits: it is meant for whatever `work` opens."""
        self.typeahead.wait_for(self.attempt(work, or_restore=or_restore))

    async def settled(self) -> None:
        """Returns once the start-up is over, and what was sent so far has been acknowledged."""
        await self._started.wait()
        await self.outbox.drained()

    def set_detail(self, name: str) -> None:
        self.conversation.reading.level = DETAIL_LEVELS.index(name)
        self.attempt(self.outbox.on_disk(partial(remember, detail=name)))

    def set_theme(self, name: str) -> None:
        self.palette = self.palette._replace(theme=name)
        self._main.paint_in(self.palette)
        self.attempt(self.outbox.on_disk(partial(remember, theme=name)))

    async def switch_to(self, conversation: Conversation) -> None:
        """The draft stays where it was typed. A session that is left goes on with its turn."""
        old = self.conversation
        if conversation is old:
            return
        if self.outbox.waiting or self.outbox.controls:
            raise Problem("An input is still on its way to this session. Wait for it, or quit: it is saved.")
        if conversation.draft_key != old.draft_key:
            with self.typeahead.uninterrupted():
                if not await self.outbox.put_away() and self.editor.draft:
                    raise Problem("The draft could not be saved, so it would be lost. Send it or clear it first.")
            self.editor.reset(Draft())
        left = {old, self.behind} - {conversation}
        self.conversation, self.remark, self.composing.menu = conversation, (), None
        self.editor.history.clear()
        self.behind = (old if old.follower else self.behind) if conversation.launching else None
        await asyncio.shield(self.attempt(self._move_in(left - {self.behind})))

    async def leave(self, ending: Ending) -> None:
        if self.ending:
            return
        self.typeahead.spill()
        self.ending = ending
        with suppress(TimeoutError):
            await asyncio.wait_for(self.settled(), _PARTING_SECONDS)
        if not await self.outbox.put_away():
            self.unsaved = "\n".join(
                each.expanded() for each in [*(o.draft for o in self.outbox.waiting), self.outbox.unsent]
            )
        with suppress(TimeoutError):
            for each in filter(None, (self.conversation, self.behind)):
                await asyncio.wait_for(each.close(interrupt=ending == "quit"), _PARTING_SECONDS)
        self.exit()

    async def on_unmount(self) -> None:
        for task in self._attempts:
            task.cancel()
        if self.ending is None:  # an internal error
            await self.outbox.put_away()
        await self.links.close()
        self.outbox.close()

    async def _start(self) -> None:
        try:
            await self.conversation.open()
        except Problem as error:
            self.conversation.transcript.note("not_opened", f"{error}\nThen Enter tries again.", error=True)
            if isinstance(error, wire.WireError) and error.code == wire.INVALID_PARAMS:  # no such session
                self.refusal = error
                self.attempt(self.leave("quit"))
        try:
            await self.outbox.restore()
        finally:
            self._started.set()
        await asyncio.to_thread(_warm_up)

    async def _move_in(self, left: set[Conversation | None]) -> None:
        await self.outbox.restore()
        for each in filter(None, left):
            await self._part_from(each)

    async def _part_from(self, conversation: Conversation) -> None:
        self.left_busy[conversation.resume_command] = conversation.busy
        await conversation.close()

    def _handle(self, item: Input) -> None:
        for each in self._questions.sift(item):
            self._guarded(partial(self._press, each) if isinstance(each, Key) else partial(self._paste, each))

    def _guarded(self, handler: Callable[[], None]) -> None:
        try:
            if self.ending is None:
                handler()
        except Exception as error:
            self._report(error)
        self.redraw()

    def _report(self, error: Exception) -> None:
        """A fault in one action is no reason to take the session's screen away."""
        self.complain(explain(error, "that"))

    def _press(self, key: Key) -> None:
        repeated, self.about_to_quit, self.remark = self.about_to_quit, False, ()
        if self.dialogs and key.name != "ctrl+l":
            self.dialogs[-1].press(key)
            return
        action = (self._browsing if self.conversation.reading.current else self.composing).press(key)
        actions.perform(self, action, repeated=repeated)

    def _paste(self, text: str) -> None:
        if self.dialogs:
            self.dialogs[-1].paste(text)
            return
        self.composing.menu = None
        self.conversation.reading.leave()
        self.editor.paste(text)

    def _draw(self) -> None:
        self._drawing = False
        if self.ending or not self._main.children:
            return
        if self.behind and not self.conversation.launching:  # the launcher has made its session
            self.attempt(self._part_from(self.behind))
            self.behind = None
        self._questions.update()
        self.composing.update_menu()
        self._main.draw(self, *self._area)
        self.outbox.note_change()


def _warm_up() -> None:
    """Imports and compiles what the first answer needs, or it would stall a key."""
    from evener_tui.view.markdown import prose_lines

    prose_lines("```python\npass\n```\n```bash\n:\n```", 80)
