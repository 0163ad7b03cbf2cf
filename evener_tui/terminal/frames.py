"""The frame writer: the fewest bytes that turn the last frame into the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from evener_tui.view.styled import graphemes


class Pen(NamedTuple):
    """SGR parameters, and the address that a click opens."""

    attributes: frozenset[str] = frozenset()
    foreground: str = ""
    background: str = ""
    link: str = ""


Row = tuple[tuple[str, Pen], ...]
Cell = tuple[str, Pen]  # the second half of a wide character has no text

PLAIN = Pen()
_BLANK: Cell = (" ", PLAIN)
_SEEN_ON_A_SPACE = frozenset("479")
_WORTH_SKIPPING = 8  # unchanged cells, against the bytes of a cursor move
_WORTH_SCROLLING = 24  # characters that a scroll saves, against its own bytes
_WORTH_HIDING_THE_CURSOR = 200


@lru_cache(maxsize=256)
def _cells(row: Row) -> tuple[tuple[Cell, ...], bool]:
    """The row's cells, and whether every terminal agrees with us on their widths."""
    cells: list[Cell] = []
    certain = True
    for text, pen in row:
        space = (" ", pen if pen.attributes & _SEEN_ON_A_SPACE else Pen(background=pen.background))
        if cell_len(text) == len(text) and (text.isascii() or max(text) < "\u0300" or _is_simple(text)):
            cells += [space if letter == " " else (letter, pen) for letter in text]
            continue
        for grapheme in graphemes(text):
            width = cell_len(grapheme)
            certain &= len(grapheme) == 1 and width > 0
            if width:
                cells += [space if grapheme == " " else (grapheme, pen), *[("", pen)] * (width - 1)]
            elif cells:  # a stray combining mark rides on the cell before it
                cells[-1] = (cells[-1][0] + (grapheme if cells[-1][0] else ""), cells[-1][1])
    return tuple(cells), certain


def _is_simple(text: str) -> bool:
    return all(cell_len(letter) == 1 and letter < "\U0001f1e6" for letter in set(text))


@lru_cache(maxsize=256)
def _words(row: Row) -> str:
    """Its length is about what writing the row costs."""
    return "".join([text for text, _ in row]).strip()


