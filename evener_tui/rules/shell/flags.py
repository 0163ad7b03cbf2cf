"""Parting a program's arguments into flags and operands."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct


class Syntax(Struct, frozen=True, dict=True):
    """In `flags`, `-abc` is three flags, `-n:` and `--name:` take a value, and `--name=` may have one attached."""

    flags: str = ""
    operands: Literal["paths", "text", "pattern and paths", "none"] = "paths"
    most: int | None = None  # operands; the next would be an output file

    @cached_property
    def marks(self) -> dict[str, str]:
        known = {}
        for entry in self.flags.split():
            if entry.startswith("--"):
                known[entry.rstrip(":=")] = entry[-1] if entry[-1] in ":=" else ""
            else:
                known.update((f"-{letter}", mark) for letter, mark in re.findall(r"(\w)([:=]?)", entry))
        return known


class CommandArguments:
    """A flag that `usage` does not list is taken to have no value."""

    def __init__(self, usage: Syntax, words: Sequence[str]) -> None:
        self._usage = usage
        self.flags: dict[str, list[str]] = {}  # with the values of each
        self.options: list[str] = []  # the flags and their values, as written
        self.before_dashes: list[str] = []  # the operands before `--`
        self.after_dashes: list[str] = []
        self.are_listed = True
        ahead = iter(words)
        for word in ahead:
            if word == "--":
                self.after_dashes += ahead
            elif word == "-" or not word.startswith("-") or (usage.operands == "text" and "---" in word):
                self.before_dashes.append(word)
            else:
                self._option(word, ahead)

    @property
    def operands(self) -> list[str]:
        """Without the pattern."""
        operands = [*self.before_dashes, *self.after_dashes]
        has_pattern = self._usage.operands == "pattern and paths" and not self.has("-e", "--regexp", "--files")
        return operands[1:] if has_pattern else operands

    def has(self, *flags: str) -> bool:
        return any(flag in self.flags for flag in flags)

    def values(self, *flags: str) -> list[str]:
        return [value for flag in flags for value in self.flags.get(flag, ())]

    def _option(self, word: str, ahead: Iterator[str]) -> None:
        self.options.append(word)
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            self._flag(flag, value if equals else None, ahead)
            return
        for at, letter in enumerate(word[1:], 2):
            takes_value = self._usage.marks.get(f"-{letter}")
            self._flag(f"-{letter}", word[at:] if takes_value and word[at:] else None, ahead)
            if takes_value:
                return

    def _flag(self, flag: str, value: str | None, ahead: Iterator[str]) -> None:
        mark = self._usage.marks.get(flag)
        if mark is None or (value is not None and not mark):
            self.are_listed = False
        elif mark == ":" and value is None:
            value = next(ahead, "--")
            self.options.append(value)
            if value.startswith("--"):  # programs differ on whether that is a value or a flag
                self.are_listed = False
        self.flags.setdefault(flag, []).append(value or "")
