"""Fitting a result into its limit, and saying what did not fit."""

from __future__ import annotations

NOTE_ROOM = 300  # bytes that a result keeps free for its notes


class OutputPage:
    """The first lines that fit."""

    def __init__(self, limit: int) -> None:
        self.room = max(limit - NOTE_ROOM, limit // 2)
        self.lines: list[str] = []
        self.full = False

    def add(self, line: str) -> bool:
        """Whether the line was taken. After one that was not, none is."""
        size = len(line.encode()) + 1
        self.full = self.full or size > self.room
        if not self.full:
            self.room -= size
            self.lines.append(line)
        return not self.full

    def text(self, *notes: str) -> str:
        return "\n".join([*self.lines, *(f"[{note}]" for note in notes)])
