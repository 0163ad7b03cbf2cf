"""The pieces that an entry is laid out in. Each is small, so that showing any of them is quick."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from sys import maxsize
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import counted
from evener_tui.view.exact import exact_rows
from evener_tui.view.prose.blocks import Block
from evener_tui.view.styled import Line, Span, StandIn, fit, joining, margin, plain, width_of, wrap, written

_PIECE = lazy_regex(r"[^\n]{1,2000}|(?<![^\n])(?=\n)")
_WIDEST = 1000
_LONGEST_PART = 2000
HOW_TO_OPEN = "Ctrl+O, then Enter"  # browsing starts at a row that says this
INDENT = margin((("   ", ""),))


class Text(NamedTuple):
    """Wraps, under its first span if that is a `lead`."""

    spans: Line
    lead: Line = ()
    rest: Line | None = None
    joins: bool = False  # it is a later piece of a very long line

    @classmethod
    def of(cls, text: str, role: str = "") -> Text:
        return cls(((text, role),))


class Clipped(NamedTuple):
    """Stays on one line. Where it is too long, `spans` gives way to `end`."""

    spans: Line
    end: Line = ()


class Exact(NamedTuple):
    """One line of a command, path or diff, in which nothing is hidden. Its later rows start with `rest`."""

    spans: Line
    lead: Line
    rest: Line  # as wide as `lead`
    joins: bool = False


Part = Text | Clipped | Exact | Block
GAP = Clipped(())


@lru_cache(maxsize=2048, typed=True)
def lines_of(part: Part, width: int) -> list[Line]:
    if isinstance(part, Text):
        lines = wrap(part.spans, width, part.lead, part.rest)
        return _joined_to_above(lines) if part.joins else lines
    if isinstance(part, Clipped):
        end = fit(part.end, max(width // 2, width - width_of(part.spans)))
        return [_clipped(part.spans, width - width_of(end)) + end]
    if isinstance(part, Exact):
        rows = exact_rows(part.spans, max(2, width - width_of(part.lead)))
        return [(joining(part.rest) if at or part.joins else margin(part.lead)) + row for at, row in enumerate(rows)]
    from evener_tui.view.prose import highlight, markdown

    room = width - width_of(INDENT)
    if part.language is None:
        lines = markdown.prose_lines(part.source, room)
    else:
        lines = highlight.code_lines(part.source, part.language, room)
    lines = [INDENT + line for line in lines]
    lines = _joined_to_above(lines) if part.joins else lines
    return lines if part.continues else [(), *lines]


def _clipped(spans: Line, width: int) -> Line:
    """As `fit`, but a copy gets the tabs, and in the place of the ellipsis what it hides."""
    line: list[Span] = []
    for text, role in spans:
        line += [(text, role)] if isinstance(text, StandIn) else wrap([(text.replace("\n", " "), role)], maxsize)[0]
    if width_of(line) <= width:
        return tuple(line)
    room = width - 1
    for at, (text, role) in enumerate(line):
        if cell_len(text) > room >= 0:
            kept = "" if isinstance(text, StandIn) else set_cell_size(text, room).rstrip(" ")
            ellipsis = StandIn("…".rjust(room + 1 - cell_len(kept)), written(line[at:])[len(kept) :])
            return (*line[:at], (kept, role), (ellipsis, role))
        room -= cell_len(text)
    return ()


def _joined_to_above(lines: list[Line]) -> list[Line]:
    return [joining(()) + line for line in lines[:1]] + lines[1:]


def text_in(part: Part) -> str:
    return part.source if isinstance(part, Block) else plain(part.spans)


def marked(line: Line) -> Text:
    """A line whose first span is a mark that the rest hangs from."""
    return Text(line[1:], (*INDENT, line[0]))


def verbatim(text: str, lead: Line = (), *, role: str = "", limit: int | None = None) -> list[Part]:
    """Text that is not Markdown, a part a line. With a `limit`, only that many rows, and how much more there is."""
    text = text.replace("\r\n", "\n")
    if limit is None:
        pieces = ((found[0], text[found.start() - 1 : found.start()]) for found in _PIECE.finditer(text))
        return [Text(((piece, role),), lead, lead, before not in "\n") for piece, before in pieces]
    lines = text.removesuffix("\n").split("\n") if text else []
    rows: list[Part] = [Clipped((*lead, (line[:_WIDEST], role))) for line in lines[:limit]]
    return [*rows, more(len(lines) - limit, lead)] if len(lines) > limit else rows


def exact(line: str, role: str, lead: Line, rest: Line) -> Iterator[Part]:
    """One line of any length. A very long one is several parts, so that none is slow to lay out."""
    return (exact_part(line, at, role, lead, rest) for at in range(exact_count(line)))


def exact_count(line: str) -> int:
    return -(-len(line) // _LONGEST_PART) or 1


def exact_part(line: str, at: int, role: str, lead: Line, rest: Line) -> Part:
    return Exact(((line[at * _LONGEST_PART : (at + 1) * _LONGEST_PART], role),), rest if at else lead, rest, at > 0)


def labelled(rows: Iterable[tuple[str, str]], column: int) -> list[Part]:
    """A table of labels, `column` wide, and their texts."""
    return [Text(((text, ""),), ((f"{label:{column}} ", "key"),)) for label, text in rows]


def more(lines: int, lead: Line) -> Part:
    return Clipped((*lead, (f"… {counted(lines, 'more line')}: {HOW_TO_OPEN}", "muted")))


def paragraphs(spans: Iterable[Span], first: Line, rest: Line) -> Iterator[Text]:
    """Styled text, split at its newlines and wherever a line is very long."""
    line: list[Span] = []
    lead, joins = first, False
    for text, role in spans:
        for piece in re.findall(r"\n|[^\n]{1,2000}", text):
            if piece != "\n":
                line.append((piece, role))
            if piece == "\n" or len(piece) == 2000:
                yield Text(tuple(line), lead, joins=joins)
                line, lead, joins = [], rest, piece != "\n"
    yield Text(tuple(line), lead, joins=joins)
