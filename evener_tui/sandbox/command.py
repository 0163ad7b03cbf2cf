"""A command that runs beside whoever started it, so that it can be waited for, left alone or stopped."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from evener_tui.sandbox.output import Output
from evener_tui.sandbox.process import run_process
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Exit

PROGRESS_SIZE = 4096
_PROGRESS_INTERVAL = 0.1
_VARIABLES = {"PYTHONUNBUFFERED": "1"}  # into a pipe, Python would print nothing until it ends


class Command:
    def __init__(self, line: str, workspace: Workspace, output: Output) -> None:
        self.line, self.output = line, output
        self.progress: Callable[[str], None] | None = None  # gets the latest output, each time in place of the last
        self.exit: Exit | None = None  # none while it runs, and if it was stopped
        self.stopped_because = ""
        self.waited_in_silence = 0.0  # seconds, since its latest output
        self.has_printed = asyncio.Event()
        self._began, self._ended = time.monotonic(), 0.0
        self._due: asyncio.TimerHandle | None = None
        self.pid: asyncio.Future[int] = (
            asyncio.get_running_loop().create_future()
        )  # of the process above all of its own
        self.task = asyncio.create_task(run_process(line, workspace, self._take, _VARIABLES, self.pid.set_result))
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
        return f"exit {self.exit.code}" if self.exit else self.stopped_because

    async def wait(self, seconds: float | None, *, until: asyncio.Event | None = None) -> None:
        """For its end, at most. Cancelling the wait leaves it running."""
        earlier = asyncio.create_task((until or asyncio.Event()).wait())
        try:
            await asyncio.wait([self.task, earlier], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            earlier.cancel()

    def kill(self, why: str) -> None:
        """Begins to kill all its processes. `why` becomes its outcome, unless it has ended already."""
        if not self.stopped_because:  # a second cancellation would cut the clearing up short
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
        if not task.cancelled():
            if error := task.exception():
                self.stopped_because = f"failed: {error}"
            else:
                self.exit = task.result()
