"""The write_file tool."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.protocol.results import Seen
from evener_tui.text import counted, listed
from evener_tui.tools.files.changes import is_utf8, plan_change, with_line_ends_of
from evener_tui.tools.files.disk import line_count
from evener_tui.tools.files.places import Place
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_BOM = "\ufeff"


class WriteFile(Arguments):
    file_path: Annotated[str, Meta(description="Absolute, or relative to the working directory.")]
    content: Annotated[str, Meta(description="The whole file.")]


def _prepare(arguments: WriteFile, call: Call) -> Plan:
    if arguments.file_path.endswith("/"):
        raise ToolError("file_path names a folder. Give a file; its folders are created with it.")
    return plan_change(call, arguments.file_path, partial(_rewrite, call, arguments.content), is_whole=True)


def _rewrite(call: Call, content: str, place: Place, old: str | None) -> tuple[str, str]:
    lines = counted(line_count(content.encode(errors="replace")), "line")
    if old is None:
        return content, f"Created {place.name} with {lines}."
    if not content.isascii() and not is_utf8(old):
        raise ToolError(
            f"{place.name} is not UTF-8, and writing this content would change its encoding. "
            "Use edit_file, or convert the file first with iconv."
        )
    if "\r\n" not in content:
        content = with_line_ends_of(old, content)
    if old.startswith(_BOM):
        content = _BOM + content.removeprefix(_BOM)
    if old not in ("", content):
        _require_read(place, call.seen_files.get(place.path.as_uri()))
    return content, f"Replaced the content of {place.name} with {lines}."


def _require_read(place: Place, seen: Seen | None) -> None:
    if seen is None:
        raise ToolError(f"{place.name} exists, and you have not read it. Read it first, or choose another name.")
    if seen.unread:
        lines = listed([f"{first}-{last}" if first < last else str(first) for first, last in seen.unread])
        raise ToolError(
            f"You have not read all of {place.name}, so this could destroy lines {lines}. "
            "Read those first, or use edit_file."
        )


WRITE_FILE = Tool(
    "write_file",
    "Create a file, with any folders that it needs, or replace all of a file's content. "
    "Read a file before you replace it. To change a part of one, use edit_file.",
    WriteFile,
    _prepare,
)
