"""The lines of a file of any size, with their secrets hidden before anything is cut."""

from __future__ import annotations

import codecs
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from evener_tui.config.secrets import known_secrets

_BLOCK = 1 << 17
_HELD_BACK = 1 << 15  # characters; more than any secret has


class Line(NamedTuple):
    number: int
    text: str  # a part of it, if it is long
    length: int  # of all of it


def skip_lines(file: BinaryIO, count: int, abandoned: threading.Event) -> int:
    """Goes to the line after the first `count`, however long they are, and says how many there were."""
    file.seek(0)
    passed, unfinished = 0, False
    while passed < count and not abandoned.is_set() and (chunk := file.read(_BLOCK)):
        ends = chunk.count(b"\n")
        if passed + ends >= count:
            file.seek(-len(chunk.split(b"\n", count - passed)[-1]), os.SEEK_CUR)
            return count
        passed, unfinished = passed + ends, not chunk.endswith(b"\n")
    return passed + unfinished


def lines_from(file: BinaryIO, first: int, columns: range, abandoned: threading.Event) -> Iterator[Line]:
    """Of each line only the characters at `columns` are kept."""
    skip_lines(file, first - 1, abandoned)
    number, kept, length = first, "", 0
    for piece in _hidden_pieces(file, "utf-8-sig" if first == 1 else "utf-8", abandoned):
        for at, part in enumerate(piece.split("\n")):
            if at:
                yield Line(number, kept, length)
                number, kept, length = number + 1, "", 0
            kept += part[max(0, columns.start - length) : max(0, columns.stop - length)]
            length += len(part)
    if length:
        yield Line(number, kept, length)


def _hidden_pieces(file: BinaryIO, encoding: str, abandoned: threading.Event) -> Iterator[str]:
    """The end of each block waits for the next, since a secret may lie across the two."""
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    held = before = ""
    while not abandoned.is_set() and (data := file.read(_BLOCK) + file.readline(_BLOCK)):
        new = decoder.decode(data)
        text = known_secrets(before + new).hide(held + new).replace("\r\n", "\n")
        yield text[:-_HELD_BACK]
        held, before = text[-_HELD_BACK:], new[-_HELD_BACK:]
    yield held + decoder.decode(b"", final=True)
