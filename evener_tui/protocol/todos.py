"""The model's list of what it has to do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from evener_tui.protocol.messages import Value

TodoStatus = Literal["pending", "in_progress", "completed"]


class Todo(Value, frozen=True):
    text: str
    status: TodoStatus


def checklist(todos: Iterable[Todo]) -> str:
    return "\n".join(f"- [{each.status}] {each.text}" for each in todos)
