"""The one argument that says what a tool call is about."""

from __future__ import annotations

from typing import Any

import msgspec

from evener_tui.protocol.messages import ToolCall

_TELLING = ("file_path", "command", "pattern", "url", "skill_name", "name", "task", "note_to_self", "plan", "id")


def call_subject(call: ToolCall) -> str:
    try:
        arguments = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        return call.arguments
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
    return f"{subject} in {arguments['path']}" if arguments.get("path") else subject
