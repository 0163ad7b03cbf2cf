"""The session's question, above the composer. It takes no keys."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from evener_tui.view.key_hints import key_rows
from evener_tui.view.parts import INDENT, Exact, Part, Text, lines_of
from evener_tui.view.styled import Line, fit, width_of
from evener_tui.widgets.lines import LinesWidget

_PREVIEW_ROWS = 7
_MARK: Line = ((" ? ", "bold warning"),)


class Asked(NamedTuple):
    headline: str
    beside: str  # all that `body` says, if that is short enough to go on the headline's row instead
    body: Sequence[Part]
    keys: str  # separated by ` · `; each is a key, a space and what it does
    keys_if_cut: str
    remark: str = ""


class QuestionView(LinesWidget):
    is_whole = False  # the last `draw` showed all of the question

    def draw(self, asked: Asked | None, width: int, height: int) -> None:
        if asked is None or height < 1:
            self.is_whole = False
            self.show(())
            return
        rows, keys = list(islice(_rows(asked, width - 1), height + 1)), _keys(asked.keys, width)
        self.is_whole = len(rows) + len(keys) <= height
        if not self.is_whole:
            keys = _keys(asked.keys_if_cut, width)
            rows = rows[: max(1, min(_PREVIEW_ROWS, height - len(keys) - 1))]
            if len(rows) + len(keys) < height:
                rows.append(fit([*INDENT, ("… there is more", "warning")], width))
        self.show([*rows, *keys][:height])


def _rows(asked: Asked, width: int) -> chain[Line]:
    headline: Line = ((asked.headline, "bold"),)
    one_row = lines_of(Exact((*headline, ("  ", ""), (asked.beside, "code")), _MARK, INDENT), width)
    remark = lines_of(Text(((asked.remark, "muted"),), INDENT), width) if asked.remark else []
    if asked.beside and len(one_row) == 1:
        return chain(one_row, remark)
    parts = chain([Exact(headline, _MARK, INDENT)], asked.body)
    return chain(chain.from_iterable(lines_of(part, width) for part in parts), remark)


def _keys(keys: str, width: int) -> list[Line]:
    return [INDENT + row for row in key_rows(keys, width - width_of(INDENT))]
