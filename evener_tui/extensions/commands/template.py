"""A command's body, split once into text, placeholders and directives.

Directives are found here, in the raw template, so nothing that is substituted later can become one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from evener_tui.lazy_regex import lazy_regex

PLUGIN_ROOT = "{CLAUDE_PLUGIN_ROOT}"
INLINE_CODE = lazy_regex(r"(?<!`)(`{1,3})(?!`).*?(?<!`)\1(?!`)")

_FENCE = lazy_regex(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_SPAN_OR_CODE = lazy_regex(r"!`(?P<command>[^`\n]+)`|(?<!`)(`{1,3})(?!`).*?(?<!`)\2(?!`)")
_NAME = r"ARGUMENTS\[\d\d?\]|(?:ARGUMENTS|CWD|SKILL_DIR)\b|\{CLAUDE_PLUGIN_ROOT\}|[0-9](?![^\W_]|[.,]\d)"
_PLACEHOLDER = rf"(?P<escape>\\(?!\$0))?\$(?P<name>{_NAME})"
# The whole word is taken at once, so that one with a placeholder in it is not half a path.
_FILE = r"(?<![^\s(])@(?P<path>[^\s$`(]++)(?!\$)"
_IN_FENCE = lazy_regex(_PLACEHOLDER)
_OUTSIDE_FENCES = lazy_regex(f"{_PLACEHOLDER}|{_FILE}")
_TRAILING_PUNCTUATION = ".,;:!?)]}'\"*"
_WORD = lazy_regex(r"""'([^']*)'(?!\S)|((?:"[^"]*"|\S)+)""")


class Placeholder(NamedTuple):
    name: str  # without its `$`
    in_code: bool
    line: int

    @property
    def number(self) -> int | None:
        return int(self.name) if self.name.isdigit() else None


class Span(NamedTuple):
    command: str
    line: int

    @property
    def runnable(self) -> bool:
        """Arguments never reach a shell, so a span that wants them would run with a hole in it."""
        return not re.search(r"\$\{?ARGUMENTS\b", self.command)

    def as_text(self) -> Iterator[str | Placeholder]:
        for part in _text_parts(f"!`{self.command}`", _IN_FENCE, self.line, in_code=True):
            if not isinstance(part, FileReference):
                yield part


class FileReference(NamedTuple):
    path: str


Part = str | Placeholder | Span | FileReference


def lines_with_fences(text: str) -> Iterator[tuple[str, bool]]:
    """Each line with its ending, and whether it is part of a fenced code block."""
    fence = ""
    for line in re.findall(r".*\n|.+", text):
        marker = _FENCE.match(line.rstrip("\n"))
        yield line, bool(fence or marker)
        if marker and not fence:
            fence = marker[1]
        elif marker and marker[1].startswith(fence) and not marker[2].strip():
            fence = ""


def parse_template(body: str, first_line: int = 1) -> Iterator[Part]:
    for number, (line, fenced) in enumerate(lines_with_fences(body), first_line):
        pattern = _IN_FENCE if fenced else _OUTSIDE_FENCES
        at = 0
        for found in _SPAN_OR_CODE.finditer(line):
            yield from _text_parts(line, pattern, number, at, found.start(), in_code=fenced)
            if found["command"]:
                yield Span(found["command"], number)
            else:
                yield from _text_parts(line, pattern, number, *found.span(), in_code=True)
            at = found.end()
        yield from _text_parts(line, pattern, number, at, in_code=fenced)


def takes_arguments(body: str) -> bool:
    """Whether `body` has a place for arguments. In code, `$1` is more often awk's or SQL's."""
    if not re.search(r"\$(ARGUMENTS|[1-9])", body):
        return False
    placeholders = (part for part in parse_template(body) if isinstance(part, Placeholder))
    return any(each.name.startswith("ARGUMENTS") or (each.number and not each.in_code) for each in placeholders)


def _text_parts(
    line: str, pattern: re.Pattern[str], number: int, at: int = 0, end: int | None = None, *, in_code: bool
) -> Iterator[str | Placeholder | FileReference]:
    end = len(line) if end is None else end
    for found in pattern.finditer(line, at, end):
        yield line[at : found.start()]
        if not found["name"]:
            path = found["path"].rstrip(_TRAILING_PUNCTUATION)
            yield FileReference(path)
            yield found["path"][len(path) :]
        else:
            yield f"${found['name']}" if found["escape"] else Placeholder(found["name"], in_code, number)
        at = found.end()
    yield line[at:end]


class Substitution:
    """Fills the placeholders of one expansion, and knows whether the arguments found a place."""

    def __init__(self, arguments: str, variables: Mapping[str, str], first: int = 1) -> None:
        """`first` is the number of the first word."""
        self._first = first
        self._arguments = arguments
        self._variables = variables
        self._words = [
            found[1] if found[2] is None else re.sub(r'"([^"]*)"', r"\1", found[2])
            for found in islice(_WORD.finditer(arguments), 101)  # one more than placeholders can take
        ]
        self._placed = False
        self._unplaced = set(range(len(self._words)))

    def fill(self, part: str | Placeholder) -> str:
        if isinstance(part, str):
            return part
        indexed = part.name.startswith("ARGUMENTS[")
        at = int(part.name[10:-1]) if indexed else -1 if part.number is None else part.number - self._first
        if part.name == "ARGUMENTS":
            value = self._arguments
            self._unplaced.clear()
        elif 0 <= at < len(self._words):
            value = self._words[at]
            self._unplaced.discard(at)
        elif indexed or (at >= 0 and not part.in_code):
            value = ""
        else:
            return self._variables.get(part.name, f"${part.name}")
        self._placed = True
        return value

    @property
    def loses_words(self) -> bool:
        """Whether the placeholders took some of the words, or none, and `leftover` does not make up for it."""
        return self._placed and bool(self._unplaced)

    @property
    def leftover(self) -> str:
        """What to append so that arguments with no placeholder are not lost."""
        return f"\n\n{self._arguments}" if self._arguments and not self._placed else ""
