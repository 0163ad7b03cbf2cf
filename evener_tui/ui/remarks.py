"""The last thing that the interface had to say. It shows above the composer until the next key."""

from __future__ import annotations

import os
from collections.abc import Callable

from evener_tui.text import counted
from evener_tui.view.styled import Line


class Remarks:
    def __init__(self, redraw: Callable[[], None]) -> None:
        self.line: Line = ()
        self._redraw = redraw

    def say(self, text: str) -> None:
        self.line = (("· ", "muted"), (text, "")) if text else ()
        self.redraw()

    def complain(self, text: str) -> None:
        self.line = (("✗ ", "error"), (text, ""))
        self.redraw()

    def add(self, text: str) -> None:
        """Keeps what was just said."""
        self.line = (*self.line, (f" {text}", "")) if self.line else (("· ", "muted"), (text, ""))
        self.redraw()

    def clear(self) -> None:
        self.say("")

    def redraw(self) -> None:
        self._redraw()


class Clipboard:
    """The terminal's clipboard. A terminal never says whether it took the text, so the remark does not either."""

    def __init__(self, send: Callable[[str], None], remarks: Remarks) -> None:
        self._send, self._remarks = send, remarks

    def copy(self, text: str, what: str) -> None:
        self._send(text)
        tmux = " tmux passes it on only with `set -s set-clipboard on`." if "TMUX" in os.environ else ""
        size = counted(len(text), "character")
        self._remarks.say(f"{what} ({size}) was sent to the terminal, for its clipboard.{tmux}")
