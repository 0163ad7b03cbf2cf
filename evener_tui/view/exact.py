"""Commands, paths and diffs as rows in which every character can be seen, so that what is shown is what runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from unicodedata import category

from rich.cells import cell_len

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import DRAWN_AS_NOTHING
from evener_tui.view.styled import Line, Span, StandIn

_TAB, _SPACE = StandIn("⇥   ", "\t"), StandIn("␣", " ")
_DECEPTIVE = lazy_regex(f"[{DRAWN_AS_NOTHING}\u21e5\u2400-\u2426]")  # with those that our own marks are made of


def revealed(spans: Iterable[Span]) -> Line:
    """One line, with a mark in the place of each character that is not plainly visible. Spaces stay."""
    return _joined(_characters(spans))


def exact_rows(spans: Iterable[Span], width: int) -> list[Line]:
    """One line as rows of at most `width` cells. No space is dropped, and one at a row's edge is marked."""
    rows: list[list[Span]] = [[]]
    used = 0
    for character in _characters(spans):
        size = cell_len(character[0])
        if used and used + size > width:
            row = rows[-1]
            cut = next((at + 1 for at in range(len(row) - 1, len(row) * 2 // 3, -1) if row[at][0] == " "), len(row))
            if sum(cell_len(text) for text, _ in row[cut:]) + size > width:
                cut = len(row)
            rows[-1:] = row[:cut], row[cut:]
            used = sum(cell_len(text) for text, _ in rows[-1])
        rows[-1].append(character)
        used += size
    for number, row in enumerate(rows):
        _mark_spaces(row, reversed(range(len(row))))
        if number:  # the first row's leading spaces are its indentation, which can be seen
            _mark_spaces(row, range(len(row)))
    return [_joined(row) for row in rows]


def _mark_spaces(row: list[Span], from_the_edge: Iterable[int]) -> None:
    for at in from_the_edge:
        if row[at][0] != " ":
            return
        row[at] = (_SPACE, f"{row[at][1]} muted".strip())


def _characters(spans: Iterable[Span]) -> Iterator[Span]:
    on_letter = False  # an accent can be seen on a letter, but not on a space or a sign
    for text, role in spans:
        for character in text:
            kind = category(character)[0]
            if " " <= character <= "~":
                shown = (character, role)
            elif character == "\t":
                shown = (_TAB, f"{role} muted".strip())
            elif character < " ":
                shown = (chr(0x2400 + ord(character)), "invisible")
            elif kind in "CZ" or _DECEPTIVE.match(character) or _stands_alone(character, kind, on_letter):
                shown = (f"‹U+{ord(character):04X}›", "invisible")
            else:
                shown = (character, role)
            on_letter = shown[0] == character and kind in "LM"
            yield shown


def _stands_alone(character: str, kind: str, on_letter: bool) -> bool:
    """Whether it takes no room of its own, and has no letter to be drawn on."""
    return (kind == "M" or not cell_len(character)) and not on_letter


def _joined(characters: Iterable[Span]) -> Line:
    spans: list[Span] = []
    for (role, stands_in), run in groupby(characters, lambda span: (span[1], isinstance(span[0], StandIn))):
        texts = [text for text, _ in run]
        spans += [(text, role) for text in (texts if stands_in else ["".join(texts)])]
    return tuple(spans)
