"""Hiding secrets in events. The model's context is folded from these, so this guards it as well as the journal."""

from __future__ import annotations

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.secrets import hide
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import TextItem
from evener_tui.protocol.results import Result

T = TypeVar("T")

# The fields, of any event, that can hold what a file, a program or a server said. Ids and paths are not among them.
_OUTSIDE_TEXT = frozenset(
    (
        *("text", "brief", "diff", "details", "allowed_by", "trace", "message", "subject"),
        *("command", "output", "outcome", "gap", "words", "context", "plan"),
        *("result", "reply", "todos", "items", "content"),
    )
)


def without_secrets(event: T) -> T:
    """What the user typed, the body of a skill or a command, and the model's own reply stay whole."""
    if isinstance(event, ev.ModelReplied | ev.ApprovalAnswered) or getattr(event, "carrier", None):
        return event
    hidden: T = _hidden(event)
    return hidden


def _hidden(value: Any) -> Any:
    if isinstance(value, str):
        return hide(value)
    if isinstance(value, tuple | list):
        return type(value)(map(_hidden, value))
    if isinstance(value, dict):
        return {key: _hidden(each) for key, each in value.items()}
    if isinstance(value, Struct) and not (
        isinstance(value, TextItem) or (isinstance(value, Result) and value.verbatim)
    ):
        fields = _OUTSIDE_TEXT.intersection(value.__struct_fields__)
        changed = {name: new for name in fields if (new := _hidden(getattr(value, name))) != getattr(value, name)}
        return replace(value, **changed) if changed else value
    return value
