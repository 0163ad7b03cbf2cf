"""Fitting output into a limit, and saying what did not fit."""

from __future__ import annotations

NOTE_ROOM = 300  # bytes that a result keeps free for its notes


class HeadAndTail:
    """The two ends of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = max(1, limit // 2)
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        self._left_out += max(0, len(self._tail) - self._half)
        del self._tail[: -self._half]

    @property
    def cut(self) -> bool:
        return self._left_out > 0

    def text(self) -> str:
        if not self.cut:
            return (self._head + self._tail).decode(errors="replace")
        marker = f"\n[… {self._left_out:,} bytes left out …]\n"
        return self._head.decode(errors="replace") + marker + self._tail.decode(errors="replace")

    def latest(self, size: int) -> str:
        ending = self._tail if self.cut else self._head + self._tail
        return ending[-size:].decode(errors="replace")


class Page:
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
