"""Finding where a patch's hunks belong, by their lines alone, and applying them."""

from __future__ import annotations

import re
from collections.abc import Callable

from evener_tui.config.secrets import hide
from evener_tui.text import listed, one_line
from evener_tui.tools.files.drafts import BOM, with_line_ends_of
from evener_tui.tools.files.mismatch import explain_miss
from evener_tui.tools.files.patch_format import Hunk
from evener_tui.tools.tool import ToolError

_TO_ASCII = {
    ord(character): plain
    for characters, plain in (
        ("‐‑‒–—―−", "-"),
        ("‘’‚‛", "'"),
        ("“”„‟", '"'),
        ("\xa0\u2002\u2003\u2009\u202f\u3000", " "),
    )
    for character in characters
}
# The ways to compare two lines, the strictest first.
_FORMS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, lambda line: line.translate(_TO_ASCII).strip())


def patched(name: str, text: str, hunks: list[Hunk], limit: int) -> str:
    """A line that stays keeps its bytes, even if the hunk spelt it loosely."""
    bom, text = (BOM, text[1:]) if text.startswith(BOM) else ("", text)
    line_end = with_line_ends_of(text, "\n")
    lacks_last_end = bool(text) and not text.endswith("\n")
    lines = re.findall(r".*\n", text + line_end if lacks_last_end else text)
    result, done = [], 0
    for start, hunk in _Finder(name, lines, limit).places(hunks):
        result += lines[done:start]
        done = start
        for sign, line in hunk.lines:
            if sign == "+":
                result.append(line + line_end)
                continue
            if sign == " ":
                result.append(lines[done])
            done += 1
    text = "".join([*result, *lines[done:]])
    return bom + (_without_end(text) if lacks_last_end else text)


def _without_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


class _Finder:
    def __init__(self, name: str, lines: list[str], limit: int) -> None:
        self._name, self._limit = name, limit
        self._lines = list(map(_without_end, lines))
        self._in_form: dict[Callable[[str], str], list[str]] = {}

    def places(self, hunks: list[Hunk]) -> list[tuple[int, Hunk]]:
        """In the file's order. Each is looked for after the one before."""
        placed: list[tuple[int, Hunk]] = []
        appended: list[tuple[int, Hunk]] = []
        rivals: list[int] = []  # the places that the hunk before could have, if no anchor chose among them
        position = 0
        for number, hunk in enumerate(hunks, 1):
            old, anchor = list(map(hide, hunk.side("-"))), self._anchor(hunk, position)
            if not old and (anchor is None or hunk.at_end):
                appended.append((len(self._lines), hunk))
                continue
            if old:
                starts = self._starts(old, max(position, anchor or 0), at_end=hunk.at_end) or self._missed(number, old)
            else:
                starts = [max(position, (anchor or 0) + 1)]
            self._require_one(placed, [each for each in rivals if each < starts[0]])
            placed.append((starts[0], hunk))
            rivals, position = starts if anchor is None or anchor < position else [], starts[0] + len(old)
        self._require_one(placed, rivals)
        return placed + appended

    def _anchor(self, hunk: Hunk, position: int) -> int | None:
        """The line of its last anchor. That may be before `position`, when two hunks are in one function."""
        at = None
        for anchor in map(hide, hunk.anchors):
            whole = self._starts([anchor], 0, forms=_FORMS[-1:])
            found = whole or [index for index, line in enumerate(self._lines) if anchor in line]
            if not (found := [each for each in found if at is None or each > at]):
                raise ToolError(f"The line after @@ is not in {self._name}: {one_line(anchor, 120)}")
            is_outer = anchor != hunk.anchors[-1]
            earlier = [each for each in found if each < position]
            later = found[len(earlier) :]
            at = later[0] if later and not (is_outer and earlier) else earlier[-1]
        return at

    def _starts(
        self, old: list[str], first: int, *, at_end: bool = False, forms: tuple[Callable[[str], str], ...] = _FORMS
    ) -> list[int]:
        """Every place from `first` on, in the strictest form that has any."""
        last = len(self._lines) - len(old)
        for form in forms:
            if form not in self._in_form:
                self._in_form[form] = list(map(form, self._lines))
            lines, wanted = self._in_form[form], list(map(form, old))
            places = range(max(first, last) if at_end else first, last + 1)
            if starts := [at for at in places if lines[at] == wanted[0] and lines[at : at + len(old)] == wanted]:
                return starts
        return self._starts(old, first) if at_end else []

    def _require_one(self, placed: list[tuple[int, Hunk]], starts: list[int]) -> None:
        if len(starts) > 1:
            raise ToolError(
                f"The hunk that starts with `{one_line(placed[-1][1].side('-')[0], 80)}` fits {self._name} at lines "
                f"{listed([str(each + 1) for each in starts])}. Add context, or name its function after @@."
            )

    def _missed(self, number: int, old: list[str]) -> list[int]:
        if starts := self._starts(old, 0):
            raise ToolError(
                f"Hunk {number} fits {self._name} at line {starts[0] + 1}, which is above its @@ line or the end of "
                "the hunk before. Give hunks in the file's order, without overlap."
            )
        text, what = "\n".join(self._lines), f"The old text of hunk {number}"
        raise ToolError(explain_miss(self._name, text, "\n".join(old), "", self._limit, what=what))
