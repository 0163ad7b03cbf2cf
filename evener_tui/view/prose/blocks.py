"""Markdown cut into blocks that are laid out one by one, so that a delta costs only the last."""

from __future__ import annotations

import re
from typing import NamedTuple

from evener_tui.lazy_regex import lazy_regex

_FENCE = lazy_regex(r"(`{3,}(?=[^`]*$)|~{3,})[ \t]*(\S*)")
_LANGUAGE = lazy_regex(r"[\w+#-]*")
_LINE = lazy_regex(r"[^\n]{0,4000}\n|[^\n]{4000}")  # a longer line is taken in pieces
_LIST_MARKER = lazy_regex(r" *(?:[-+*]|\d{1,9}[.)]) +")
TABLE_RULE = lazy_regex(r"(?=.*-)[\s:-]*\|[\s|:-]*")
_LONGEST = 4000
_CODE_LINES = 60


class Block(NamedTuple):
    source: str
    language: str | None = None  # `None`: prose, not code
    continues: bool = False  # it is a later piece of something long
    joins: bool = False  # and of one long line


class Blocks:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self._closed: list[Block] = []
        self._read = 0
        self._lines: list[str] = []
        self._size = 0
        self._fence = ""
        self._indent = 0  # of the open fence
        self._indented: re.Match[str] | None = None  # a fence that is open within this block of prose
        self._language: str | None = None
        self._continues = False

    def extend(self, text: str) -> None:
        self.text += text

    def all(self) -> list[Block]:
        """Text is only read when somebody looks, and then only once."""
        while line := _LINE.match(self.text, self._read):
            self._take(line[0])
            self._read = line.end()
        rest = self.text[self._read :]
        fence = _FENCE.match(rest)
        if (fence and not label_of(rest[fence.start(2) :])) or (self._fence and not rest.strip("`~")):
            rest = ""  # half a fence would flicker
        if rest.strip() and self._starts_block(rest):
            return [*self._closed, self._block(""), Block(rest)]
        return [*self._closed, self._block(rest)] if self._lines or rest.strip() else list(self._closed)

    def _block(self, rest: str) -> Block:
        joins = self._continues and not self._closed[-1].source.endswith("\n")
        return Block("".join(self._lines) + rest, self._language, self._continues, joins)

    def _starts_block(self, line: str) -> bool:
        return (
            not (self._fence or self._indented)
            and bool(self._lines)
            and not self._lines[-1].strip()
            and not line[0].isspace()
        )

    def _close(self, *, continues: bool = False) -> None:
        if self._lines:
            self._closed.append(self._block(""))
        self._lines, self._size, self._continues = [], 0, continues

    def _take(self, line: str) -> None:
        indent = len(line) - len(line.lstrip(" "))
        fence = _FENCE.match(line, indent)
        if self._indented and (self._size >= _LONGEST or (line.strip() and not indent)):
            # The parser would take the rest of this code for prose.
            self._close(continues=True)
            (self._fence, self._language), self._indent = self._indented.group(1, 2), self._indented.start()
            self._indented = None
        if fence and not (self._fence or indent):
            self._close()
            self._fence, self._language, self._indent = fence[1], fence[2], 0
            if label := label_of(line[fence.start(2) :]):
                self._closed.append(Block(label, "text"))
                self._continues = True
        elif self._fence and _closes(fence, self._fence, self._indent):
            self._close()
            self._fence, self._language = "", None
        elif self._lines or self._fence or line.strip():
            if self._starts_block(line):
                self._close()
            elif self._size >= _LONGEST or (self._fence and len(self._lines) >= _CODE_LINES):
                is_table = not self._fence and len(self._lines) > 2 and TABLE_RULE.fullmatch(self._lines[1])
                header = self._lines[:2] if is_table else []
                self._close(continues=not header)
                self._lines = header
            self._lines.append(line)
            self._size += len(line)
            if not self._fence:
                self._follow_indented_fence(line, fence)

    def _follow_indented_fence(self, line: str, fence: re.Match[str] | None) -> None:
        if self._indented is None:
            item = _LIST_MARKER.match(line)
            self._indented = _FENCE.match(line, item.end()) if item else fence
        elif _closes(fence, self._indented[1], self._indented.start()):
            self._indented = None


def label_of(info: str) -> str:
    """What follows an opening fence, as a line to show. Empty if it only names the language."""
    return "" if _LANGUAGE.fullmatch(info.strip()) else info.strip() + "\n"


def _closes(fence: re.Match[str] | None, opening: str, indent: int) -> bool:
    return bool(fence and fence[1].startswith(opening) and not fence[2] and fence.start() < indent + 4)
