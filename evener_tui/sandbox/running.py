"""Work that runs beside whoever started it, so that it can be waited for, left alone or stopped."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine

from evener_tui.protocol.results import CommandPart
from evener_tui.sandbox.network.contacts import Contacts
from evener_tui.sandbox.output import Output
from evener_tui.system.child import Exit

PROGRESS_SIZE = 4096
_PROGRESS_INTERVAL = 0.1


class Running:
    """A command, or a delegate in the background: what the table of jobs holds."""

    def __init__(self, line: str, output: Output, work: Callable[[], Coroutine[None, None, Exit]]) -> None:
        self.line, self.output = line, output
        self.parts: tuple[CommandPart, ...] = ()  # of a command, once it `has_exited`
        self.contacts = Contacts()
        self.has_exited = asyncio.Event()  # or was stopped
        self.on_exit: Callable[[], None] = lambda: None
        self.progress: Callable[[str], None] | None = None  # gets the latest output, each time in place of the last
        self.exit: Exit | None = None  # none while it runs, and if it was stopped
        self.stopped_because = ""
        self.waited_in_silence = 0.0  # seconds, since its latest output
        self.checked_size = 0  # of its output, when the model last asked for it
        self.has_printed = asyncio.Event()
        self._began, self._ended = time.monotonic(), 0.0
        self._due: asyncio.TimerHandle | None = None
        self.task = asyncio.create_task(work())
        self.task.add_done_callback(self._finish)

    @property
    def running(self) -> bool:
        return not self._ended

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    @property
    def outcome(self) -> str:
        if self.running:
            return "running"
        return f"exit {self.exit.code}" if self.exit and not self.stopped_because else self.stopped_because

    @property
    def exit_brief(self) -> str:
        return self.outcome

    async def wait(self, seconds: float | None, *events: asyncio.Event) -> None:
        """For its end or for one of `events`. Cancelling the wait leaves it running."""
        earlier = [asyncio.create_task(each.wait()) for each in events]
        try:
            await asyncio.wait([self.task, *earlier], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in earlier:
                each.cancel()

    def kill(self, why: str) -> None:
        """Begins to end all of it. `why` becomes its outcome, unless it has ended already."""
        if not (self.stopped_because or self.task.done()):  # a second cancellation would cut the clearing up short
            self.stopped_because = why
            self.task.cancel()

    async def stop(self, why: str) -> None:
        self.kill(why)
        await self.wait(None)

    def _take(self, data: bytes) -> None:
        self.output.add(data)
        self.has_printed.set()
        self.waited_in_silence = 0.0
        if self.progress and not self._due:
            self._due = asyncio.get_running_loop().call_later(_PROGRESS_INTERVAL, self._report)

    def _report(self) -> None:
        self._due = None
        if self.progress and self.running:
            self.progress(self.output.latest(PROGRESS_SIZE))

    def _finish(self, task: asyncio.Task[Exit]) -> None:
        self._ended = time.monotonic()
        self.output.close()
        error = None if task.cancelled() else task.exception()
        if error:
            self.stopped_because = f"failed: {error}"
        self._exited(None if task.cancelled() or error else task.result())

    def _exited(self, ended: Exit | None) -> None:
        if not self.has_exited.is_set():
            self.exit = ended
            self.has_exited.set()
            self.on_exit()
