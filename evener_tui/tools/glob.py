"""The glob tool."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.protocol.results import Result
from evener_tui.text import counted
from evener_tui.tools.files.access import reading
from evener_tui.tools.files.disk import missing
from evener_tui.tools.files.listing import list_files
from evener_tui.tools.files.places import Place, locate
from evener_tui.tools.files.wildcards import selector, split_folder
from evener_tui.tools.page import OutputPage
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError


class Glob(Arguments):
    pattern: Annotated[str, Meta(description="Such as *.py (at any depth) or src/**/*.{ts,tsx}.")]
    path: Annotated[str, Meta(description="The folder to search.")] = "."


def _prepare(arguments: Glob, call: Call) -> Plan:
    start, pattern = split_folder(arguments.pattern)
    wanted = selector(pattern)
    written = start if start.startswith("~/") else os.path.join(arguments.path, start)
    folder = locate(call.workspace, written)
    return Plan((reading(call.workspace, folder),), partial(_list, call, folder, wanted))


async def _list(call: Call, folder: Place, wanted: Callable[[str], bool]) -> Result:
    if not os.path.exists(folder.path):
        raise missing(folder)
    if not folder.path.is_dir():
        raise ToolError(f"{folder.name} is not a folder. To see a file, use read_file.")

    listing = await list_files(call.workspace, folder, wanted)
    page, notes = OutputPage(call.output_limit), listing.notes
    if not listing.files:
        notes.insert(0, "No files match. Ignored folders are searched only when named in path.")
    elif not all(page.add(listing.name(file)) for file in listing.files):
        left = counted(len(listing.files) - len(page.lines), "more file")
        notes.insert(0, f"{left} left out. Narrow pattern or path to see them.")
    return Result(page.text(*notes), brief=counted(len(listing.files), "file"))


GLOB = Tool(
    "glob", "List the files whose paths match a pattern, sorted. Honours .gitignore.", Glob, _prepare, side_by_side=True
)
