"""Talking to another release. A laptop and a server are rarely upgraded together.

A client's cursor counts events, so one that it cannot read is replaced, never removed. Clients of protocol 2 and
later do that for themselves, with `decode`. For those of protocol 1 the server does it, with `for_protocol_1`.
"""

from __future__ import annotations

from typing import Any, TypeVar, get_args

import msgspec

from evener_tui.config.options import Options
from evener_tui.protocol import events as ev
from evener_tui.protocol.items import FileItem, Item, TextItem
from evener_tui.protocol.reports import ApprovalQuestion, CompactionQuestion, Question, Status
from evener_tui.protocol.results import Approval

T = TypeVar("T")

SKIPPED = ev.MutationApplied("")  # every release reads it, and none shows it

# What protocol 1 has. These lists never grow.
_EVENTS_1 = (
    *(ev.SessionStarted, ev.OptionsChosen, ev.RoleFrozen, ev.MutationApplied, ev.TurnStarted, ev.TurnFinished),
    *(ev.InputAccepted, ev.InputsSteered, ev.InputCancelled, ev.InputAdmitted, ev.InputFailed),
    *(ev.ExpansionStarted, ev.ExpansionFinished, ev.ContextAdded, ev.SkillOutcome, ev.SkillActivated, ev.SkillPinned),
    *(ev.ModelReplied, ev.ApprovalRequested, ev.ApprovalAnswered, ev.AccessGranted, ev.DelegateStarted),
    *(ev.ToolFinished, ev.NotePinned, ev.CompactionRequested, ev.CompactionCancelled, ev.CompactionPublished),
    *(ev.HandoffDelivered, ev.Notice),
)
_QUESTIONS_1 = (ApprovalQuestion, CompactionQuestion)
_OPTIONS_1 = (
    *("model", "base_url", "context_window", "skills_dirs", "plugin_dirs", "disabled_plugins", "trust"),
    *("permissions", "sandbox", "sandbox_net", "other_base_urls"),
)


def upgrade_question(question_id: str) -> ApprovalQuestion:
    """Stands for a kind of question that the client does not know. The session takes no answer to it."""
    body = (
        "The session runs a newer evener-tui, and asks something that this one cannot show.\n"
        "Upgrade here and attach again to answer it, or interrupt the turn."
    )
    return ApprovalQuestion(question_id, Approval("Upgrade evener-tui to answer this", "path", body, "", "nothing"))


def for_protocol_1(value: Any) -> Any:
    """`value` with nothing in it that a client of protocol 1 would fail to decode. It ignores new fields."""
    if isinstance(value, tuple):
        return tuple(map(for_protocol_1, value))
    if not isinstance(value, msgspec.Struct):
        return value
    if isinstance(value, ev.Rewound):  # it will go on showing what was taken back, so it is at least told
        return ev.Notice("rewound", value.message)
    if isinstance(value, get_args(ev.Event)) and not isinstance(value, _EVENTS_1):
        return SKIPPED
    if isinstance(value, get_args(Question)) and not isinstance(value, _QUESTIONS_1):
        return upgrade_question(value.id)
    if isinstance(value, FileItem):
        return TextItem(f"[attached: {value.name}]")
    if isinstance(value, Options | Status) and value.permissions == "plan":
        value = msgspec.structs.replace(value, permissions="ask")
    if isinstance(value, Options):
        return Options(**{name: getattr(value, name) for name in _OPTIONS_1})
    fields = {name: for_protocol_1(inner) for name, inner in msgspec.structs.asdict(value).items()}
    return msgspec.structs.replace(value, **fields)


def decode(data: msgspec.Raw, kind: type[T]) -> T:
    """A server's message, which may be from a later release. Raises `ValueError` if it cannot be understood."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError:
        return msgspec.convert(_within_reach(msgspec.json.decode(data)), kind)


def _within_reach(value: Any, key: str = "") -> Any:
    """Decoded JSON, with whatever this release does not know replaced or left out. `key` is where it stands."""
    if isinstance(value, list):
        inner = [_within_reach(each) for each in value]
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
    return {name: _within_reach(inner, name) for name, inner in value.items()}


def _is(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True
