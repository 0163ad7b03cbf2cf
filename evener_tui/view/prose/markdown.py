"""One block of Markdown as styled lines. Imported when the first answer arrives.

The parser finds only lists, quotations, headings and code. Its other rules drop or rewrite text, so they are off.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from evener_tui.view.prose.blocks import TABLE_RULE, label_of
from evener_tui.view.prose.highlight import code_lines
from evener_tui.view.prose.inline import inline
from evener_tui.view.prose.tables import table_lines
from evener_tui.view.styled import Line, StandIn, margin, wrap

# `>= 3`, `>/dev/null` and `>>> x` start no quotation. The parser is given a surrogate, which is never text.
_NO_QUOTATION, _HIDDEN = re.compile(r">(?=\S)"), "\udfff"
_QUOTED = margin((("│ ", "muted"),))


@cache
def parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).disable(["inline", "reference", "lheading"])


def code_in(answer: str) -> list[str]:
    """The source of each fenced block, also of those inside lists and quotations."""
    return [token.content for token in parser().parse(answer) if token.type == "fence"]


def prose_lines(source: str, width: int) -> list[Line]:
    tokens = parser().parse(_NO_QUOTATION.sub(_HIDDEN, source))
    if not tokens or max(token.level for token in tokens) >= 60:  # the parser would drop such text
        return wrap([(source.rstrip(), "")], width)
    for token in tokens:
        token.content, token.info = token.content.replace(_HIDDEN, ">"), token.info.replace(_HIDDEN, ">")
    lines = _blocks(Node(tokens), width)
    # The parser strips a paragraph, but the spaces at the ends of a long line's piece belong to the line.
    before, after = source[: len(source) - len(source.lstrip(" "))], source[len(source.rstrip(" ")) :]
    if lines and after:
        lines[-1] = (*lines[-1], (StandIn("", after), ""))
    if lines and before and tokens[0].type == "paragraph_open":
        lines[0] = ((StandIn("", before), ""), *lines[0])
    return lines


def _blocks(parent: Node, width: int, *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for before, node in zip([None, *parent.children], parent.children, strict=False):
        touches = tight or (before and before.type == node.type == "bullet_list")  # only their markers differ
        if lines and not touches:
            lines.append(())
        lines += _block(node, width)
    return lines


def _block(node: Node, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(inline(node.children[0].content, "heading"), width)
        case "fence" | "code_block":
            above = code_lines(label, "", width) if (label := label_of(node.info)) else []
            return above + code_lines(node.content, node.info.strip().partition(" ")[0], width)
        case "blockquote":
            return [_QUOTED + line for line in _blocks(node, width - 2) or [()]]
        case "bullet_list" | "ordered_list":
            return list(_items(node, width))
        case "hr":
            return [(("─" * min(width, 24), "rule"),)]
    return _paragraph(node.children[0].content.split("\n"), width)


def _items(node: Node, width: int) -> Iterator[Line]:
    for item in node.children:
        marker = f"{item.info}{item.markup} "  # as written: a number may refer back, and `+` may be a diff's
        indent = " " * len(marker)
        first, *others = _blocks(item, width - len(marker), tight=True) or [()]
        yield ((marker, ""), *first)
        for line in others:  # a copy gets the indent of a nested list, but not of code or of a wrapped row
            yield ((indent if line and not isinstance(line[0][0], StandIn) else StandIn(indent), ""), *line)


def _paragraph(sources: list[str], width: int) -> list[Line]:
    lines: list[Line] = []
    while sources:
        headings = (at for at, rule in enumerate(sources[1:]) if "|" in sources[at] and TABLE_RULE.fullmatch(rule))
        at = next(headings, len(sources))
        if at:
            lines += wrap(inline("\n".join(sources[:at])), width)
        body = list(takewhile(lambda source: "|" in source, sources[at + 2 :]))
        if at < len(sources):
            lines += table_lines([sources[at], *body], width)
        sources = sources[at + 2 + len(body) :]
    return lines
