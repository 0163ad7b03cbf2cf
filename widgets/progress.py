"""A dialog that shows how far some work has come."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.view.keys import Key
from evener_tui.view.styled import Line, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, Dialog


class ProgressDialog(Dialog):
    """Its owner closes it. It takes all keys, so that none typed meanwhile can answer what follows unseen."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.steps: Sequence[str] = ()
        self.cancelled = False

    def body(self, width: int, height: int) -> list[Line]:
        steps = [*self.steps, "Cancelling…"] if self.cancelled else self.steps or ["Working…"]
        return [line for step in steps[-height:] for line in wrap([(step, "muted")], width)][-min(height, 6) :]

    def keys(self) -> str:
        return "Esc close" if self.cancelled else "Esc cancel"

    def press(self, key: Key) -> None:
        if key.name in CLOSING_KEYS:
            self.closed, self.cancelled = self.cancelled, True
