"""Text, diffs and tool calls in ACP's forms. Editors draw text as Markdown, and outside text must stay text."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec

from evener_tui.acp.rpc import Json
from evener_tui.text import printable, printable_with_tabs, without_colour
from evener_tui.view.diffs import FILE_NAMES, NEXT_FILE
from evener_tui.view.exact import revealed
from evener_tui.view.styled import plain
from evener_tui.view.transcript import phrases
from evener_tui.view.transcript.entries import CallEntry
from evener_tui.view.transcript.export import fenced

_KINDS = {
    "read_file": "read",
    **dict.fromkeys(("write_file", "edit_file", "apply_patch"), "edit"),
    **dict.fromkeys(("shell", "job"), "execute"),
    **dict.fromkeys(("grep", "glob", "find_tools"), "search"),
    **dict.fromkeys(("todo", "compact_context", "delegate"), "think"),
    "web_fetch": "fetch",
    "present_plan": "switch_mode",
}
_CODE_OR_MARKUP = re.compile(r"(?<!`)(`[^`]+`)(?!`)|[\\`*<\[&]|~(?!\d)|(?<![^\W_])_|_(?![^\W_])|^[#>]")


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is, line for line. Only what it has in backticks is drawn as code."""
    lines = (line.strip() for line in printable(text).split("\n"))
    return "  \n".join(_CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", line) for line in lines)


def exactly(line: str) -> str:
    """With a mark for each character that could not be seen."""
    return plain(revealed([(line, "")]))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def markdown_content(markdown: str) -> list[Json]:
    return [{"type": "content", "content": text_block(markdown)}] if markdown else []


def diff_content(diff: str, cwd: str, *, exact: bool = False) -> list[Json]:
    """A unified diff as the changed stretches of each file, before and after."""
    content = []
    for part in NEXT_FILE.split(diff):
        names = FILE_NAMES.match(part)
        lines = part[names.end() if names else 0 :].removesuffix("\n").split("\n")
        if exact:
            lines = [line[:1] + exactly(line[1:]) for line in lines]
        if names is None or not all(line.startswith((" ", "+", "-", "@@", "\\")) for line in lines):
            content += markdown_content(fenced("\n".join(map(exactly, part.split("\n"))), "diff"))
            continue
        old = None if part.startswith("--- /dev/null\n") else _side(lines, "-")
        path = os.path.normpath(os.path.join(cwd, names[1]))
        content.append({"type": "diff", "path": path, "oldText": old, "newText": _side(lines, "+")})
    return content


def _side(lines: list[str], sign: str) -> str:
    text = []
    for before, line in pairwise(lines):  # the first is a hunk's header
        if line.startswith("@@"):
            text.append("⋮\n")
        elif line.startswith((" ", sign)):
            text.append(f"{line[1:]}\n")
        elif line.startswith("\\") and before.startswith((" ", sign)):  # no newline at the end of the file
            text[-1] = text[-1].removesuffix("\n")
    return "".join(text)


def tool_call(entry: CallEntry, cwd: str, *, is_local: bool) -> Json:
    """All that is known of it so far. Only files on the editor's machine are given as locations."""
    arguments: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        arguments = msgspec.json.decode(entry.call.arguments, type=dict[str, Any])
    title, status, content = phrases.intent(entry).strip(), "in_progress" if entry.output else "pending", []
    if finished := entry.finished:
        title += plain(phrases.brief(entry, opened=True) + phrases.verdict(entry))
        status = "failed" if finished.result.has_failure else "completed"
    if finished and finished.result.diff:
        content = diff_content(finished.result.diff, cwd)
    elif not (finished and finished.carrier):  # a skill has its receipt
        content = markdown_content(fenced(printable_with_tabs(without_colour(phrases.source(entry)))))
    locations = [{"path": each["path"]} for each in content if each["type"] == "diff"]
    if not locations and entry.call.name in _KINDS and isinstance(path := arguments.get("file_path"), str):
        locations = [{"path": os.path.normpath(os.path.join(cwd, os.path.expanduser(path)))}]
        if type(line := arguments.get("offset")) is int and 0 < line < 1 << 31:
            locations[0]["line"] = line
    return {
        "toolCallId": f"call-{entry.index}",  # the model's own ids may repeat in a session
        "title": printable(title),
        "kind": _KINDS.get(entry.call.name, "other"),
        "status": status,
        "content": content,
        "locations": locations if is_local else [],
        "rawInput": arguments,
    }
