"""Code as styled lines. Pygments is imported when the first code block is shown."""

from __future__ import annotations

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String, _TokenType
from pygments.util import ClassNotFound

from evener_tui.text import printable_with_tabs
from evener_tui.view.styled import Line, wrap

_ROLES = {
    Comment: "comment",
    Keyword: "keyword",
    String: "string",
    Number: "number",
    Name.Function: "name",
    Name.Class: "name",
    Name.Tag: "name",
    Generic.Inserted: "added",
    Generic.Deleted: "removed",
}
_LONGEST_LEXED_LINE = 500  # some lexers take quadratic time over one line


@lru_cache(maxsize=32)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _role(token: _TokenType) -> str:
    return next((role for kind, role in _ROLES.items() if token[: len(kind)] == kind), "")


def code_lines(source: str, language: str, width: int) -> list[Line]:
    source = printable_with_tabs(source.removesuffix("\n"))
    lexer = _lexer(language) if language and max(map(len, source.split("\n"))) <= _LONGEST_LEXED_LINE else None
    spans = [(text, _role(token)) for token, text in lexer.get_tokens(source)] if lexer else [(source, "")]
    return wrap(spans, width, (("  ", ""),))
