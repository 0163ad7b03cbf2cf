"""Lines of text whose pieces have a role. A theme decides what a role looks like."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich.cells import cell_len, chop_cells, set_cell_size

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import printable, printable_with_tabs

Span = tuple[str, str]  # text, then roles separated by spaces; "" is plain
Line = tuple[Span, ...]

_WORD = lazy_regex(r"[\n\t]|[^ \n\t]+| +")
_TAB_STOP = 4


class StandIn(str):
    """A span's text that is drawn in the place of `written`, which is what a copy gets.

    One that `joins` starts a row that goes on with the line of the row above.
    """

    written: str
    joins: bool

    def __new__(cls, drawn: str, written: str = "", *, joins: bool = False) -> StandIn:
        text = super().__new__(cls, drawn)
        text.written, text.joins = written, joins
        return text


def margin(line: Line) -> Line:
    """`line`, drawn but never copied."""
    return tuple((StandIn(text), role) for text, role in line)


def joining(lead: Line, dropped: str = "") -> Line:
    """The margin of a row that goes on with the line above, after the spaces that were `dropped` between them."""
    (text, role), *others = lead or (("", ""),)
    return ((StandIn(text, dropped, joins=True), role), *margin(tuple(others)))


def width_of(line: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in line)


def plain(line: Iterable[Span]) -> str:
    return "".join(text for text, _ in line)


def written(line: Iterable[Span]) -> str:
    return "".join(text.written if isinstance(text, StandIn) else text for text, _ in line)


def graphemes(text: str) -> list[str]:
    """What a reader takes for single characters."""
    if text.isascii() or max(text) < "\u0300":  # the first combining mark
        return list(text)
    import regex

    return regex.findall(r"\X", text)


def restyled(line: Line, stretches: Sequence[range], role: str) -> Line:
    """`line` with `role` added to the characters in `stretches`."""
    spans: list[Span] = []
    start = 0
    for text, roles in line:
        end = start + len(text)
        inner = (edge for each in stretches for edge in (each.start, each.stop) if start < edge < end)
        cuts = sorted({start, end, *inner})
        for left, right in pairwise(cuts):
            inside = any(left in each for each in stretches)
            spans.append((text[left - start : right - start], f"{roles} {role}".strip() if inside else roles))
        start = end
    return tuple(spans)


def padded(spans: Iterable[Span], width: int) -> Line:
    """Exactly `width` cells."""
    line = fit(spans, width)
    return (*line, (" " * (width - width_of(line)), ""))


def highlighted(line: Line, width: int) -> Line:
    """The current row of a list: marked, and reversed from edge to edge in one colour."""
    spans = ((text, "match selected" if "match" in roles else "selected") for text, roles in padded(line, width - 3))
    return ((" ❯ ", "bold selected"), *spans)


def rule(label: Iterable[Span], width: int) -> Line:
    shown = fit(label, width - 4)
    start = (("─ ", "rule"), *shown, (" ", "")) if plain(shown) else ()
    return (*start, ("─" * (width - width_of(start)), "rule"))


def window(count: int, current: int, size: int) -> range:
    """The rows of a list to show. It turns by pages, which costs a slow link less than scrolling."""
    start = max(0, min(current // size * size, count - size))
    return range(start, min(count, start + size))


def meter(share: float, cells: int) -> str:
    """A bar that is `cells` long when it is full."""
    return "■" * min(cells, max(1, round(share * cells))) if share > 0.005 else ""


def fit(spans: Iterable[Span], width: int) -> Line:
    """One safe line of at most `width` cells, ending in an ellipsis if it was cut."""
    line = [(printable(text).replace("\n", " "), role) for text, role in spans]
    if width_of(line) <= width:
        return tuple(line)
    kept: list[Span] = []
    room = width - 1
    for text, role in line:
        if cell_len(text) > room:
            return (*kept, (set_cell_size(text, room) + "…", role)) if room >= 0 else ()
        kept.append((text, role))
        room -= cell_len(text)
    return tuple(kept)


def wrap(spans: Iterable[Span], width: int, first: Line = (), rest: Line | None = None) -> list[Line]:
    """Safe lines of at most `width` cells, broken at spaces where possible.

    `first` is the margin of the first line and `rest`, by default as many spaces, that of the others.
    """
    if rest is None:
        rest = ((" " * width_of(first), ""),) if first else ()
    room, later = max(2, width - width_of(first)), margin(rest)
    rows: list[list[Span]] = [list(margin(first))]
    used, dropped = 0, ""

    def add(text: str, role: str) -> None:
        row = rows[-1]
        if row and row[-1][1] == role and not isinstance(row[-1][0], StandIn):
            row[-1] = (row[-1][0] + text, role)
        else:
            row.append((text, role))

    for text, role in spans:
        for word in _WORD.findall(printable_with_tabs(text)):
            size = _TAB_STOP - used % _TAB_STOP if word == "\t" else cell_len(word)
            if word == "\n":
                rows[-1] += [(StandIn("", dropped), "")] if dropped else []
                rows.append(list(later))
                used, dropped = 0, ""
            elif used + size <= room and not dropped:
                rows[-1].append((StandIn(" " * size, word), role)) if word == "\t" else add(word, role)
                used += size
            elif word[0] in " \t":
                dropped += word
            else:
                for piece in chop_cells(word, room):
                    if used or dropped:
                        rows.append(list(joining(rest, dropped)))
                    add(piece, role)
                    used, dropped = cell_len(piece), ""
    rows[-1] += [(StandIn("", dropped), "")] if dropped else []
    return list(map(tuple, rows))
