"""File name patterns: *, ?, [abc], ** and {a,b}."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from evener_tui.lazy_regex import lazy_regex
from evener_tui.tools.files.places import as_typed
from evener_tui.tools.tool import ToolError

_MOST_ALTERNATIVES = 256
_BRACES = lazy_regex(r"\{([^{}]*,[^{}]*)\}")
_NEXT_PATTERN = lazy_regex(r"[ ,]+(?=!|\*\.|\*\*/)")  # elsewhere, a space or a comma may be part of a name


def matcher(pattern: str) -> Callable[[str], bool]:
    """A test for relative paths. A pattern with no slash is for a file's name, at any depth."""
    choices = [
        [part for part in choice.split("/") if part not in ("", ".")] if "/" in choice else ["**", choice]
        for choice in _alternatives(as_typed(pattern))
    ]
    return lambda path: any(_matches(choice, as_typed(path).split("/")) for choice in choices)


def selector(patterns: str) -> Callable[[str], bool]:
    """As `matcher`, for a list such as `*.py *.pyi !tests`. A `!` excludes, and a folder with all that is in it."""
    listed = [each for choice in _alternatives(patterns) for each in _NEXT_PATTERN.split(choice)]
    wanted = [matcher(each) for each in listed if not each.startswith("!")]
    excluded = [each[1:].rstrip("/") for each in listed if each.startswith("!")]
    unwanted = [matcher(f"{each}/**" if "/" in each else f"**/{each}/**") for each in excluded]
    return lambda path: (not wanted or any(fits(path) for fits in wanted)) and not any(fits(path) for fits in unwanted)


def split_folder(pattern: str) -> tuple[str, str]:
    """The folder that a single pattern starts with, and the pattern within that folder."""
    if pattern.startswith("!") or _NEXT_PATTERN.search(_BRACES.sub("", pattern)):
        return "", pattern
    folder = re.split(r"[*?\[{]", pattern)[0]
    folder = folder[: folder.rfind("/") + 1]
    return (folder, "./" + (pattern[len(folder) :] or "**")) if folder else ("", pattern)


def _alternatives(pattern: str) -> list[str]:
    pending, done = [pattern], []
    while pending:
        choice = pending.pop()
        if found := _BRACES.search(choice):
            pending += [choice[: found.start()] + word + choice[found.end() :] for word in found[1].split(",")]
        else:
            done.append(choice)
        if len(pending) + len(done) > _MOST_ALTERNATIVES:
            raise ToolError(f"The braces give more than {_MOST_ALTERNATIVES} patterns. Use fewer.")
    return done


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}  # how many names the pattern so far can account for
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            # A name like [id] is common enough in web projects to be taken literally too.
            reached = {
                count + 1
                for count in reached
                if count < len(names) and (names[count] == part or fnmatchcase(names[count], part))
            }
        if not reached:
            return False
    return len(names) in reached
