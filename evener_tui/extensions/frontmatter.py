"""Splitting a skill, command or role into its frontmatter and its body."""

from __future__ import annotations

import re
from contextlib import suppress

from msgspec import Struct

from evener_tui.extensions.frontmatter_fields import BLOCK_LIMIT, COMMENT, FrontmatterField
from evener_tui.extensions.frontmatter_fields import FrontmatterError as FrontmatterError
from evener_tui.lazy_regex import lazy_regex

_OPENING = lazy_regex(r"[ \t\n]*?^---[ \t]*\n", re.M)
_DELIMITER = lazy_regex(r"^---[ \t]*(?:\n|\Z)", re.M)
_ENTRY = lazy_regex(r"[ \t\n]*?^(?=[A-Za-z_][\w-]*:\s)", re.M)
_NAME_LINE = lazy_regex(r"^name:[ \t]*(.+)$", re.M)
_PLAIN_LINE = lazy_regex(r"(?P<key>[a-z][a-z-]{,63}): (?P<text>[A-Za-z][\w ,.;'\"`()/?-]*(?<! ))", re.ASCII)
_NOT_TEXT = ("true", "false", "null")


class Markdown(Struct, frozen=True):
    body: str
    body_line: int = 1
    fields: dict[str, FrontmatterField] = {}
    missing_delimiter: bool = False
    unquoted_description: bool = False

    def text(self, key: str) -> str:
        """A string field, trimmed; empty if it is absent or not a string."""
        return (self.fields[key].text or "").strip() if key in self.fields else ""

    @property
    def argument_hint(self) -> str:
        hint = self.fields.get("argument-hint")
        return "" if hint is None else hint.raw if hint.text is None else hint.text.strip()


def parse_optional(text: str) -> Markdown:
    """A file that need not have frontmatter."""
    opening = _OPENING.match(text)
    return _parse(text, opening.end()) if opening else Markdown(text)


def parse_required(text: str) -> Markdown:
    """A SKILL.md. One that lacks only its opening `---` is recovered."""
    if opening := _OPENING.match(text):
        return _parse(text, opening.end())
    if entry := _ENTRY.match(text):
        with suppress(FrontmatterError):
            markdown = _parse(text, entry.end(), missing_delimiter=True)
            if markdown.text("name") and markdown.text("description"):
                return markdown
    raise FrontmatterError(
        "The file does not start with frontmatter.",
        "Start it with a `---` line, then `name:` and `description:`, then another `---` line.",
    )


def name_despite_errors(data: bytes) -> str:
    """The value on a plain top-level `name:` line, for a file that cannot be parsed."""
    text = data[:BLOCK_LIMIT].decode("utf-8-sig", "replace").replace("\r", "\n")
    opening = _OPENING.match(text)
    closing = _DELIMITER.search(text, opening.end() if opening else 0)
    found = _NAME_LINE.search(text, 0, closing.start() if closing and opening else BLOCK_LIMIT)
    return COMMENT.split(found[1])[0].strip().strip("\"'") if found else ""


def _parse(text: str, start: int, *, missing_delimiter: bool = False) -> Markdown:
    first_line = text.count("\n", 0, start) + 1
    closing = _DELIMITER.search(text, start)
    if closing is None:
        raise FrontmatterError("The frontmatter never ends.", "Close it with a line that is only `---`.")
    block = text[start : closing.start()]
    fields, unquoted = plain_fields(block, first_line), False
    if fields is None:
        from evener_tui.extensions.frontmatter_yaml import read_block

        fields, unquoted = read_block(block, first_line)
    body_line = first_line + block.count("\n") + 1
    return Markdown(text[closing.end() :], body_line, fields, missing_delimiter, unquoted)


def plain_fields(block: str, first_line: int) -> dict[str, FrontmatterField] | None:
    """None unless each line is `key: some words` and can mean nothing else. Most are, and PyYAML is slow to import."""
    if len(block) > BLOCK_LIMIT:
        return None
    fields = {}
    for line, written in enumerate(block.removesuffix("\n").split("\n"), first_line):
        found = _PLAIN_LINE.fullmatch(written)
        if not found or found["key"] in fields or found["text"].lower() in _NOT_TEXT:
            return None
        text = found["text"]
        fields[found["key"]] = FrontmatterField(line, text, text, (text,), None, is_plain=True, is_empty=False)
    return fields
