"""Keys whose meaning depends on something unfinished wait for it, and are then handled in order."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from evener_tui.view.keys import Key

Input = Key | str  # a string is a paste


class Typeahead:
    def __init__(self, handle: Callable[[Input], None]) -> None:
        self.held: deque[Input] = deque()
        self._handle = handle
        self._awaited: asyncio.Task[Any] | None = None

    def take(self, item: Input) -> None:
        if self._awaited is None:
            self._handle(item)
        elif item == Key("ctrl+c"):
            self._awaited.cancel()
        else:
            self.held.append(item)

    def wait_for(self, task: asyncio.Task[bool], again: Key | None = None) -> None:
        """`again` is the key that has to wait too. If `task` fails, what was typed is kept but not sent."""
        self._awaited = task
        self.held.extendleft([again] if again else [])
        task.add_done_callback(self._resume)

    def spill(self) -> None:
        """What was typed was meant for something that will not happen, so only its text is handled."""
        self._awaited = None
        texts = (item if isinstance(item, str) else "\n" if item.name == "enter" else item.text for item in self.held)
        text = "".join(texts).strip()
        self.held.clear()
        if text:
            self._handle(f" {text}")

    def _resume(self, task: asyncio.Task[bool]) -> None:
        if task is not self._awaited:
            return
        if task.cancelled() or not task.result():
            self.spill()
        self._awaited = None
        while self.held and self._awaited is None:
            self._handle(self.held.popleft())
