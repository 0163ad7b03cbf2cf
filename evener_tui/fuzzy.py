"""The one fuzzy match behind the slash menu, `@` paths and the pickers. Letter case is ignored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

EXACT, PREFIX, LAST_PART, SUBSTRING, SCATTERED = range(5)


@lru_cache(maxsize=16)
def _scattered(query: str) -> re.Pattern[str]:
    # Each step takes the first occurrence and never backtracks, so a miss costs one pass.
    return re.compile("".join(f"[^{re.escape(letter)}]*+({re.escape(letter)})" for letter in query))


def _last_part(name: str) -> int:
    """Where the name starts without its plugin or folder."""
    return max(name.rfind(":"), name.rfind("/", 0, len(name) - 1)) + 1


def ranked(query: str, names: Iterable[str]) -> list[tuple[int, int]]:
    """The quality and position of each name that matches, best first, and otherwise in order."""
    query = query.lower()
    is_scattered = _scattered(query).match
    matches = []
    for position, name in enumerate(map(str.lower, names)):
        if name.startswith(query):
            matches.append((EXACT if name == query else PREFIX, position))
        elif query in name:
            matches.append((LAST_PART if name.startswith(query, _last_part(name)) else SUBSTRING, position))
        elif is_scattered(name):
            matches.append((SCATTERED, position))
    return sorted(matches)


def matched_letters(query: str, name: str) -> set[int]:
    query, name = query.lower(), name.lower()
    start = _last_part(name) if name.startswith(query, _last_part(name)) else name.find(query)
    if start >= 0:
        return set(range(start, start + len(query)))
    found = _scattered(query).match(name)
    return {found.start(group + 1) for group in range(len(query))} if found else set()
