"""A command's output, kept within a limit."""

from __future__ import annotations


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
