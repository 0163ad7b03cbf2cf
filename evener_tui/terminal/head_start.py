"""Holding the terminal while Textual is imported, so that typing shows at once.

What is drawn here is only an echo. Every byte that was read is handed to the driver, and so takes the same way as any
later key. The painter is handed over too, so the App's first frame writes only what is new.
"""

from __future__ import annotations

import os
import select
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from evener_tui.terminal.modes import INPUT, OUTPUT, entering, leaving, make_raw, screen_size
from evener_tui.terminal.painter import Frame, Painter

Echo = Callable[[bytes, int, int], Frame]  # given what is newly typed, the width and the height


class HeadStart:
    def __init__(self, echo: Echo, *, mouse: bool) -> None:
        self.before = termios.tcgetattr(INPUT)
        self.painter = Painter()
        self._echo, self._mouse = echo, mouse
        self._reads: list[tuple[float, bytes]] = []
        self._read_at = time.monotonic()
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._echo_all, name="head start", daemon=True)
        self._has_terminal = True

    @contextmanager
    def begun(self) -> Iterator[HeadStart]:
        """If the block ends before the hand-over, the terminal is given back."""
        for number in (signal.SIGTERM, signal.SIGQUIT):  # until the driver listens for them
            signal.signal(number, signal.default_int_handler)
        signal.signal(signal.SIGHUP, lambda *_: None)  # the driver finds the end of input, and the draft is saved
        try:
            make_raw()
            _write(entering(self._mouse) + self._painted(b""))
            self._thread.start()
            yield self
        finally:
            if self._has_terminal:
                self.hand_over()
                with suppress(OSError, termios.error):
                    _write(leaving(self._mouse))
                    termios.tcsetattr(INPUT, termios.TCSAFLUSH, self.before)

    def hand_over(self) -> list[tuple[float, bytes]]:
        """Stops reading and drawing. Returns each read, with the seconds before it; the last is empty, and is now."""
        self._has_terminal = False
        os.close(self._stop)
        if self._thread.is_alive():
            self._thread.join()
        os.close(self._stopped)
        self._note(b"")
        return self._reads

    def _echo_all(self) -> None:
        with suppress(OSError):  # a hang-up, which the driver will find too
            while self._stopped not in select.select([INPUT, self._stopped], [], [])[0]:
                if not (data := os.read(INPUT, 1 << 16)):
                    return
                self._note(data)
                _write(self._painted(data))

    def _note(self, data: bytes) -> None:
        last, self._read_at = self._read_at, time.monotonic()
        self._reads.append((self._read_at - last, data))

    def _painted(self, typed: bytes) -> str:
        return self.painter.paint(self._echo(typed, *screen_size()))


def _write(text: str) -> None:
    data = text.encode(errors="replace")
    while data:
        data = data[os.write(OUTPUT, data) :]
