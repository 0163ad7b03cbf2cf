"""Work that runs beside the typing. A failure is reported, and never ends the program."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from evener_tui.client.draft import Draft
from evener_tui.client.interfaces import DraftEditor, Feedback
from evener_tui.config.error_log import explain

P = ParamSpec("P")
T = TypeVar("T")
Work = Coroutine[Any, Any, object]


class Tasks:
    def __init__(self, feedback: Feedback, editor: DraftEditor) -> None:
        self._feedback, self._editor = feedback, editor
        self._running: set[asyncio.Task[bool]] = set()

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """An exception ends the block, and is shown to the user instead of being raised."""
        try:
            yield
        except Exception as error:
            self._feedback.complain(explain(error, "that"))

    def start(self, work: Work, *, or_restore: Draft | None = None) -> asyncio.Task[bool]:
        """The task's result is whether `work` succeeded. Unless it did, `or_restore` returns to the editor."""

        async def run() -> bool:
            with self.reporting_errors():
                await work
                return True
            return False

        def ended(task: asyncio.Task[bool]) -> None:  # also when it was cancelled before it began
            self._running.discard(task)
            work.close()
            if or_restore and (task.cancelled() or not task.result()):
                with self.reporting_errors():
                    self._editor.set(or_restore.merged(self._editor.draft))
            self._feedback.redraw()

        task = asyncio.create_task(run())
        self._running.add(task)
        task.add_done_callback(ended)
        return task

    def cancel_all(self) -> None:
        for task in self._running:
            task.cancel()


class Disk:
    """The one thread that reads and writes the client's files, so that writes land in the order asked."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "disk")

    async def run(self, work: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        """Cancelling the wait does not cancel `work`."""
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work, *arguments, **named)))

    def submit(self, work: Callable[P, object], *arguments: P.args, **named: P.kwargs) -> None:
        """For work whose result and failure nobody needs."""
        self._thread.submit(work, *arguments, **named)

    def close(self) -> None:
        """Blocks until all that was asked for is done."""
        self._thread.shutdown()
