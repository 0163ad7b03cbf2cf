"""What comes of reading frontmatter: its fields, or an error."""

from __future__ import annotations

from msgspec import Struct

from evener_tui.lazy_regex import lazy_regex

BLOCK_LIMIT = 64 << 10
COMMENT = lazy_regex(r"[ \t]#")


class FrontmatterError(Exception):
    def __init__(self, message: str, fix: str, line: int = 1) -> None:
        super().__init__(message)
        self.message, self.fix, self.line = message, fix, line


class FrontmatterField(Struct, frozen=True):
    line: int
    raw: str  # what follows the colon on that line
    text: str | None
    texts: tuple[str, ...] | None  # one string, or a list of strings
    boolean: bool | None
    is_plain: bool  # it is a scalar with neither quotes nor a block marker
    is_empty: bool  # nothing follows its key
