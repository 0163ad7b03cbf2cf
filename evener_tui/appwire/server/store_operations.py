"""Work on the plugin store or the skill store, which a client can follow and cancel."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from evener_tui.config.keys import secret_variables
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.transaction import StoreTransaction, transaction
from evener_tui.problem import Problem
from evener_tui.session.session import Conflict

T = TypeVar("T")
StoreWork = Callable[[StoreTransaction, StoreGit], T]


class StoreOperation:
    """Work in a thread. Cancelling it kills its git, which is where it can take long."""

    def __init__(self) -> None:
        self.steps: list[str] = []
        self.counter = ""  # git's latest
        self._group: int | None = None
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        if group := self._group:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def run(self, kind: str, store: Path, work: StoreWork[T]) -> T:
        def busy(_: str) -> NoReturn:
            raise Conflict(f"Another {kind} command is at work, or waits for an answer. Try again when it has ended.")

        git = StoreGit(secret_variables(), self.steps.append, self._count, watch=self._watch)
        try:
            with transaction(busy, store) as current:
                return work(current, git)
        except OSError as error:
            raise Problem(f"The {kind} store could not be changed: {error}.") from None

    def _count(self, line: str) -> None:
        self.counter = line

    def _watch(self, group: int | None) -> None:
        self._group = group
        if self._cancelled:
            self.cancel()
            raise Problem("It was cancelled.")


Operations = dict[str, StoreOperation]  # one connection's, by the id that its client gave each


async def perform(running: Operations, operation_id: str, kind: str, store: Path, work: StoreWork[T]) -> T:
    operation = running[operation_id] = StoreOperation()
    try:
        return await asyncio.to_thread(operation.run, kind, store, work)
    finally:
        operation.cancel()  # if the client has gone
        running.pop(operation_id, None)
