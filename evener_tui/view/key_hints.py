"""The row of keys under a question or a dialog."""

from __future__ import annotations

import re

from evener_tui.view.styled import Line, fit, width_of

_KEY = re.compile(r"(?:\S+, )*\S*(?: or \S+)?")  # as in "Enter", and in "y, a or n"


def key_rows(keys: str, width: int) -> list[Line]:
    """`keys` are separated by ` · `. Each stands out from what it does, and rows break only between two."""
    rows: list[Line] = []
    for each in keys.split(" · ") if keys else ():
        end = found.end() if (found := _KEY.match(each)) else 0
        spans = ((each[:end], "key"), (each[end:], "muted"))
        if rows and width_of(joined := (*rows[-1], (" · ", "muted"), *spans)) <= width:
            rows[-1] = joined
        else:
            rows.append(fit(spans, width))
    return rows
