"""A unified diff as numbered lines, with the words that changed marked."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple, overload

from evener_tui.lazy_regex import lazy_regex
from evener_tui.view.parts import Clipped, Exact, Part, exact_count, exact_part, more
from evener_tui.view.styled import Line

# Its group is the new name, or the old one of a file that is deleted.
FILE_NAMES = lazy_regex(r"--- (?:.*\n\+\+\+ (?!/dev/null\n)(?:b/)?|(?:a/)?)(.*)\n(?:\+\+\+ /dev/null\n)?(?=@@|\Z)")
NEXT_FILE = lazy_regex(r"(?<=\n)\n(?=--- )")
_HUNK = lazy_regex(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})(?:,\d+)? @@")
_WORD = lazy_regex(r"\w+|\s+|.")
_ROLES = {"+": "added", "-": "removed", " ": ""}
_SHORT_LINES = 8
_SHORT_CHARACTERS = 200
# Comparing words is quadratic, so it is done only for this many lines, each of at most this length.
_COMPARED_LINES = 100
_COMPARED_CHARACTERS = 400


class _DiffLine(NamedTuple):
    sign: str  # `+`, `-`, a space, `@` between two hunks, or empty for a remark such as a file's name
    text: str
    number: int = 0  # in the old file for a removed line, and otherwise in the new one


class _Parts(Sequence[Part]):
    """Each is made when it is asked for, since only a screenful of a long diff ever is."""

    def __init__(self, lines: list[_DiffLine], count: int, lead: Line) -> None:
        self._lines, self._lead, self._partners = lines, lead, _partners(lines)
        self._digits = len(str(max((line.number for line in lines[:count]), default=0)))
        self._starts = [0, *accumulate(exact_count(line.text) for line in lines[:count])]  # each line's first part

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Part: ...

    @overload
    def __getitem__(self, index: slice) -> list[Part]: ...

    def __getitem__(self, index: int | slice) -> Part | list[Part]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        at = bisect_right(self._starts, index) - 1
        (sign, text, number), lead, digits = self._lines[at], self._lead, self._digits
        if sign == "@":
            return Clipped((*lead, (f"{'⋮':>{digits}}", "muted")))
        role, rest = _ROLES.get(sign, "muted"), (*lead, (f"{'':{digits}} ↪ ", "muted"))
        margin = ((f"{number:{digits}} ", "muted"), (f"{sign} ", role)) if sign else ((" " * (digits + 3), ""),)
        if at in self._partners:
            return Exact(_marked(text, self._partners[at], role), (*lead, *margin), rest)
        return exact_part(text, index - self._starts[at], role, (*lead, *margin), rest)


def whole_diff(diff: str, lead: Line) -> Sequence[Part]:
    lines = list(_parsed(diff))
    return _Parts(lines, len(lines), lead)


def short_diff(diff: str, lead: Line) -> list[Part]:
    """The first few changed lines, and how many more there are."""
    lines = _parsed(without_file_names(diff))
    changed = [line for line in lines if line.sign in ("+", "-") or (not line.sign and line.text.endswith(":"))]
    shown = _SHORT_LINES if len(changed) > _SHORT_LINES + 1 else len(changed)
    cut = [
        line._replace(text=line.text[:_SHORT_CHARACTERS] + "…") if len(line.text) > _SHORT_CHARACTERS else line
        for line in changed[:_COMPARED_LINES]
    ]
    parts = list(_Parts(cut, shown, lead))
    return [*parts, more(len(changed) - shown, lead)] if shown < len(changed) else parts


def without_file_names(diff: str) -> str:
    """If there are several files, whose diffs an empty line sets apart, each keeps a line with its name."""
    files = [(FILE_NAMES.match(each), each) for each in NEXT_FILE.split(diff)]
    heading = "{}:\n" if len(files) > 1 else ""
    return "\n".join(heading.format(names[1]) + each[names.end() :] if names else each for names, each in files)


def _parsed(diff: str) -> Iterator[_DiffLine]:
    old = new = -1  # until the first hunk
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        if text.startswith("@") and (hunk := _HUNK.fullmatch(text)):
            if old >= 0:
                yield _DiffLine("@", "")
            old, new = int(hunk[1]), int(hunk[2])
        elif old >= 0 and (sign := text[:1]) in _ROLES:
            yield _DiffLine(sign, text[1:], old if sign == "-" else new)
            old, new = old + (sign != "+"), new + (sign != "-")
        else:
            yield _DiffLine("", text)
            if not text:  # another file's name follows
                old = new = -1


def _partners(lines: list[_DiffLine]) -> dict[int, str]:
    """By position, the text that a line replaces or is replaced by."""
    partners: dict[int, str] = {}
    removed: list[int] = []
    for sign, run in groupby(range(len(lines)), lambda at: lines[at].sign):
        positions = list(run)
        for old, new in zip(removed, positions if sign == "+" else (), strict=False):
            short = max(len(lines[old].text), len(lines[new].text)) <= _COMPARED_CHARACTERS
            if short:
                partners |= {old: lines[new].text, new: lines[old].text}
            if len(partners) >= _COMPARED_LINES:
                return partners
        removed = positions if sign == "-" else []
    return partners


def _marked(text: str, other: str, role: str) -> Line:
    """`text`, with the words that `other` lacks marked. If the two share no word, marking would say nothing."""
    from difflib import SequenceMatcher

    words = _WORD.findall(text)
    same = [False] * len(words)
    for start, _, size in SequenceMatcher(None, words, _WORD.findall(other), autojunk=False).get_matching_blocks():
        same[start : start + size] = [True] * size
    if not any(kept and word[0].isalnum() for word, kept in zip(words, same, strict=True)):
        return ((text, role),)
    for at in range(1, len(words) - 1):  # a space between two changed words joins them
        same[at] &= not words[at].isspace() or same[at - 1] or same[at + 1]
    return tuple((word, role if kept else f"{role} changed") for word, kept in zip(words, same, strict=True))
