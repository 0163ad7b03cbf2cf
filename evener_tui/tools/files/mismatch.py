"""Why an edit's text was not found once, in words that let a model correct it."""

from __future__ import annotations

import difflib
import re
from collections import Counter, defaultdict

from evener_tui.tools.files.places import legible
from evener_tui.tools.page import OutputPage

_LISTED = 10
_EXCERPT_BYTES = 4000
_COMPARED_LINES = 20_000  # for a fuzzy match, which is slow
_COMPARED_WIDTH = 200


def explain_ambiguity(name: str, text: str, pattern: re.Pattern[str]) -> str:
    starts = [found.start() for found in re.finditer(f"(?={pattern.pattern})", text)]
    lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:_LISTED])
    more = f" and {len(starts) - _LISTED:,} more" if len(starts) > _LISTED else ""
    return (
        f"old_string occurs {len(starts):,} times in {name}, at lines {lines}{more}. "
        "Add neighbouring lines to single one out, or set replace_all."
    )


def explain_miss(name: str, text: str, old: str, new: str, limit: int, *, what: str = "old_string") -> str:
    opening = f"{what} is not in {name}."
    text = legible(text).replace("\r\n", "\n")
    unnumbered = re.sub(r"(?m)^ *\d+\t", "", old)
    if unnumbered != old and unnumbered.strip() and unnumbered in text:
        return f"{opening} It holds read_file's line numbers: leave out each number and its tab."
    if "\ufffd" in old and old in text:
        return f"{opening} Each \ufffd stands for bytes that are not UTF-8: match the text beside them."
    if new.strip() and text.count(new) == 1:
        opening += " new_string is, so the edit may have been made already."

    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    start = _closest(lines, wanted)
    if start is None:
        return f"{opening} Nothing there is close to it. Read the file and copy the text exactly."
    excerpt = lines[start : start + len(wanted)]
    spacing = "".join("".join(excerpt).split()) == "".join(old.split())
    page = OutputPage(min(limit, _EXCERPT_BYTES))
    page.add(f"{opening} {'This differs only in whitespace' if spacing else 'The closest text is'}:")
    for number, line in enumerate(excerpt, start + 1):
        if not page.add(f"{number}\t{line}"):
            return page.text(f"It goes on: read the file from offset {number}.")
    return page.text()


def _closest(lines: list[str], wanted: list[str]) -> int | None:
    """Where `wanted` would start if most of its lines, spacing aside, were to line up."""
    places = defaultdict(list)
    for index, line in enumerate(lines):
        places[_squeezed(line)].append(index)
    votes: Counter[int] = Counter()
    for offset, line in enumerate(map(_squeezed, wanted)):
        if line:
            votes.update(max(0, index - offset) for index in places.get(line, [])[:100])
    if votes:
        return votes.most_common(1)[0][0]
    offset, longest = max(enumerate(map(_squeezed, wanted)), key=lambda pair: len(pair[1]))
    candidates = [line for line in list(places)[:_COMPARED_LINES] if line]
    similar = [line for line in candidates if longest and longest in line]
    similar = similar or difflib.get_close_matches(longest, candidates, n=1)
    return max(0, places[similar[0]][0] - offset) if similar else None


def _squeezed(line: str) -> str:
    return "".join(line.split())[:_COMPARED_WIDTH]
