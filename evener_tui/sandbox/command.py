"""A command that runs beside whoever started it, so that it can be waited for, left alone or stopped."""

from __future__ import annotations

import asyncio
import shlex
import time
from collections.abc import Callable

from evener_tui.protocol.results import CommandPart
from evener_tui.sandbox.network.contacts import Contacts
from evener_tui.sandbox.output import Output
from evener_tui.sandbox.parts import PartsTrace
from evener_tui.sandbox.process import Following, run_process
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Exit
from evener_tui.text import one_line

PROGRESS_SIZE = 4096
SETTLING_SECONDS = 0.2  # in which a job that cannot start, or a process that was just told to end, usually ends
_PROGRESS_INTERVAL = 0.1
_VARIABLES = {"PYTHONUNBUFFERED": "1"}  # into a pipe, Python would print nothing until it ends


def in_folder(folder: str, line: str) -> str:
    """How rules, the user and the journal see a command that is run in another folder."""
    return f"cd {shlex.quote(folder)} && {line}" if folder else line


class Command:
    """It is `running` until the last of its processes has ended, which may be long after its `exit`."""

    def __init__(self, line: str, workspace: Workspace, output: Output, folder: str = "") -> None:
        self.line, self.output = in_folder(folder, line), output
        self.parts: tuple[CommandPart, ...] = ()  # known once it `has_exited`
        self.has_exited = asyncio.Event()  # or was stopped
        self.on_exit: Callable[[], None] = lambda: None
        self._trace = PartsTrace(line)
        self.progress: Callable[[str], None] | None = None  # gets the latest output, each time in place of the last
        self.exit: Exit | None = None  # none while it runs, and if it was stopped
        self.stopped_because = ""
        self.waited_in_silence = 0.0  # seconds, since its latest output
        self.checked_size = 0  # of its output, when the model last asked for it
        self.has_printed = asyncio.Event()
        self._began, self._ended = time.monotonic(), 0.0
        self._due: asyncio.TimerHandle | None = None
        self.pid = asyncio.Future[int]()  # of the process above all of its own
        self.contacts = Contacts()
        following = Following(self._trace, self.contacts, self.pid.set_result, self._exited, folder)
        self.task = asyncio.create_task(run_process(line, workspace, self._take, _VARIABLES, following))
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
    def failed_parts(self) -> list[CommandPart]:
        """Each once. A line of one part has none, since its exit code says all."""
        return list(dict.fromkeys(each for each in self.parts if each.failed)) if len(self.parts) > 1 else []

    @property
    def exit_brief(self) -> str:
        """As `outcome`, and with the latest parts that failed: "pytest exit 1"."""
        if self.exit is None:
            return self.outcome
        failed = self.failed_parts
        if failed == list(self.parts[-1:]) and self.exit.code:
            failed = []
        briefs = list(dict.fromkeys(f"{one_line(each.program, 20)} exit {each.exit_code}" for each in failed))[-3:]
        if not failed or self.exit.code not in (0, failed[-1].exit_code):
            briefs.append(f"exit {self.exit.code}")
        return ", ".join(briefs)

    async def wait(self, seconds: float | None, *events: asyncio.Event) -> None:
        """For its end or for one of `events`. Cancelling the wait leaves it running."""
        earlier = [asyncio.create_task(each.wait()) for each in events]
        try:
            await asyncio.wait([self.task, *earlier], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in earlier:
                each.cancel()

    def kill(self, why: str) -> None:
        """Begins to end all its processes. `why` becomes its outcome, unless it has ended already."""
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
            self.exit, self.parts = ended, self._trace.parts(ended.code if ended else None)
            self.has_exited.set()
            self.on_exit()
