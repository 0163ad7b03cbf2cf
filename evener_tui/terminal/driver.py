"""Textual's driver, replaced: no polling, whole pastes, and a terminal that is always given back."""

from __future__ import annotations

import asyncio
import os
import select
import signal
import termios
import time
import tty
from codecs import getincrementaldecoder
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from textual import events
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from evener_tui.terminal.keyboard import Keyboard
from evener_tui.terminal.output import Output

_INPUT, _OUTPUT = 0, 1
# The alternate screen, no wrapping, bracketed paste, and Shift+Enter from xterm, tmux and kitty. Kitty is
# asked only to disambiguate, and for each key's Latin letter: with more, what an input method commits arrives as codes.
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[>4;1m\x1b[>5u"
_LEAVE = "\x1b[<u\x1b[>4m\x1b[?2004l\x1b[?7h\x1b[m\x1b[r\x1b[?1049l\x1b[?25h"
_MOUSE = "\x1b[?1002{0}\x1b[?1006{0}"  # buttons and drags: bare movement would fill the link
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
    output: Output | None = None
    holding = False  # a frame is waiting for the link

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._keyboard = Keyboard()
        self._decode = getincrementaldecoder("utf-8")("replace").decode
        self._timeout: asyncio.TimerHandle | None = None
        self._before = termios.tcgetattr(_INPUT)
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

    def start_application_mode(self) -> None:
        _make_raw()
        self.output = Output(_OUTPUT, self._cleared)
        self.write(_ENTER + _MOUSE.format("h") * self._mouse)
        self._loop.add_reader(_INPUT, self._read)
        self._measure()

    def disable_input(self) -> None:
        self._loop.remove_reader(_INPUT)
        if self._timeout:
            self._timeout.cancel()

    def stop_application_mode(self) -> None:
        self.disable_input()
        output, self.output = self.output, None
        if output is None:
            return
        output.write(_MOUSE.format("l") * self._mouse + _LEAVE, ask=False)
        output.close(_PARTING_SECONDS)
        with suppress(OSError, termios.error):
            self._await_answers(output.unanswered)
            termios.tcsetattr(_INPUT, termios.TCSAFLUSH, self._before)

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
                _make_raw()
            self.write(_LEAVE + _ENTER + _MOUSE.format("h") * self._mouse)
            self._measure()

    def _await_answers(self, count: int) -> None:
        """Or they would be typed into the shell."""
        deadline = time.monotonic() + _PARTING_SECONDS
        while count > 0 and select.select([_INPUT], [], [], max(0, deadline - time.monotonic()))[0]:
            data = os.read(_INPUT, 4096)
            count -= data.count(b"R") if data else count

    def _measure(self) -> None:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(_OUTPUT)
            size = Size(columns or 80, rows or 24)
            self._post([events.Resize(size, size), TerminalLost()])

    def _read(self) -> None:
        try:
            data = os.read(_INPUT, 1 << 16)
        except OSError:
            data = b""
        if not data:
            self.disable_input()
        self._take(self._keyboard.feed(self._decode(data)) if data else [Ended(hung_up=True)])

    def _take(self, messages: Iterable[Message]) -> None:
        if self._timeout:
            self._timeout.cancel()
        self._post(messages)
        if (patience := self._keyboard.patience) is not None:
            self._timeout = self._loop.call_later(patience, lambda: self._take(self._keyboard.expire()))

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


def _make_raw() -> None:
    raw = termios.tcgetattr(_INPUT)
    raw[tty.IFLAG] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
    raw[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    raw[tty.CC][termios.VMIN], raw[tty.CC][termios.VTIME] = 1, 0
    termios.tcsetattr(_INPUT, termios.TCSANOW, raw)  # not a flush: keys typed so far are kept
