"""The YAML of a frontmatter block, and the repairs that it is allowed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml
from yaml.constructor import SafeConstructor

from evener_tui.extensions.frontmatter_fields import BLOCK_LIMIT, COMMENT, FrontmatterError, FrontmatterField
from evener_tui.lazy_regex import lazy_regex

DEPTH_LIMIT = 32

_HINT_LINE = lazy_regex(r"^argument-hint:[ \t]+(\S.*)$", re.M)
_DESCRIPTION_LINE = lazy_regex(r"^description:[ \t]+(?![-?:]\s)([^\s\"'\[\]{}!&*|>%@`#,].*)$", re.M)
_INVISIBLE = lazy_regex(r"^ *(?:[\w-]+:)?\xa0|[\x00-\x08\x0b-\x1f\x7f]", re.M)
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_TAG = "tag:yaml.org,2002:"


def read_block(block: str, first_line: int) -> tuple[dict[str, FrontmatterField], bool]:
    """Tries the block as it is, then with its hint quoted, then with its description quoted too.

    Also gives whether the description had to be quoted.
    """
    if len(block.encode()) > BLOCK_LIMIT:
        raise _too_large()
    with suppress(yaml.YAMLError):
        return _fields(block, first_line), False
    block = _HINT_LINE.sub(_quote_hint, block)
    try:
        return _fields(block, first_line), False
    except yaml.YAMLError as error:
        failure = error
    found = _DESCRIPTION_LINE.search(block)
    if found and ": " in (value := COMMENT.split(found[1])[0].rstrip()):
        repaired = block[: found.start(1)] + _quoted(value) + block[found.start(1) + len(value) :]
        try:
            fields = _fields(repaired, first_line)
            if "description" in fields and fields["description"].text == value:
                return fields, True
        except yaml.YAMLError as error:
            failure = error
    raise _explained(failure, block, first_line)


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _quote_hint(line: re.Match[str]) -> str:
    with suppress(yaml.YAMLError):
        if _fields(line[0], 1)["argument-hint"].text is not None:
            return line[0]
    return f"argument-hint: {_quoted(line[1].rstrip())}"


def _explained(error: yaml.YAMLError, block: str, first_line: int) -> FrontmatterError:
    if "nesting depth" in str(error):  # libyaml reads ahead, and can meet its own limit before we meet ours
        return _too_deep()
    if found := _INVISIBLE.search(block):
        message = f"The frontmatter is not valid YAML: it holds the invisible character U+{ord(found[0][-1]):04X}."
        fix = "Delete it, or type a plain space in its place."
        return FrontmatterError(message, fix, first_line + block.count("\n", 0, found.start()))
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    return FrontmatterError(
        f"The frontmatter is not valid YAML: {problem}.",
        "Quote the whole value if it holds `: ` or starts with punctuation, and indent with spaces.",
        first_line + (mark.line if mark else 0),
    )


def _fields(block: str, first_line: int) -> dict[str, FrontmatterField]:
    _check_size(yaml.parse(block, yaml.CSafeLoader))
    root = yaml.compose(block, yaml.CSafeLoader)
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise FrontmatterError("The frontmatter is not a mapping.", "Write it as `key: value` lines.", first_line)
    _check_duplicates(root, first_line)
    SafeConstructor().flatten_mapping(root)
    lines = block.split("\n")
    fields = {}
    for key, value in root.value:
        if isinstance(key, yaml.ScalarNode):
            at = min(key.start_mark.line, len(lines) - 1)  # YAML knows line ends that we do not
            fields[key.value] = _field(value, first_line + at, lines[at].partition(":")[2].strip())
    return fields


def _field(node: yaml.Node, line: int, raw: str) -> FrontmatterField:
    is_scalar = isinstance(node, yaml.ScalarNode)
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    # PyYAML also calls `yes` and `off` booleans; we do not.
    boolean = _BOOLEANS.get(node.value) if is_scalar and node.tag == _TAG + "bool" else None
    return FrontmatterField(line, raw, _text(node), _texts(node), boolean, is_plain, is_plain and not node.value)


def _texts(node: yaml.Node) -> tuple[str, ...] | None:
    nodes = node.value if isinstance(node, yaml.SequenceNode) else [node]
    texts = tuple(text for each in nodes if (text := _text(each)) is not None)
    return texts if len(texts) == len(nodes) else None


def _check_size(events: Iterator[yaml.Event]) -> None:
    """Measures the block as if its aliases were written out, before anything recurses into it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # size and depth
    open_nodes: list[tuple[str | None, int, int]] = []  # anchor, size before it, deepest level before it
    size = deepest = 0
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value) or 1
            anchors[event.anchor] = (len(event.value) or 1, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = (BLOCK_LIMIT + 1, 0)  # an alias to itself has no end
            open_nodes.append((event.anchor, size, deepest))
            size, deepest = size + 1, len(open_nodes)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, deepest_before = open_nodes.pop()
            anchors[anchor] = (size - size_before, deepest - len(open_nodes))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            aliased_size, aliased_depth = anchors.get(event.anchor, (0, 0))
            size, deepest = size + aliased_size, max(deepest, len(open_nodes) + aliased_depth)
        if size > BLOCK_LIMIT:
            raise _too_large()
        if deepest > DEPTH_LIMIT:
            raise _too_deep()


def _too_deep() -> FrontmatterError:
    return FrontmatterError(f"The frontmatter is over the limit of {DEPTH_LIMIT} levels deep.", "Flatten it.")


def _too_large() -> FrontmatterError:
    return FrontmatterError(
        f"The frontmatter, with any aliases written out, is over the limit of {BLOCK_LIMIT >> 10} KiB.",
        "Move the long text into the body.",
    )


def _check_duplicates(node: yaml.Node, first_line: int) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_duplicates(item, first_line)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = first_line + key.start_mark.line
                    raise FrontmatterError(f"The key `{key.value}` appears twice.", "Keep one of them.", line)
                seen.add(key.value)
            _check_duplicates(value, first_line)


def _text(node: yaml.Node) -> str | None:
    """Dates, and the words that only YAML 1.1 takes for booleans, stay text."""
    if not isinstance(node, yaml.ScalarNode):
        return None
    kind = node.tag.removeprefix(_TAG)
    is_text = kind in ("str", "timestamp") or (kind == "bool" and node.value not in _BOOLEANS)
    return str(node.value) if is_text else None
