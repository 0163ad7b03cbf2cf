"""Shaping a conversation so that any server takes it, whichever model it was held with.

The result starts and ends with a user's turn, alternates, and answers every call. A turn's shape never
depends on later turns, so that a growing conversation keeps its prefix and prompt caches hit.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from evener_tui.protocol.messages import (
    AssistantMessage,
    Image,
    Message,
    Replay,
    Request,
    ToolCall,
    ToolMessage,
    UserMessage,
)

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NO_RESULT = "This call has no result: it was interrupted, and its outcome is unknown."


@dataclass
class UserTurn:
    results: list[ToolMessage] = field(default_factory=list)  # in the order of the calls
    parts: list[str | Image] = field(default_factory=list)


Turn = UserTurn | AssistantMessage


def shape(
    request: Request, welcome: Callable[[Replay | Image], bool], *, images_in_results: bool, short_ids: bool
) -> list[Turn]:
    """`welcome` tells which reasoning state and which images this server can be sent."""
    messages: Iterable[Message] = (_without_refused_images(message, welcome) for message in request.messages)
    if not request.tools:
        messages = _without_calls(messages)
    turns: list[Turn] = []
    used_ids: set[str] = set()
    for answer, following in _rounds(messages):
        turn = _user_turn(answer.calls if answer else (), following)
        if answer:
            replay = answer.replay if answer.replay and welcome(answer.replay) else None
            calls = []
            for at, call in enumerate(answer.calls):
                # Some models read meaning into their own ids, and reasoning state can refer to them.
                fits = replay is not None or (not short_ids and bool(_PORTABLE_ID.fullmatch(call.id)))
                wire_id = _unused_id(call.id, fits, used_ids)
                calls.append(ToolCall(wire_id, _portable_name(call.name), _json_object(call.arguments)))
                turn.results[at] = replace(turn.results[at], call_id=wire_id)
            turns.append(AssistantMessage(answer.text, calls=tuple(calls), replay=replay))
        if not images_in_results:
            _move_images_out_of_results(turn)
        if not turn.results and not turn.parts:
            turn.parts.append("Continue.")
        turns.append(turn)
    return turns


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def _rounds(messages: Iterable[Message]) -> Iterator[tuple[AssistantMessage | None, list[Message]]]:
    """Each answer that says something, with what follows it. The first round has no answer."""
    answer, following = None, list[Message]()
    for message in messages:
        if not isinstance(message, AssistantMessage):
            following.append(message)
        elif message.text.strip() or message.calls:
            yield answer, following
            answer, following = message, []
    yield answer, following


def _user_turn(calls: tuple[ToolCall, ...], messages: list[Message]) -> UserTurn:
    results: dict[str, ToolMessage] = {}
    parts: list[str | Image] = []
    asked = {call.id for call in calls}
    for message in messages:
        if isinstance(message, ToolMessage) and message.call_id in asked and message.call_id not in results:
            results[message.call_id] = message if message.text.strip() else replace(message, text="(no output)")
        elif not isinstance(message, AssistantMessage):
            prose = _as_prose(message) if isinstance(message, ToolMessage) else message
            parts += [prose.text, *prose.images] if prose.text else prose.images
    return UserTurn([results.get(call.id) or ToolMessage(call.id, _NO_RESULT, True) for call in calls], parts)


def _as_prose(result: ToolMessage) -> UserMessage:
    """For a result without its call, which servers refuse."""
    label = "Error from" if result.is_error else "Result of"
    return UserMessage(f"[{label} tool call {result.call_id}]\n{result.text}", result.images)


def _without_calls(messages: Iterable[Message]) -> Iterator[Message]:
    """Some servers refuse calls when no tools are offered.

    They are retold in the user's turn, because a model imitates whatever it seems to have written.
    """
    for message in messages:
        if isinstance(message, AssistantMessage) and message.calls:
            yield AssistantMessage(message.text)
            for call in message.calls:
                yield UserMessage(f"[You made tool call {call.id}: {call.name} {call.arguments}]")
        else:
            yield message


def _without_refused_images(message: Message, welcome: Callable[[Image], bool]) -> Message:
    if isinstance(message, AssistantMessage) or all(map(welcome, message.images)):
        return message
    notes = (
        f"[The image {image.name or image.media_type} is left out: the server refused it. Tell the user.]"
        for image in message.images
        if not welcome(image)
    )
    return replace(message, text="\n".join([message.text, *notes]), images=tuple(filter(welcome, message.images)))


def _move_images_out_of_results(turn: UserTurn) -> None:
    moved: list[str | Image] = []
    for at, result in enumerate(turn.results):
        if result.images:
            moved += [f"[Images from tool call {result.call_id}]", *result.images]
            turn.results[at] = replace(result, images=())
    turn.parts[:0] = moved


def _unused_id(call_id: str, fits: bool, used: set[str]) -> str:
    while not fits or call_id in used:
        # Nine letters and digits are the one form that every server takes.
        call_id, fits = hashlib.sha256(f"{len(used)} {call_id}".encode()).hexdigest()[:9], True
    used.add(call_id)
    return call_id


def _portable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def _json_object(arguments: str) -> str:
    """Servers parse the arguments of past calls, and would refuse every request after a broken one."""
    try:
        msgspec.json.decode(arguments, type=dict)
    except (ValueError, RecursionError):
        return json.dumps({"invalid_arguments": arguments} if arguments.strip() else {}, ensure_ascii=False)
    return arguments
