"""A tool call as Claude Code would show it to a hook, and the way back for an input that a hook changed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evener_tui.config.secrets import hide
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Calls, Effect, OnPath, Writes
from evener_tui.rules.language.tool_names import CLAUDE_NAMES, CLAUDE_ROLES, OUR_NAMES

_THEIR_FIELDS = {
    "shell": {"timeout_ms": "timeout", "background": "run_in_background"},
    "grep": {"ignore_case": "-i", "context": "-C"},
    "use_skill": {"skill_name": "skill"},
    "skill": {"name": "skill"},
    "delegate": {"task": "prompt", "agent_type": "subagent_type", "background": "run_in_background"},
    "todo": {"items": "todos"},
}
_ALSO_MATCHED = {"delegate": ("Task",)}


class ToolForm(Struct, frozen=True):
    call: ToolCall
    name: str
    input: dict[str, Any]
    part: Writes | None = None  # of a patch, which hooks see as one call for each file

    @property
    def names(self) -> tuple[str, ...]:
        """What a matcher is held against."""
        if self.part and self.part.deletes:  # Claude Code has no tool for that, so a guard on either must see it
            return "Edit", "Write", "edit_file", "write_file", self.call.name
        if self.part:
            return self.name, OUR_NAMES[self.name], self.call.name
        return self.name, self.call.name, *_ALSO_MATCHED.get(self.call.name, ())

    def response(self, result: Result) -> Any:
        if self.name == "Bash":
            return {"stdout": result.text, "stderr": "", "interrupted": False}
        if self.name == "Read":
            return {"type": "text", "file": {"filePath": self.input.get("file_path"), "content": result.text}}
        if self.name in ("Write", "Edit"):
            return {"filePath": self.input.get("file_path"), "success": True}
        return {"content": [{"type": "text", "text": result.text}]}

    def merged(self, new_input: str) -> dict[str, Any]:
        """A field stays as it was if the hook leaves it out, or hands back what it saw with the secrets hidden."""
        seen = {key: hide(value) for key, value in self.input.items() if isinstance(value, str)}
        given = msgspec.json.decode(new_input, type=dict[str, Any])
        return self.input | {key: value for key, value in given.items() if key not in seen or value != seen[key]}

    def our_arguments(self, new_input: str) -> str:
        merged = self.merged(new_input)
        ours = {theirs: name for name, theirs in _THEIR_FIELDS.get(self.call.name, {}).items()}
        arguments = {ours.get(key, key): value for key, value in merged.items()}
        if self.name.startswith("mcp__"):
            arguments = merged if self.name == self.call.name else {"name": self.name, "arguments": merged}
        return msgspec.json.encode(arguments).decode()


def text_of_response(response: Any) -> str:
    """The way back from `ToolForm.response`. Any other shape goes as JSON, since the original must not."""
    match response:
        case str():
            return response
        case {"stdout": str(out)}:
            return "\n".join(filter(None, [out, str(response.get("stderr") or "")]))
        case {"file": {"content": str(text)}} | {"type": "text", "text": str(text)}:
            return text
        case {"content": list(blocks)} | list(blocks):
            return "\n".join(map(text_of_response, blocks))
    return msgspec.json.encode(response).decode()


def forms_of(call: ToolCall, effects: Sequence[Effect], cwd: Path) -> list[ToolForm]:
    if call.name == "apply_patch" and (writes := [each for each in effects if isinstance(each, Writes)]):
        return [_part_of_patch(call, each) for each in writes]
    form = _form_of(call, effects, cwd)
    return [form] if form else []


def _part_of_patch(call: ToolCall, write: Writes) -> ToolForm:
    """An edit's two strings are the two sides of all its hunks."""
    path, rows = (write.aliases or write.names)[0], write.diff.split("\n")[2:]
    old, new = ("".join(f"{row[1:]}\n" for row in rows if row.startswith((" ", sign))) for sign in "-+")
    if write.creates:
        return ToolForm(call, "Write", {"file_path": _absolute(path, Path("/"), [write]), "content": new}, write)
    edit = {"file_path": _absolute(path, Path("/"), [write]), "old_string": old, "new_string": new}
    return ToolForm(call, "Edit", edit, write)


def _form_of(call: ToolCall, effects: Sequence[Effect], cwd: Path) -> ToolForm | None:
    """Nothing for arguments that no tool would take."""
    served = next((each for each in effects if isinstance(each, Calls)), None)
    try:
        given = msgspec.json.decode((served or call).arguments.strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
    if served:
        return ToolForm(call, served.tool, given)
    shown = _renamed(given, _THEIR_FIELDS.get(call.name, {}))
    for key in shown.keys() & {"file_path", "path"}:
        shown[key] = _absolute(str(shown[key]), cwd, () if call.name == "glob" else effects)
    if call.name == "delegate":
        shown.setdefault("subagent_type", CLAUDE_ROLES["general"])
    with suppress(TypeError, AttributeError):  # the tool will refuse such a shape
        if call.name == "todo":
            shown["todos"] = [_renamed(each, {"text": "content"}) for each in shown.get("todos", ())]
        elif call.name == "ask_user":
            shown["questions"] = list(map(_question, shown.get("questions", ())))
    return ToolForm(call, "Skill" if call.name == "skill" else CLAUDE_NAMES.get(call.name, call.name), shown)


def _renamed(fields: Mapping[str, Any], theirs: Mapping[str, str]) -> dict[str, Any]:
    return {theirs.get(key, key): value for key, value in fields.items() if value is not None}


def _absolute(written: str, cwd: Path, effects: Sequence[Effect]) -> str:
    """As it was written, unless the hook would find another file there: after `link/..`, or in the sandbox's /tmp."""
    path = os.path.normpath(cwd / os.path.expanduser(written))
    meant = next((str(each.path) for each in effects if isinstance(each, OnPath)), None)
    return meant if meant and os.path.realpath(path) != meant else path


def _question(asked: Mapping[str, Any]) -> dict[str, Any]:
    options = [{"label": each} if isinstance(each, str) else each for each in asked.get("options") or ()]
    return _renamed(asked, {"multiple": "multiSelect"}) | {"options": options}
