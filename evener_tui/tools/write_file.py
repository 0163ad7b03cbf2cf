"""The write_file tool."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.text import counted
from evener_tui.tools.files.changes import plan_change
from evener_tui.tools.files.disk import line_count
from evener_tui.tools.files.drafts import in_place_of
from evener_tui.tools.files.places import Place
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError


class WriteFile(Arguments):
    file_path: Annotated[str, Meta(description="Absolute, or relative to the working directory.")]
    content: Annotated[str, Meta(description="The whole file.")]


def _prepare(arguments: WriteFile, call: Call) -> Plan:
    if arguments.file_path.endswith("/"):
        raise ToolError("file_path names a folder. Give a file; its folders are created with it.")
    return plan_change(call, arguments.file_path, partial(_rewrite, arguments.content), is_whole=True)


def _rewrite(content: str, place: Place, old: str | None) -> tuple[str, str]:
    lines = counted(line_count(content.encode(errors="replace")), "line")
    if old is None:
        return content, f"Created {place.name} with {lines}."
    return in_place_of(place, old, content), f"Replaced the content of {place.name} with {lines}."


WRITE_FILE = Tool(
    "write_file",
    "Create a file, with any folders that it needs, or replace all of a file's content. "
    "Read a file before you replace it. To change a part of one, edit it.",
    WriteFile,
    _prepare,
)
