"""Writing to a terminal that may be slower than we are."""

from __future__ import annotations

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

# sshd and the kernel buffer megabytes, so only the terminal itself can say what has arrived. It is asked
# for its cursor every so often, and frames are dropped while too much is unanswered.
_QUESTION = b"\x1b[6n"
_ASK_EVERY = 1500
_IN_FLIGHT = 4500  # 140 ms at 256 kbit/s
_SILENCE_SECONDS = 3.0


class TerminalOutput:
    def __init__(self, descriptor: int, cleared: Callable[[], None]) -> None:
        self._descriptor = descriptor
        self._cleared = cleared
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued = self._written = self._arrived = self._asked_at = 0
        self._questions: deque[int] = deque()
        self._answers = True  # until it has shown otherwise
        self._silence: asyncio.TimerHandle | None = None
        self._thread = threading.Thread(target=self._write_all, name="terminal", daemon=True)
        self._thread.start()

    @property
    def unanswered(self) -> int:
        return len(self._questions) if self._answers else 0

    def is_clear(self) -> bool:
        """If not, `cleared` is called once it may be."""
        behind = self._answers and self._queued - self._arrived > _IN_FLIGHT
        if behind and self._silence is None:
            self._silence = self._loop.call_later(_SILENCE_SECONDS, self._give_up)
        return not behind and self._queued - self._written <= _IN_FLIGHT

    def write(self, text: str, *, ask: bool = True) -> None:
        data = text.encode(errors="replace")
        if ask and self._answers and self._queued + len(data) - self._asked_at >= _ASK_EVERY:
            data += _QUESTION
            self._asked_at = self._queued + len(data)
            self._questions.append(self._asked_at)
        self._queued += len(data)
        self._queue.put(data)

    def answered(self) -> None:
        if self._silence:
            self._silence.cancel()
        self._silence, self._answers = None, True
        asked_at = self._questions.popleft() if self._questions else 0
        self._arrived = max(self._arrived, asked_at)
        self._cleared()

    def close(self, timeout: float) -> None:
        if self._silence:
            self._silence.cancel()
        self._queue.put(None)
        self._thread.join(timeout)

    def _give_up(self) -> None:
        self._silence, self._answers = None, False
        self._cleared()

    def _write_all(self) -> None:
        while (data := self._queue.get()) is not None:
            size = len(data)
            with suppress(OSError):  # a hang-up, which the reading side reports
                while data:
                    data = data[os.write(self._descriptor, data) :]
            was_behind = self._queued - self._written > _IN_FLIGHT
            self._written += size
            if was_behind:
                with suppress(RuntimeError):  # the loop has ended
                    self._loop.call_soon_threadsafe(self._cleared)
