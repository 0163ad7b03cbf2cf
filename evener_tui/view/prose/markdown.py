"""One block of Markdown as styled lines. Imported when the first answer arrives."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from evener_tui.view.prose.highlight import code_lines
from evener_tui.view.styled import Line, Span, width_of, wrap

_ROLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "link", "image": "link"}
_COLUMN_GAP = 2


@cache
def parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])


def prose_lines(source: str, width: int) -> list[Line]:
    tokens = parser().parse(source)
    if not tokens or max(token.level for token in tokens) >= 60:  # the parser would drop such text
        return wrap([(source.rstrip(), "")], width)
    return _blocks(Node(tokens), width)


def _blocks(parent: Node, width: int, *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for node in parent.children:
        lines += [()] * bool(lines and not tight) + _block(node, width)
    return lines


def _block(node: Node, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node, "heading"), width)
        case "fence" | "code_block":
            return code_lines(node.content, node.info.partition(" ")[0], width)
        case "blockquote":
            return [(("│ ", "muted"), *line) for line in _blocks(node, width - 2)]
        case "bullet_list" | "ordered_list":
            return list(_items(node, width))
        case "table":
            return _table(node, width)
        case "hr":
            return [(("─" * min(width, 24), "rule"),)]
    return wrap(_inline(node, ""), width)


def _items(node: Node, width: int) -> Iterator[Line]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "• " if node.type == "bullet_list" else f"{number}. "
        for at, line in enumerate(_blocks(item, width - len(marker), tight=True) or [()]):
            yield ((" " * len(marker) if at else marker, ""), *line)


def _inline(parent: Node, roles: str) -> Iterator[Span]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield "\n", ""
        elif node.type in ("text", "code_inline"):
            yield node.content, f"{roles} code".strip() if node.type == "code_inline" else roles
        else:
            spans = list(_inline(node, f"{roles} {_ROLES.get(node.type, '')}".strip()))
            yield from spans
            target = node.attrs.get("href") or node.attrs.get("src")
            if target and target != "".join(text for text, _ in spans):
                yield f" ({target})", "muted"


def _table(node: Node, width: int) -> list[Line]:
    rows = [
        [list(_inline(cell, "bold" if part.type == "thead" else "")) for cell in row.children]
        for part in node.children
        for row in part.children
    ]
    widths = [max(2, *map(width_of, column)) for column in zip(*rows, strict=True)]
    room = width - _COLUMN_GAP * (len(widths) - 1)
    if room < 6 * len(widths):  # too many columns: a row is told cell by cell
        cells = ([*head, (": ", ""), *cell] for row in rows[1:] for head, cell in zip(rows[0], row, strict=True))
        return [line for cell in (cells if rows[1:] else rows[0]) for line in wrap(cell, width)]
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    lines: list[Line] = []
    for row in rows:
        wrapped = [wrap(cell, size) for cell, size in zip(row, widths, strict=True)]
        for at in range(max(map(len, wrapped))):
            spans: list[Span] = []
            for cell_lines, size in zip(wrapped, widths, strict=True):
                line = cell_lines[at] if at < len(cell_lines) else ()
                spans += [*line, (" " * (size - width_of(line) + _COLUMN_GAP), "")]
            lines.append(tuple(spans[:-1]))
        if row is rows[0]:
            lines.append((((" " * _COLUMN_GAP).join("─" * size for size in widths), "rule"),))
    return lines
