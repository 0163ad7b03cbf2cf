"""A set of secret values, and the marks that stand for them in text."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from itertools import compress, count

from evener_tui.lazy_regex import lazy_regex
from evener_tui.system.secret_patterns import SHORTEST_SECRET, Secret

MARK = lazy_regex(r"\[secret hidden: ([\w.# -]{1,120})\]")
_FEW = 32  # so many values are quicker to look for one by one


class Secrets:
    """It never changes, so any thread may use it."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        """A value keeps the first name that it is given."""
        self._names: dict[str, str] = {}
        for name, value in secrets:
            for spelling in (value, json.dumps(value)[1:-1]):
                self._names.setdefault(spelling, re.sub(r"[^\w. -]", "_", name[:100]) or "value")
        self._values_by_name = Counter(self._names.values())

    def __contains__(self, value: str) -> bool:
        return value in self._names

    def with_more(self, secrets: Iterable[Secret]) -> Secrets:
        new = [each for each in secrets if each.value not in self]
        return Secrets([*(Secret(name, value) for value, name in self._names.items()), *new]) if new else self

    def mark_of(self, value: str) -> str:
        """Values that share a name are told apart by a digest, which is too short to help in guessing one."""
        name = self._names[value]
        if self._values_by_name[name] > 1:
            name += " #" + hashlib.sha256(_bytes_of(value)).hexdigest()[: 2 if len(value) < 24 else 6]
        return f"[secret hidden: {name}]"

    def hide(self, text: str, *, but: Container[str] = ()) -> str:
        """Hiding twice changes nothing more, and no line is added or lost."""
        data, pieces, done = _bytes_of(text), [], 0
        for start, end, value in self._places(data):
            pieces += [data[done:start], data[start:end] if value in but else self.mark_of(value).encode()]
            done = end
        return b"".join([*pieces, data[done:]]).decode(errors="surrogatepass") if pieces else text

    def hide_unfinished(self, text: str) -> str:
        """For text that will go on: it also leaves out an ending with which a secret starts."""
        text = self.hide(text)
        for value in self._names:
            start = text.find(value[:4], max(0, len(text) - len(value)))
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[:4], start + 1)
            if start >= 0:
                text = text[:start]
        return text

    def found_in(self, text: str) -> list[str]:
        """The values that `hide` replaces, each once."""
        return list(dict.fromkeys(value for _, _, value in self._places(_bytes_of(text))))

    def occurs_in_any_case(self, text: str) -> bool:
        return any(value.lower() in text.lower() for value in self._names if len(value) >= SHORTEST_SECRET)

    def names_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(self._names[value] for value in self.found_in(text)))

    def _places(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        """The start and end of each value, in order. Of two that overlap the first counts, and then the longer."""
        found = sorted(self._starts(data), key=lambda each: (each[0], -len(each[1])))
        marks = re.finditer(rb"\[secret hidden: [^\[\]]+\]", data) if found else ()
        in_marks = {at for mark in marks if mark[0] in self._marks for at in range(*mark.span())}
        done = 0
        for start, spelled in found:
            end = start + len(spelled)
            if start >= done and start not in in_marks and _stands_alone_if_short(data, start, end):
                yield start, end, self._by_bytes[spelled]
                done = end

    def _starts(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        by_piece, others = self._pieces
        yield from ((start, value) for value in others for start in _each_start(value, data))
        if by_piece:
            words = memoryview(data)[: len(data) // 4 * 4].cast("I")
            for at in compress(count(), map(by_piece.__contains__, words)):
                for offset, value in by_piece[words[at]]:
                    if at * 4 >= offset and data.startswith(value, at * 4 - offset):
                        yield at * 4 - offset, value

    @cached_property
    def _marks(self) -> set[bytes]:
        return {self.mark_of(value).encode() for value in self._names}

    @cached_property
    def _by_bytes(self) -> dict[bytes, str]:
        return {_bytes_of(value): value for value in self._names}

    @cached_property
    def _pieces(self) -> tuple[dict[int, list[tuple[int, bytes]]], list[bytes]]:
        """Wherever a value stands, one of its last four pieces of four bytes begins at a multiple of four.

        So one pass over those finds any number of values. The second part has those that are looked for one by one.
        """
        by_piece: dict[int, list[tuple[int, bytes]]] = {}
        others = []
        for value in self._by_bytes:
            if len(self._names) <= _FEW or len(value) < 7:
                others.append(value)
                continue
            for offset in range(len(value) - 7, len(value) - 3):
                by_piece.setdefault(memoryview(value[offset : offset + 4]).cast("I")[0], []).append((offset, value))
        return by_piece, others


def _each_start(value: bytes, data: bytes) -> Iterator[int]:
    start = -1
    while (start := data.find(value, start + 1)) >= 0:
        yield start


def _stands_alone_if_short(data: bytes, start: int, end: int) -> bool:
    """Only the last line of a private key can be short. It may follow an escaped line end."""
    starts_word = not data[start - 1 : start].isalnum() or data.endswith(b"\\n", 0, start)
    return end - start >= SHORTEST_SECRET or (starts_word and not data[end : end + 1].isalnum())


def _bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