class FrameWriter:
    def __init__(self, *, erases_in_colour: bool) -> None:
        self._erases_in_colour = erases_in_colour  # GNU screen does not
        self._rows: list[Row] = []
        self._width = 0
        self._pen = PLAIN
        self._at: tuple[int, int] | None = None
        self._cursor_shown = False
        self._out: list[str] = []

    def forget(self) -> None:
        """Somebody else has written to the screen, or it has changed size."""
        self._rows = []

    def write(self, rows: Sequence[Row], width: int, cursor: tuple[int, int] | None) -> str:
        self._out = []
        if len(rows) != len(self._rows) or width != self._width:
            self._out.append("\x1b[?25l\x1b[m\x1b[r\x1b[2J")
            self._rows, self._width = [()] * len(rows), width
            self._pen, self._at, self._cursor_shown = PLAIN, None, False
        while self._scroll(rows):
            pass
        for y, row in enumerate(rows):
            if row != self._rows[y]:
                self._update(y, self._rows[y], row)
        self._rows = list(rows)
        if self._pen.link:  # only its own end mark ends a link, and the next to write may be the shell
            self._use(self._pen._replace(link=""))
        if self._cursor_shown and (cursor is None or sum(map(len, self._out)) > _WORTH_HIDING_THE_CURSOR):
            self._out.insert(0, "\x1b[?25l")
            self._cursor_shown = False
        if cursor is not None:
            x, y = cursor
            cells, certain = _cells(rows[y] if y < len(rows) else ())
            self._reach(x, y, cells + (_BLANK,) * (x - len(cells)), certain)
            self._out.append("" if self._cursor_shown else "\x1b[?25h")
            self._cursor_shown = True
        return "".join(self._out)

    def _scroll(self, new: Sequence[Row]) -> bool:
        """Finds rows that only moved, and has the terminal move them. Each success leaves less to write."""
        old = self._rows
        changed = [y for y, row in enumerate(new) if row != old[y]]
        if len(changed) < 2:
            return False
        was_at: dict[Row, list[int]] = {}
        for y in changed:
            was_at.setdefault(old[y], []).append(y)
        weights = [len(_words(row)) for row in new]
        votes: Counter[int] = Counter()
        for y in changed:
            for source in was_at.get(new[y], ()) if weights[y] else ():
                votes[source - y] += weights[y]
        if not votes:
            return False
        shift = votes.most_common(1)[0][0]
        # A row that has moved and grown counts too, as the last of a streaming answer does.
        sources = {y: _words(old[y + shift]) for y in changed if 0 <= y + shift < len(old)}
        moved = [y for y, words in sources.items() if words and _words(new[y]).startswith(words)]
        top, bottom = min(moved[0], moved[0] + shift), max(moved[-1], moved[-1] + shift)
        region = range(top, bottom + 1)
        scrolled = [old[y + shift] if y + shift in region else () for y in region]
        gain = sum(weights[y] * ((new[y] == row) - (new[y] == old[y])) for y, row in zip(region, scrolled, strict=True))
        if gain < _WORTH_SCROLLING:
            return False
        self._use(PLAIN)  # or the terminal might fill the new rows with a colour
        # Index and reverse index, because the Linux console has no other way to scroll.
        steps = f"\x1b[{bottom + 1}H" + "\x1bD" * shift if shift > 0 else f"\x1b[{top + 1}H" + "\x1bM" * -shift
        self._out.append(f"\x1b[{top + 1};{bottom + 1}r{steps}\x1b[r")
        old[top : bottom + 1], self._at = scrolled, None
        return True

    def _update(self, y: int, before: Row, after: Row) -> None:
        (old, old_certain), (new, new_certain) = _cells(before), _cells(after)
        certain = old_certain and new_certain
        end = min(self._width, max(len(old), len(new))) if certain else self._width
        old, new = (cells[: self._width] + (_BLANK,) * (self._width - len(cells)) for cells in (old, new))
        changed = [x for x in range(end) if old[x] != new[x] or not certain]
        last = new[-1]
        if last[0] == " " and not last[1].attributes and (self._erases_in_colour or not last[1].background):
            while end and new[end - 1] == last:
                end -= 1
        for x in changed:
            if self._at is not None and self._at[1] == y and x < self._at[0] <= x + 1 and not new[x][0]:
                continue
            if x >= end and changed[-1] - x > 2:
                self._reach(x, y, new, certain)
                self._use(last[1])
                self._out.append("\x1b[K")
                break
            x -= not new[x][0]
            if self._at != (x, y):
                self._reach(x, y, new, certain)
            self._put(x, y, new)
        if not certain or (self._at and self._at[0] >= self._width):
            self._at = None

    def _reach(self, x: int, y: int, cells: Sequence[Cell], certain: bool) -> None:
        """Gets the cursor to a cell, by writing the cells on the way where that is shorter."""
        if self._at and self._at[1] == y and 0 < x - self._at[0] < _WORTH_SKIPPING and certain:
            way = cells[self._at[0] : x]
            if all(len(text) == 1 and text.isascii() and self._pen_can_draw(text, pen) for text, pen in way):
                self._out += [text for text, _ in way]
                self._at = (x, y)
        self._move(x, y)

    def _put(self, x: int, y: int, cells: Sequence[Cell]) -> None:
        text, pen = cells[x]
        if pen is not self._pen and not self._pen_can_draw(text, pen):
            self._use(pen)
        self._out.append(text)
        self._at = (x + 1 + (x + 1 < len(cells) and not cells[x + 1][0]), y)

    def _pen_can_draw(self, text: str, pen: Pen) -> bool:
        if pen == self._pen:
            return True
        unseen = not (pen.attributes | self._pen.attributes) & _SEEN_ON_A_SPACE
        return text == " " and unseen and pen.background == self._pen.background and not self._pen.link

    def _use(self, pen: Pen) -> None:
        if pen != self._pen:
            self._out.append(_transition(self._pen, pen))
            self._pen = pen

    def _move(self, x: int, y: int) -> None:
        if self._at == (x, y):
            return
        if self._at and self._at[1] == y:
            self._out.append("\b" if self._at[0] - x == 1 and self._at[0] < self._width else f"\x1b[{x + 1}G")
        else:
            self._out.append(f"\x1b[{y + 1};{x + 1}H" if x else f"\x1b[{y + 1}H")
        self._at = (x, y)


@cache
def _transition(old: Pen, new: Pen) -> str:
    if old.link != new.link:
        linked = old._replace(link=new.link)
        return f"\x1b]8;;{new.link}\x1b\\" + (_transition(linked, new) if linked != new else "")
    lost = old.attributes - new.attributes or (old.foreground and not new.foreground)
    base = PLAIN if lost or (old.background and not new.background) else old
    codes = sorted(new.attributes - base.attributes)
    codes += [code for code, was in zip(new[1:3], base[1:3], strict=True) if code != was]
    if base is not old and codes:
        codes.insert(0, "0")
    return f"\x1b[{';'.join(codes)}m"
