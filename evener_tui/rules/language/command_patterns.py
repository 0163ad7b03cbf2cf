"""The pattern of a `Bash` rule: words, in which `*` stands for any text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from evener_tui.lazy_regex import lazy_regex

GAP = "\0"  # parts the words of a command, since a word can hold a space but never this

_PIECE = lazy_regex(r"""(\s+)|([|&;<>]+)|'([^']*)'?|"((?:\\.|[^"\\])*)"?|(\\.?|[^\s|&;<>'"\\]+)""", re.DOTALL)
_STAR = "\1"


class CommandPattern(Struct, frozen=True):
    forms: tuple[tuple[str, ...], ...]  # a match of any one will do; each is the texts between its wildcards
    plain: tuple[str, ...]  # the leading words that have no wildcard
    has_operator: bool  # it spans several commands, as `curl * | sh` does

    @property
    def has_wildcard(self) -> bool:
        return len(self.forms[0]) > 1

    @property
    def is_prefix(self) -> bool:
        """Whether it is plain words and then a lone `*`."""
        return len(self.forms) == 2 and len(self.forms[1]) == 1

    def matches(self, text: str) -> bool:
        return any(fits(form, text) for form in self.forms)


def parse_command_pattern(text: str, *, restricts: bool) -> CommandPattern:
    """One that allows matches words joined by `GAP`. One that `restricts` matches them joined by spaces."""
    if text.endswith(":*"):
        text = text[:-2] + " *"
    words, has_operator = [""], False
    for found in _PIECE.finditer(text):
        blank, operator, single, double, bare = found.groups()
        if blank or operator:
            has_operator |= bool(operator)
            words += [operator, ""] if operator else [""]
        else:
            escapable = r"\\(\*)" if single is not None else r'\\([*"\\$`])' if double is not None else r"\\(.)"
            piece = re.sub(rf"{escapable}|\*", lambda each: each[1] or _STAR, single or double or bare or "")
            words[-1] += piece
    words = [word for word in words if word] or [""]
    gap = " " if restricts else GAP
    spellings = [words, words[:-1]] if words[-1] == _STAR and len(words) > 1 else [words]  # `ls *` covers `ls`
    count = next((at for at, word in enumerate(words) if _STAR in word), len(words))
    forms = tuple(tuple(gap.join(each).split(_STAR)) for each in spellings)
    return CommandPattern(forms, tuple(words[:count]), has_operator)


def fits(pieces: Sequence[str], text: str) -> bool:
    """Whether `text` is `pieces` with anything between them. It takes linear time, as a regular expression may not."""
    if len(pieces) == 1:
        return text == pieces[0]
    at, end = len(pieces[0]), len(text) - len(pieces[-1])
    if at > end or not (text.startswith(pieces[0]) and text.endswith(pieces[-1])):
        return False
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True


def escaped_word(word: str) -> str:
    """The pattern for exactly this word."""
    escaped = re.sub(r'([*"\\])', r"\\\1", word)
    return f'"{escaped}"' if re.search(r"[\s|&;<>'()]", word) else escaped
