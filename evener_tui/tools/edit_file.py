"""The edit_file tool."""

from __future__ import annotations

import re
from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.config.secrets import hide
from evener_tui.system.secrets import MARK
from evener_tui.text import counted
from evener_tui.tools.files.changes import plan_change
from evener_tui.tools.files.disk import EDIT_LIMIT, missing
from evener_tui.tools.files.drafts import require_encodable, with_line_ends_of
from evener_tui.tools.files.mismatch import explain_ambiguity, explain_miss
from evener_tui.tools.files.places import Place
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

# The model is shown no carriage returns, so its newline stands for either line end.
_LINE_END = r"(?:\r\n|(?<!\r)\n)"


class EditFile(Arguments):
    file_path: Annotated[str, Meta(description="Absolute, or relative to the working directory.")]
    old_string: Annotated[str, Meta(description="The exact text, without read_file's line numbers.")]
    new_string: Annotated[str, Meta(description="The text to put in its place.")]
    replace_all: Annotated[bool, Meta(description="Replace every occurrence.")] = False


def _prepare(arguments: EditFile, call: Call) -> Plan:
    if not arguments.old_string:
        raise ToolError("old_string is empty. Give the text to replace, or create the file with write_file.")
    if arguments.old_string.replace("\r\n", "\n") == arguments.new_string.replace("\r\n", "\n"):
        raise ToolError("old_string and new_string are the same, line ends aside, so nothing would change.")
    return plan_change(call, arguments.file_path, partial(_rewrite, arguments, call.output_limit))


def _pattern_for(old: str, text: str) -> re.Pattern[str]:
    """It neither starts nor ends inside a mark: a mark that is damaged would be written in place of its value."""
    marks = {found[0] for found in MARK.finditer(text)}
    splits = [(mark[:at], mark[at:]) for mark in marks for at in range(1, len(mark))]
    start = "".join(_not_between(before, after) for before, after in splits if after[0] == old[0])
    end = "".join(_not_between(before, after) for before, after in splits if before[-1] == old[-1])
    return re.compile(start + _LINE_END.join(map(re.escape, old.split("\n"))) + end)


def _not_between(before: str, after: str) -> str:
    return f"(?!(?<={re.escape(before)}){re.escape(after)})"


def _rewrite(arguments: EditFile, limit: int, place: Place, text: str | None) -> tuple[str, str]:
    if text is None:
        raise missing(place)
    old, new = hide(arguments.old_string).replace("\r\n", "\n"), arguments.new_string
    pattern = _pattern_for(old, text)
    first = pattern.search(text)
    if first is None:
        raise ToolError(explain_miss(place.name, text, old, new, limit))
    if not arguments.replace_all and pattern.search(text, first.start() + 1):
        raise ToolError(explain_ambiguity(place.name, text, pattern))
    require_encodable(place, text, new)
    count = sum(1 for _ in pattern.finditer(text))
    if count * len(new) > EDIT_LIMIT:
        raise ToolError(f"{count:,} replacements would take {place.name} over {EDIT_LIMIT >> 20} MiB.")

    usual = with_line_ends_of(text, new)
    edited = pattern.sub(lambda found: with_line_ends_of(found[0], new) if "\n" in old else usual, text)
    line = text.count("\n", 0, first.start()) + 1
    return edited, f"Edited {place.name}: {counted(count, 'replacement')}, starting at line {line}."


EDIT_FILE = Tool(
    "edit_file",
    "Replace exact text in a file. old_string must occur once, unless replace_all is set: "
    "include neighbouring lines to make it unique. Line ends and encoding are kept.",
    EditFile,
    _prepare,
)
