"""An App that draws through the frame writer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from termios import error as TerminalError

from rich.color import ColorSystem
from rich.console import RenderableType
from rich.text import Text
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual.app import App
from textual.geometry import Offset
from textual.screen import Screen
from textual.strip import Strip

from evener_tui.config.error_log import explain
from evener_tui.terminal.driver import TerminalDriver
from evener_tui.terminal.frames import FrameWriter, Row, pen_of
from evener_tui.text import printable

_COLOURS = {"standard": ColorSystem.STANDARD, "256": ColorSystem.EIGHT_BIT, "truecolor": ColorSystem.TRUECOLOR}


class TerminalApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self) -> None:
        # Without `ansi_color`, NO_COLOR paints black on black.
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.caret: tuple[int, int] | None = None
        self.uses_frame_writer = True
        self._writer = FrameWriter(erases_in_colour=not os.environ.get("TERM", "").startswith("screen"))
        self._colours = _COLOURS.get(self.console.color_system or "")
        self._frame: list[Row] = []
        self._frame_width = 0

    @property
    def frame_is_held(self) -> bool:
        """The terminal is still taking earlier output, so it does not show the latest frame yet."""
        return isinstance(self._driver, TerminalDriver) and self._driver.holding

    def move_caret(self, caret: tuple[int, int] | None) -> None:
        """From the next frame on. The terminal's own cursor is the caret, so input methods follow it."""
        self.caret = caret
        self.cursor_position = Offset(*caret or (0, 0))

    def repaint(self) -> None:
        self._writer.forget()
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

    def on_terminal_lost(self) -> None:
        self.repaint()

    def on_terminal_cleared(self) -> None:
        self._write_frame()

    def _set_pointer_shape(self, shape: str) -> None:
        """The Linux console prints that request as text."""

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, and one of them could be a key."""
        assert self._exception
        self._exit_renderables.append(Text(printable(explain(self._exception, "the TUI"))))
        self._close_messages_no_wait()

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if not (self.uses_frame_writer and isinstance(self._driver, TerminalDriver)):
            super()._display(screen, renderable)
            if renderable is not None and self._driver and not self._batch_count:
                self._driver.write("\x1b[?25h" if self.caret else "\x1b[?25l")
            return
        if isinstance(renderable, LayoutUpdate):
            self._frame, self._frame_width = (
                [self._row(strips) for strips in renderable.strips],
                renderable.region.width,
            )
        elif isinstance(renderable, ChopsUpdate) and len(renderable.chops) == len(self._frame):
            for y in {y for y, _, _ in renderable.spans}:  # every widget is as wide as the screen
                self._frame[y] = self._row(renderable.chops[y].values())
        elif renderable is not None:
            screen.refresh()
            return
        if not self._batch_count:
            self._write_frame()

    def _row(self, strips: Iterable[Strip | None]) -> Row:
        return tuple((each.text, pen_of(each.style, self._colours)) for strip in strips for each in strip or ())

    def _write_frame(self) -> None:
        driver = self._driver
        if isinstance(driver, TerminalDriver) and driver.output and self._frame and self._frame_width:
            driver.holding = True
            if driver.output.is_clear():
                driver.holding = False
                driver.write(self._writer.write(self._frame, self._frame_width, self.caret))
