"""The gitignore pattern of a `Read` or `Edit` rule, split into a plain folder and what varies below it."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from evener_tui.lazy_regex import lazy_regex

Start = Literal["root", "home", "base", "cwd"]

_STARTS: dict[str, Start] = {"//": "root", "~/": "home", "/": "base", "./": "cwd"}
_SPECIAL = lazy_regex(r"[*?\[\\]")


class PathPattern(Struct, frozen=True):
    start: Start
    plain: tuple[str, ...]  # the leading names that have no wildcard
    rest: re.Pattern[str] | None = None  # None stands for that path and all below it
    needle: str = ""  # text that every match of `rest` holds, which is far quicker to look for
    depth: int | None = 0  # how many levels `rest` spans; None for any number
    lone_name: str = ""  # the name that it looks for at any depth, if that has no wildcard

    def covers(self, below: str) -> bool:
        """`below` is relative to the end of `plain`, and ends in a slash if it is a folder."""
        return self.rest is None or (bool(below) and self.needle in below and self.rest.search(below) is not None)


def parse_path_pattern(text: str, *, restricts: bool, any_depth: bool) -> PathPattern:
    """Raises `ValueError` with the reason.

    A rule that `restricts` covers all that is below a match. With `any_depth`, `name/**` is every folder of that name.
    """
    if text.startswith("!"):
        raise ValueError("a pattern cannot start with `!`; name the paths that the rule is for")
    if re.match(r"~[^/]|\$\{?[A-Z]", text):
        raise ValueError(
            "variables and `~name` are not expanded; start with ~/ for your home folder or // for the root"
        )
    if re.search(r"(?<!\\)\{.*,.*\}", text):
        raise ValueError("a pattern has no {a,b}; write one rule for each")
    if re.search(r"\\[\w.]", text):
        raise ValueError("folders are parted by / and not by a backslash")
    if re.search(r"(?<!\\)\[[^\]]*(\[|--|&&|~~|\|\|)", text):
        raise ValueError("[ ] takes only characters and ranges, such as [a-z]")
    if text in ("~", ".", ".."):
        text += "/"
    prefix = next((each for each in _STARTS if text.startswith(each)), "")
    names = [name for name in text.removeprefix(prefix).split("/") if name not in ("", ".")]
    lone_name = ""
    if not prefix and names and names[0] != ".." and (len(names) == 1 or (any_depth and names[1:] == ["**"])):
        lone_name = "" if _SPECIAL.search(names[0]) else names[0]
        names.insert(0, "**")  # as in .gitignore, a lone name matches at any depth
    count = next((at for at, name in enumerate(names) if _SPECIAL.search(name)), len(names))
    start, plain, rest = _STARTS.get(prefix, "cwd"), tuple(names[:count]), names[count:]
    if ".." in rest:
        raise ValueError("`..` cannot follow a wildcard")
    if set(rest) <= {"**"}:
        return PathPattern(start, plain)
    depth = None if "**" in rest else len(rest)
    if restricts and rest[-1] == "*":
        rest[-1] = "**"
    pattern = "/" + "/".join(rest) + ("/" if text.endswith("/") else "")
    needle = "" if re.search(r"[\[\\]", pattern) else max(re.split(r"[*?/]", pattern), key=len)
    return PathPattern(start, plain, _compile(pattern), needle, depth, lone_name)


def _compile(pattern: str) -> re.Pattern[str]:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        expression, _ = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        if expression is not None:
            return re.compile(expression, re.DOTALL)  # a file's name may hold a new line
    except (ValueError, re.error):
        pass
    raise ValueError("it is not a gitignore pattern; check its [ ] and backslashes")


def escaped_path(path: str) -> str:
    """The pattern for exactly this path."""
    return re.sub(r"([*?\[\\{])", r"\\\1", path)
