"""Textual's driver, replaced: no polling, whole pastes, and a terminal that is always given back."""

from __future__ import annotations

import asyncio
import os
import select
import signal
import termios
import time
from codecs import getincrementaldecoder
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from textual import events
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from evener_tui.terminal.head_start import HeadStart
from evener_tui.terminal.keyboard import Keyboard
from evener_tui.terminal.modes import INPUT, OUTPUT, entering, leaving, make_raw, screen_size
from evener_tui.terminal.output import TerminalOutput
from evener_tui.text import one_line

_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b]2;\x07\x1b[23;2t"  # a terminal that keeps no titles is left with its default
_PARTING_SECONDS = 2.0
_SAME_STOP_SECONDS = 0.2  # a stop sent to the whole job comes twice: the shell's process passes its own on


class TerminalCleared(Message):
    """The link has room for another frame."""


class TerminalLost(Message):
    """Somebody else may have drawn on the screen."""


class Ended(Message):
    def __init__(self, hung_up: bool) -> None:
        super().__init__()
        self.hung_up = hung_up


class TerminalDriver(Driver):
    output: TerminalOutput | None = None
    holding = False  # a frame is waiting for the link

    def __init__(self, *arguments: Any, head_start: HeadStart | None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._keyboard = Keyboard()
        self._decode = getincrementaldecoder("utf-8")("replace").decode
        self._timeout: asyncio.TimerHandle | None = None
        self._head_start = head_start
        self._title = ""  # ours, while the terminal has it
        self._before = head_start.before if head_start else termios.tcgetattr(INPUT)
        listen = self._loop.add_signal_handler
        listen(signal.SIGHUP, lambda: self._post([Ended(hung_up=True)]))
        listen(signal.SIGTERM, lambda: self._post([Ended(hung_up=False)]))
        for number in (signal.SIGINT, signal.SIGQUIT):  # while $EDITOR has the terminal, they are meant for it
            listen(number, lambda: self._post([Ended(hung_up=False)] if self.output else []))
        listen(signal.SIGWINCH, self._measure)
        self._stop = signal.getsignal(signal.SIGTSTP)
        self._continued_at = -_SAME_STOP_SECONDS
        listen(signal.SIGTSTP, self._suspend)
        listen(signal.SIGCONT, self._continued)

    def write(self, data: str) -> None:
        if self.output and data:
            self.output.write(data)

    def set_title(self, title: str) -> None:
        """It is given back with the terminal. The Linux console has none, and would print the request."""
        if title and title != self._title and self.output and os.environ.get("TERM") != "linux":
            self.write(f"{'' if self._title else _SAVE_TITLE}\x1b]2;{one_line(title, 200)}\x07")
            self._title = title

    def _giving_title_back(self) -> str:
        title, self._title = self._title, ""
        return _RESTORE_TITLE if title else ""

    def start_application_mode(self) -> None:
        head_start, self._head_start = self._head_start, None
        if not head_start:
            make_raw()
        self.output = TerminalOutput(OUTPUT, self._cleared)
        if head_start:
            self._replay(head_start.hand_over())
        else:
            self.write(entering(self._mouse))
        self._loop.add_reader(INPUT, self._read)
        self._measure(lost=not head_start)

    def _replay(self, reads: Iterable[tuple[float, bytes]]) -> None:
        """Each read comes with the pause before it, which is what tells Esc from Alt, and typing from a paste."""
        for pause, data in reads:
            if pause > (self._keyboard.seconds_to_wait or pause):
                self._take(self._keyboard.expire())
            if data:
                self._take(self._keyboard.feed(self._decode(data)))

    def disable_input(self) -> None:
        self._loop.remove_reader(INPUT)
        if self._timeout:
            self._timeout.cancel()

    def stop_application_mode(self) -> None:
        self.disable_input()
        output, self.output = self.output, None
        if output is None:
            return
        output.write(self._giving_title_back() + leaving(self._mouse), ask=False)
        output.close(_PARTING_SECONDS)
        with suppress(OSError, termios.error):
            self._await_answers(output.unanswered)
            termios.tcsetattr(INPUT, termios.TCSAFLUSH, self._before)

    def _suspend(self) -> None:
        """Gives the terminal back, stops as the process would have without us, and takes it again after `fg`."""
        if time.monotonic() - self._continued_at < _SAME_STOP_SECONDS:
            return
        had_terminal = self.output is not None  # or $EDITOR has it
        self.stop_application_mode()
        signal.signal(signal.SIGTSTP, self._stop)
        signal.raise_signal(signal.SIGTSTP)
        self._loop.add_signal_handler(signal.SIGTSTP, self._suspend)
        if had_terminal:
            with suppress(termios.error):  # it has hung up meanwhile
                self.start_application_mode()
        self._continued_at = time.monotonic()

    def _continued(self) -> None:
        """SIGSTOP gives no warning, and the shell has set the terminal up its own way since."""
        if self.output and time.monotonic() - self._continued_at >= _SAME_STOP_SECONDS:
            with suppress(termios.error):
                make_raw()
            self.write(self._giving_title_back() + leaving(mouse=False) + entering(self._mouse))
            self._measure()

    def _await_answers(self, count: int) -> None:
        """Or they would be typed into the shell."""
        deadline = time.monotonic() + _PARTING_SECONDS
        while count > 0 and select.select([INPUT], [], [], max(0, deadline - time.monotonic()))[0]:
            data = os.read(INPUT, 4096)
            count -= data.count(b"R") if data else count

    def _measure(self, *, lost: bool = True) -> None:
        with suppress(OSError):
            size = Size(*screen_size())
            resize = events.Resize(size, size)
            self._post([resize, TerminalLost()] if lost else [resize])

    def _read(self) -> None:
        try:
            data = os.read(INPUT, 1 << 16)
        except OSError:
            data = b""
        if not data:
            self.disable_input()
        self._take(self._keyboard.feed(self._decode(data)) if data else [Ended(hung_up=True)])

    def _take(self, messages: Iterable[Message]) -> None:
        if self._timeout:
            self._timeout.cancel()
        self._post(messages)
        if (seconds_to_wait := self._keyboard.seconds_to_wait) is not None:
            self._timeout = self._loop.call_later(seconds_to_wait, lambda: self._take(self._keyboard.expire()))

    def _post(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if not isinstance(message, events.CursorPosition):
                self._app.post_message(message)
            elif self.output:
                self.output.answered()

    def _cleared(self) -> None:
        if self.holding:
            self.holding = False
            self._post([TerminalCleared()])
