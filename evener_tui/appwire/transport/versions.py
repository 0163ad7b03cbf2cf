"""Talking to another release. A laptop and a server are rarely upgraded together.

A client's cursor counts events, so one that it cannot read is replaced, never removed.
"""

from __future__ import annotations

from typing import Any, TypeVar

import msgspec

from evener_tui.config.options import Options
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import Item, TextItem
from evener_tui.protocol.reports import ApprovalQuestion, Question
from evener_tui.protocol.results import Approval

T = TypeVar("T")

SKIPPED = ev.MutationApplied("")  # every release reads it, and none shows it


def upgrade_question(question_id: str) -> ApprovalQuestion:
    """Stands for a kind of question that the client does not know. The session takes no answer to it."""
    body = (
        "The session runs a newer evener-tui, and asks something that this one cannot show.\n"
        "Upgrade here and attach again to answer it, or interrupt the turn."
    )
    return ApprovalQuestion(question_id, Approval("Upgrade evener-tui to answer this", "path", body, "", "nothing"))


def decode(data: msgspec.Raw, kind: type[T]) -> T:
    """A server's message, which may be from a later release. Raises `ValueError` if it cannot be understood."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError:
        return msgspec.convert(_known_parts(msgspec.json.decode(data)), kind)


def _known_parts(value: Any, key: str = "") -> Any:
    """Decoded JSON, with whatever this release does not know replaced or left out. `key` is where it stands."""
    if isinstance(value, list):
        inner = [_known_parts(each) for each in value]
        match key:
            case "events":
                return [each if _is(each, ev.Event) else msgspec.to_builtins(SKIPPED) for each in inner]
            case "live":
                return [each for each in inner if _is(each, ev.Live)]
            case "items" | "input":
                unknown = TextItem("[something that only a newer evener-tui can show]")
                return [each if _is(each, Item) else msgspec.to_builtins(unknown) for each in inner]
        return inner
    if not isinstance(value, dict):
        return value
    if key == "question" and not _is(value, Question):
        return msgspec.to_builtins(upgrade_question(str(value.get("id"))))
    if key == "options":
        return {name: inner for name, inner in value.items() if _is({name: inner}, Options)}
    return {name: _known_parts(inner, name) for name, inner in value.items()}


def _is(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True
