"""What a command needs to enter the private network, and what came of its tries to reach out of it."""

from __future__ import annotations

from typing import NamedTuple

_MOST_NOTES = 5


class NetworkEntry(NamedTuple):
    words: list[str]  # to put before bubblewrap; with none, the command must get a closed network of its own
    variables: dict[str, str]


class Contacts:
    def __init__(self) -> None:
        self._notes: list[str] = []
        self._read = 0
        self.undecided = 0  # connections that wait for a verdict, which may be the user's

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def new_notes(self) -> list[str]:
        """For the command's result. Each is given once."""
        new, self._read = self._notes[self._read :], len(self._notes)
        if len(new) > _MOST_NOTES:
            return [*new[:_MOST_NOTES], f"The sandbox has {len(new) - _MOST_NOTES} more such notes."]
        return new
