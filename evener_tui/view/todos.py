"""The model's list of steps, in the few rows that it gets above the composer."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.protocol.todos import Todo
from evener_tui.text import one_line
from evener_tui.view.styled import Line

_LOOKS = {"completed": ("[x]", "muted"), "in_progress": ("[>]", "bold"), "pending": ("[ ]", "")}


def todo_lines(todos: Sequence[Todo], rows: int) -> list[Line]:
    """Nothing once all is done. A list longer than `rows` is shown from its first unfinished step."""
    first = next((at for at, each in enumerate(todos) if each.status != "completed"), None)
    if first is None or rows < 2:
        return []
    if len(todos) <= rows:
        return list(map(_line, todos))
    start = min(first, len(todos) - rows + 1)
    shown, done = todos[start : start + rows - 1], sum(each.status == "completed" for each in todos)
    below = len(todos) - start - len(shown)
    return [
        *map(_line, shown),
        ((f"     {done} of {len(todos)} done" + (f" · {below} more below" if below else ""), "muted"),),
    ]


def _line(todo: Todo) -> Line:
    mark, role = _LOOKS[todo.status]
    return (f" {mark} ", "accent" if todo.status == "in_progress" else "muted"), (one_line(todo.text, 500), role)
