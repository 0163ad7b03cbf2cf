"""`todo`: the model's list of steps, which the user sees and which compaction keeps."""

from __future__ import annotations

from typing import Annotated, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from evener_tui.protocol.events import TodosSet
from evener_tui.protocol.results import Result
from evener_tui.protocol.todos import Todo, TodoStatus
from evener_tui.session.turn.session_tool import Consequences, SessionCall, SessionResult, session_tool
from evener_tui.tools.tool import Arguments, ToolError

_STATUSES: dict[str, TodoStatus] = {
    **{each: each for each in get_args(TodoStatus)},
    "todo": "pending",
    "doing": "in_progress",
    "done": "completed",
}
_Words = Annotated[str, Meta(max_length=500)]


class _Item(Struct):
    text: _Words = ""
    content: _Words = ""  # Claude Code's name for it, which skills spell out
    status: str = "pending"


class SetTodos(Arguments):
    items: Annotated[list[_Item], Meta(max_length=50)] | None = None
    todos: Annotated[list[_Item], Meta(max_length=50)] | None = None  # Claude Code's name for it


async def _set_todos(arguments: SetTodos, call: SessionCall) -> Result:
    items = arguments.todos if arguments.items is None else arguments.items
    if items is None:
        raise ToolError("Give the whole list as `items`. An empty one clears it.")
    todos = []
    for item in items:
        text, status = item.text or item.content, _STATUSES.get(item.status.lower().replace("-", "_"))
        if not (text.strip() and status):
            raise ToolError(f"Each item needs a `text`, and a `status` of {', '.join(get_args(TodoStatus))}.")
        todos.append(Todo(text, status))
    done = f"{sum(each.status == 'completed' for each in todos)} of {len(todos)} done" if todos else "cleared"
    return SessionResult(f"Saved: {done}.", brief=done, consequences=Consequences((TodosSet(tuple(todos)),)))


_ITEM = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "status": {"type": "string", "enum": list(get_args(TodoStatus))}},
    "required": ["text", "status"],
}
TODO_TOOL = replace(
    session_tool(
        "todo",
        "Keep the steps of a long task in the user's sight. Give the whole list each time.",
        SetTodos,
        _set_todos,
    ),
    schema={"type": "object", "properties": {"items": {"type": "array", "items": _ITEM}}, "required": ["items"]},
)
