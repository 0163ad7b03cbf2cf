"""An App that draws through the frame writer."""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from termios import error as TerminalError
from typing import Any

from rich.console import RenderableType
from rich.text import Text
from textual.app import App
from textual.geometry import Offset
from textual.screen import Screen

from evener_tui.config.error_log import explain
from evener_tui.terminal.driver import TerminalDriver
from evener_tui.terminal.head_start import HeadStart
from evener_tui.terminal.painter import Frame, Painter
from evener_tui.text import printable


class TerminalApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, head_start: HeadStart | None) -> None:
        driver: Any = partial(TerminalDriver, head_start=head_start)
        super().__init__(driver_class=driver, ansi_color=True)  # without that, NO_COLOR paints black on black
        self.uses_frame_writer = True
        self._painter = head_start.painter if head_start else Painter()
        self._frame: Frame | None = None

    @property
    def paints(self) -> bool:
        """Frames go straight to the frame writer. Otherwise Textual composes the widgets, and draws them."""
        return self.uses_frame_writer and isinstance(self._driver, TerminalDriver)

    @property
    def frame_is_held(self) -> bool:
        """The terminal is still taking earlier output, so it does not show the latest frame yet."""
        return isinstance(self._driver, TerminalDriver) and self._driver.holding

    def show(self, frame: Frame) -> None:
        """The terminal's own cursor is the caret, so input methods follow it."""
        self._frame = frame
        if self.paints:
            self._write_frame()
        elif (caret := Offset(*frame.caret or (0, 0))) != self.cursor_position:
            self.cursor_position = caret
            self.screen.refresh()

    def show_title(self, title: str) -> None:
        if isinstance(self._driver, TerminalDriver):
            self._driver.set_title(title)

    def copy_to_clipboard(self, text: str) -> None:
        request = f"\x1b]52;c;{b64encode(text.encode(errors='replace')).decode()}\x07"
        if "STY" in os.environ and "TMUX" not in os.environ:  # GNU screen passes on short device control strings
            request = "".join(f"\x1bP{request[at : at + 256]}\x1b\\" for at in range(0, len(request), 256))
        if self._driver:
            self._driver.write(request)

    def repaint(self) -> None:
        """With the next frame."""
        self._painter.forget()
        self.screen.refresh(layout=True)

    @contextmanager
    def terminal_lent(self) -> Iterator[None]:
        """Unlike `suspend`, this may be held across an `await`, so the session is still followed."""
        assert self._driver
        self._driver.stop_application_mode()
        try:
            yield
        finally:
            with suppress(TerminalError):  # it has hung up meanwhile
                self._driver.start_application_mode()

    def _set_pointer_shape(self, shape: str) -> None:
        """The Linux console prints that request as text."""

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, and one of them could be a key."""
        assert self._exception
        self._exit_renderables.append(Text(printable(explain(self._exception, "the TUI"))))
        self._close_messages_no_wait()

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if not self.paints:
            super()._display(screen, renderable)
            if renderable is not None and self._driver and not self._batch_count:
                self._driver.write("\x1b[?25h" if self._frame and self._frame.caret else "\x1b[?25l")

    def _write_frame(self) -> None:
        driver = self._driver
        if isinstance(driver, TerminalDriver) and driver.output and self._frame:
            driver.holding = True
            if driver.output.is_clear():
                driver.holding = False
                driver.write(self._painter.paint(self._frame))
