"""The one argument that says what a tool call is about."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import msgspec

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.messages import ToolCall

CALL_TOOL = "call_tool"
_PATCHED_FILE = lazy_regex(r"^\*\*\* (?:\w+ File|Move to): *(.*\S)", re.MULTILINE)
_TELLING = ("file_path", "command", "pattern", "url", "skill_name", "name", "task", "note_to_self", "plan", "id")


def as_called(call: ToolCall) -> ToolCall:
    """A `call_tool` as the call that it stands for."""
    if call.name == CALL_TOOL:
        with suppress(ValueError, RecursionError):
            inner = msgspec.json.decode(call.arguments, type=dict[str, Any])
            if isinstance(name := inner.get("name"), str) and name.startswith("mcp__"):
                given = inner.get("arguments") or {}
                return ToolCall(call.id, name, given if isinstance(given, str) else msgspec.json.encode(given).decode())
    return call


def call_subject(call: ToolCall) -> str:
    call = as_called(call)
    try:
        arguments = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        return call.arguments
    if call.name.startswith("mcp__"):  # nothing says which of a server's arguments tell most
        return ", ".join(f"{key}: {msgspec.json.encode(value).decode()}" for key, value in arguments.items())
    if call.name == "apply_patch":
        return ", ".join(dict.fromkeys(_PATCHED_FILE.findall(str(arguments.get("input")))))
    if call.name == "find_tools":
        return str(arguments.get("query", ""))
    if call.name == "ask_user" and isinstance(questions := arguments.get("questions"), list):
        return " ".join(str(each.get("question", "")) for each in questions if isinstance(each, dict))
    if call.name == "todo" and isinstance(items := arguments.get("items", arguments.get("todos")), list):
        listed = (each for each in items if isinstance(each, dict))
        return "\n".join(f"[{each.get('status', '')}] {each.get('text') or each.get('content')}" for each in listed)
    subject = next((str(arguments[key]) for key in _TELLING if key in arguments), "")
    if call.name == "job":
        return f"{arguments.get('action') or 'read'} {subject}"
    if arguments.get("agent_type"):
        return f"{arguments['agent_type']}: {subject}"
    place = arguments.get("path") or arguments.get("workdir")
    return f"{subject} in {place}" if place else subject
