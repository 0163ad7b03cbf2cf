"""What every mode is."""

from __future__ import annotations

from typing import Protocol

from evener_tui.view.keys import Action, Key


class Mode(Protocol):
    """Modes form a stack, and the topmost that is active gets the input."""

    @property
    def is_active(self) -> bool: ...

    def press(self, key: Key) -> Action | None:
        """Handles the key, or returns the action of `keys.MAIN` that it stands for in this mode."""

    def paste(self, text: str) -> bool:
        """False if the mode has stepped aside, and the paste is for the next one down."""
