"""Markdown within a line. Models write paths and code outside backticks, so a mark is hidden only where it is sure.

Hidden: the backticks around code, the `**` and `~~` around whole words, a `*` around plain prose, and a link's
brackets. Backslashes, entities and underscores always stay.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from evener_tui.view.styled import Span

_CODE = re.compile(r"(?<![`\\])(`+)(?!`)(.{1,1000}?)(?<!`)\1(?!`)", re.S)
# With its opening bracket, or that would be left alone at the end of a row.
_URL = re.compile(r"(\(?https?://[!#-&*-;=?-Z^_a-z~]*[\w/=#-])", re.A)
_MARKED = re.compile(
    r"""
    (?<![\w*~/\\.)\]]) (?P<pair>\*\*|~~) (?P<inner>\S.{0,1000}?) (?<=\S)(?<!\s\*) (?P=pair) (?![\w*~]|(?<=/\*\*)/)
  | (?<![\w*/\\.)\]]) (?P<single>[*_]) [^\s*_./][^*_\n]{0,200} (?<=\S) (?P=single) (?![\w*/])
  | (?<![\w!\\)\]]) \[ (?P<label>[^\[\]\n]{1,300}) \]
    \( (?: <(?P<spaced>[^<>\n]+)> | (?P<target>[^\s()]*[./#][^\s()]*) ) \)
    """,
    re.VERBOSE | re.ASCII | re.DOTALL,  # ASCII, since Chinese and Japanese put no space beside a mark
)
# Words, or a whole sentence. With anything else between them, the stars may be a glob's or a pointer's.
_WORDS = r"[^\W\d_][^\W_]*+(?:(?:,? |['’-])[^\W_]++)*+"
_STRESSED = re.compile(rf"\*(?:{_WORDS}|(?![a-z]){_WORDS}[.!?:])\*")
_PAIRS = {"**": "bold", "~~": "strike"}


def without_code(text: str) -> str:
    """`text` with each code span blanked out, so that no mark is found in one. Positions stay as they are."""
    return _CODE.sub(lambda found: "\0" * len(found[0]), text)


def inline(text: str, roles: str = "") -> Iterator[Span]:
    at = 0
    for found in _MARKED.finditer(without_code(text)):
        yield from _with_code(text[at : found.start()], roles)
        yield from _marked(text, found, roles)
        at = found.end()
    yield from _with_code(text[at:], roles)


def _marked(text: str, found: re.Match[str], roles: str) -> Iterator[Span]:
    def group(name: str | int) -> str:
        return text[slice(*found.span(name))]

    if pair := found["pair"]:
        inner = found["inner"]
        may_be_code = pair in inner or inner[0] == inner[-1] == "/"  # as in f(**a, **b) and **/build/**
        yield from _with_code(group(0), roles) if may_be_code else inline(group("inner"), f"{roles} {_PAIRS[pair]}")
    elif found["single"]:
        yield from _with_code(group(0)[1:-1] if _STRESSED.fullmatch(group(0)) else group(0), f"{roles} italic")
    else:
        label, target = list(inline(group("label"), f"{roles} link")), group("spaced") or group("target")
        yield from label
        if target != "".join(piece for piece, _ in label):
            yield from _with_addresses(f" ({target})", "muted")


def _with_code(text: str, roles: str) -> Iterator[Span]:
    at = 0
    for found in _CODE.finditer(text):
        code = found[2]
        yield from _with_addresses(text[at : found.start()], roles)
        yield from _with_addresses(code[1:-1] if code[0] == code[-1] == " " and "`" in code else code, f"{roles} code")
        at = found.end()
    yield from _with_addresses(text[at:], roles)


def _with_addresses(text: str, roles: str) -> Iterator[Span]:
    """An address links to itself, so that it can be clicked however it wraps, and leads where it says."""
    for at, piece in enumerate(_URL.split(text)):
        if piece:
            yield piece, f"{roles} href={piece.removeprefix('(')}".strip() if at % 2 else roles.strip()
