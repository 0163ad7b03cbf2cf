"""Keys whose meaning depends on something unfinished wait for it, and are then handled in order."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Tasks, Work
from evener_tui.ui.remarks import Remarks
from evener_tui.view.keys import EDITING_ACTIONS, Key

Input = Key | str  # a string is a paste


class Typeahead:
    def __init__(self, handle: Callable[[Input], None], tasks: Tasks, remarks: Remarks) -> None:
        self.held: deque[Input] = deque()
        self._handle, self._tasks, self._remarks = handle, tasks, remarks
        self._awaited: asyncio.Future[bool] | None = None
        self._interruptible = True
        self._secret = False  # the held keys may spell an API key, so they must never reach the draft

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def take(self, item: Input) -> None:
        if self._awaited is None:
            self._handle(item)
        elif item == Key("ctrl+c") and self._interruptible:
            self._awaited.cancel()
        else:
            self.held.append(item)

    def hold_keys_during(self, work: Work, *, or_restore: Draft | None = None, secret: bool = False) -> None:
        """Starts `work` as a task. What is typed meanwhile waits, since it is meant for whatever `work` opens.

        With `secret`, it is discarded if `work` does not succeed.
        """
        self._secret |= secret
        self.hold_keys_until(self._tasks.start(work, or_restore=or_restore))

    def hold_keys_until(self, task: asyncio.Future[bool], again: Key | None = None) -> None:
        """`again` is handled first afterwards. If `task` fails, what was typed is kept but not sent."""
        self._awaited = task
        self.held.extendleft([again] if again else [])
        task.add_done_callback(self._resume)

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """For a short step that must not be left half done: Ctrl+C waits like any other key."""
        self._interruptible = False
        try:
            yield
        finally:
            self._interruptible = True

    def release_as_text(self) -> None:
        """Stops waiting. What the held keys were meant for will not happen, so only their text and edits count."""
        self._awaited = None
        if self._secret and self.held:
            self.held.clear()
            self._remarks.add("What you typed meanwhile was discarded, since it could hold a key.")
        kept = [each for each in map(_harmless, self.held) if each]
        self.held.clear()
        while kept[-1:] == ["\n"]:
            kept.pop()
        for each in [" ", *kept] if any(isinstance(each, str) for each in kept) else ():
            self._handle(each)

    def _resume(self, task: asyncio.Future[bool]) -> None:
        if task is not self._awaited:
            return
        if task.cancelled() or not task.result():
            self.release_as_text()
        self._awaited = None
        while self.held and self._awaited is None:
            self._handle(self.held.popleft())
        self._secret &= self.is_waiting


def _harmless(item: Input) -> Input:
    """Text becomes a paste, which opens no menu. A key that sends, acts or recalls becomes nothing."""
    if isinstance(item, str):
        return item
    editing = EDITING_ACTIONS.get(item.name)
    if editing and not editing.endswith((" up", " down")):
        return item
    return "\n" if item.name == "enter" else item.text
