"""What the client needs from the interface that it works for."""

from __future__ import annotations

from typing import Protocol

from evener_tui.client.draft import Draft


class Feedback(Protocol):
    """Where the user is told how an action of theirs went."""

    def say(self, text: str) -> None: ...

    def complain(self, text: str) -> None: ...

    def redraw(self) -> None:
        """Some state that the screen shows may have changed."""


class DraftEditor(Protocol):
    """Holds the draft that is being written."""

    @property
    def draft(self) -> Draft: ...

    @property
    def unsent(self) -> Draft:
        """All that was typed and not sent, also what a recalled input now covers."""

    def set(self, draft: Draft) -> None:
        """Replaces the draft, as a step that can be undone."""

    def reset(self, draft: Draft) -> None:
        """Replaces the draft, and forgets the steps of undo."""
