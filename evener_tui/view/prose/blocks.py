"""Markdown cut into blocks that are laid out one by one, so that a delta costs only the last."""

from __future__ import annotations

import re
from typing import NamedTuple

_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})[ \t]*(\S*)")
_LINE = re.compile(r"[^\n]{0,4000}\n|[^\n]{4000}")  # a longer line is taken in pieces
_TABLE_RULE = re.compile(r"[\s:-]*\|[\s|:-]*")
_LONGEST = 4000
_CODE_LINES = 60


class Block(NamedTuple):
    source: str
    language: str | None = None  # `None`: prose, not code
    continues: bool = False  # it is a later piece of something long


class Blocks:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self._closed: list[Block] = []
        self._read = 0
        self._lines: list[str] = []
        self._size = 0
        self._fence = ""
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
        if _FENCE.match(rest) or (self._fence and not rest.strip("`~")):
            rest = ""  # half a fence would flicker
        if rest.strip() and self._starts_block(rest):
            return [*self._closed, self._block(""), Block(rest)]
        return [*self._closed, self._block(rest)] if self._lines or rest.strip() else list(self._closed)

    def code(self) -> list[str]:
        """The source of each fenced block, also of those inside lists and quotations."""
        from evener_tui.view.prose.markdown import parser

        return [token.content for token in parser().parse(self.text) if token.type == "fence"]

    def _block(self, rest: str) -> Block:
        return Block("".join(self._lines) + rest, self._language, self._continues)

    def _starts_block(self, line: str) -> bool:
        return not self._fence and bool(self._lines) and not self._lines[-1].strip() and not line[0].isspace()

    def _close(self, *, continues: bool = False) -> None:
        if self._lines:
            self._closed.append(self._block(""))
        self._lines, self._size, self._continues = [], 0, continues

    def _take(self, line: str) -> None:
        fence = _FENCE.match(line.lstrip(" ") if self._fence else line)
        if fence and not self._fence:
            self._close()
            self._fence, self._language = fence[1], fence[2]
        elif fence and fence[1].startswith(self._fence) and not fence[2] and not line.startswith("    "):
            self._close()
            self._fence, self._language = "", None
        elif self._lines or self._fence or line.strip():
            if self._starts_block(line):
                self._close()
            elif self._size >= _LONGEST or (self._fence and len(self._lines) >= _CODE_LINES):
                is_table = not self._fence and len(self._lines) > 2 and _TABLE_RULE.fullmatch(self._lines[1])
                header = self._lines[:2] if is_table else []
                self._close(continues=not header)
                self._lines = header
            self._lines.append(line)
            self._size += len(line)
