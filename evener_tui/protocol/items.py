"""The items that an input is made of, as they travel on AppWire and rest in the journal."""

from __future__ import annotations

import re
from typing import Annotated, Literal

import msgspec

from evener_tui.protocol.images import MediaType
from evener_tui.text import one_line

TITLE_LIMIT = 100

Kind = Literal["skill", "command"]


class _Strict(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """A key that we would drop is refused: nobody may believe that they sent a body or a path."""


class Mention(_Strict, frozen=True):
    """Where a chip stands in a text. It is for editing and display, and selects nothing."""

    kind: Kind
    name: str
    offset: Annotated[int, msgspec.Meta(ge=0)]  # of the slash, in UTF-16 code units


class TextItem(_Strict, frozen=True, tag="text"):
    text: str
    mentions: tuple[Mention, ...] = ()


class ImageItem(_Strict, frozen=True, tag="image"):
    media_type: MediaType
    data: str  # base64
    name: str = ""


_Line = Annotated[int, msgspec.Meta(ge=1)]


STDIN_NAME = "stdin"  # the `path` of a `FileItem` that stands for no file


class FileItem(_Strict, frozen=True, tag="file"):
    """A text file of the session's host. It is read when the input is claimed."""

    path: Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]  # relative to the session's directory
    lines: tuple[_Line, _Line] | None = None  # the first and the last
    content: str | None = None  # of what cannot be read again, such as standard input; `path` is then only a name
    offsets: tuple[int, ...] = ()  # of its chips in the text, in UTF-16 code units; for editing and display
    server: str = ""  # the MCP server whose resource it is; `path` is then the resource's URI

    @property
    def name(self) -> str:
        if self.server:
            return f"{self.server}:{self.path}"
        return f"{self.path}:{self.lines[0]}-{self.lines[1]}" if self.lines else self.path


def split_lines(written: str) -> tuple[str, tuple[int, int] | None]:
    """`app.py:10-40` or `app.py:10` as a path and its lines."""
    found = re.fullmatch(r"(.+):([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?", written, re.S)
    return (found[1], (int(found[2]), int(found[3] or found[2]))) if found else (written, None)


class _Selection(_Strict, frozen=True):
    name: str

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("a selection's name must not be blank")
        msgspec.structs.force_setattr(self, "name", self.name.strip())


class SkillItem(_Selection, frozen=True, tag="skill"):
    pass


class CommandItem(_Selection, frozen=True, tag="command"):
    pass


Item = TextItem | ImageItem | FileItem | SkillItem | CommandItem
Items = tuple[Item, ...]


def text_of(items: Items) -> str:
    return "\n".join(item.text for item in items if isinstance(item, TextItem))


def selected(items: Items, kind: type[SkillItem] | type[CommandItem]) -> list[str]:
    """The selected names of one kind, each once, in order."""
    return list(dict.fromkeys(item.name for item in items if isinstance(item, kind)))


def title_of(items: Items) -> str:
    names = [f"/{item.name}" for item in items if isinstance(item, SkillItem | CommandItem)]
    chips = " ".join([*names, *(f"@{item.name}" for item in items if isinstance(item, FileItem))])
    return one_line((text_of(items).lstrip() or chips)[: 4 * TITLE_LIMIT], TITLE_LIMIT)
