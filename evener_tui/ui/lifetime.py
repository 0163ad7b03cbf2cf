"""The start of the TUI, after its first frame, and its end."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from evener_tui.client.outbox import Outbox
from evener_tui.client.tasks import Tasks
from evener_tui.client.unsent import Unsent
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.current import Current
from evener_tui.ui.switcher import Switcher
from evener_tui.ui.typeahead import Typeahead

Ending = Literal["quit", "detached", "hung_up", "terminated"]
_PARTING_SECONDS = 2
_WARM_UP_AFTER_SECONDS = 0.1  # so that a message that was typed ahead leaves first


class Lifetime:
    def __init__(
        self,
        current: Current,
        switcher: Switcher,
        unsent: Unsent,
        outbox: Outbox,
        typeahead: Typeahead,
        tasks: Tasks,
        close_screen: Callable[[], None],
    ) -> None:
        self.ending: Ending | None = None
        self.refusal: Problem | None = None  # the session that was asked for does not exist
        self.undecided: wire.Resume | None = None  # the user has yet to say which session; a new one is open meanwhile
        self.unsaved = ""  # a draft that could not be stored, for the caller to print
        self._current, self._switcher, self._unsent, self._outbox = current, switcher, unsent, outbox
        self._typeahead, self._tasks, self._close_screen = typeahead, tasks, close_screen
        self._started = asyncio.Event()

    @property
    def started(self) -> bool:
        return self._started.is_set()

    async def start(self) -> None:
        if isinstance(self._current.conversation.target, wire.Resume):  # its answers will show at once
            await asyncio.to_thread(_warm_up)
        try:
            await self._open()
        except Problem as error:
            self._current.transcript.note("not_opened", f"{error}\nEnter tries again here.", error=True)
            if isinstance(error, wire.WireError) and error.code == wire.INVALID_PARAMS:
                self.refusal = error
                self._tasks.start(self.leave("quit"))
        try:
            await self._switcher.restore_drafts()
        finally:
            self._started.set()
        await asyncio.sleep(_WARM_UP_AFTER_SECONDS)
        await asyncio.to_thread(_warm_up)

    async def _open(self) -> None:
        conversation = self._current.conversation
        target = conversation.target
        try:
            await conversation.open_from_its_end()
        except Problem as error:
            if not (isinstance(target, wire.Resume) and await conversation.has_candidates(target.ref, error)):
                raise
            self.undecided, conversation.target = target, wire.Target(target.cwd, target.options)
            await conversation.open()

    async def settled(self) -> None:
        """Returns once the start-up is over, and what was sent so far has been acknowledged."""
        await self._started.wait()
        await self._outbox.drained()

    async def leave(self, ending: Ending) -> None:
        """Ends the TUI, also if the session does not answer. Only `quit` interrupts a running turn."""
        if self.ending:
            return
        self._typeahead.release_as_text()
        self.ending = ending
        with suppress(TimeoutError):
            await asyncio.wait_for(self.settled(), _PARTING_SECONDS)
        if not await self._unsent.put_away():
            self.unsaved = self._unsent.as_text()
        with suppress(TimeoutError):
            for page in filter(None, (self._current.page, self._current.before_launcher)):
                await asyncio.wait_for(page.conversation.close(interrupt=ending == "quit"), _PARTING_SECONDS)
        self._close_screen()


def _warm_up() -> None:
    """Imports and compiles what the first answer needs, or it would stall a key."""
    from evener_tui.view.prose.markdown import prose_lines

    prose_lines("```python\npass\n```\n```bash\n:\n```", 80)
