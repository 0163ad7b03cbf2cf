"""Shaping a conversation so that any server takes it, whichever model it was held with.

The result starts and ends with a user's turn, alternates, and answers every call. A turn's shape never
depends on later turns, so that a growing conversation keeps its prefix and prompt caches hit.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.messages import (
    AssistantMessage,
    Image,
    Message,
    Replay,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from evener_tui.providers.adapters.concessions import Concession
from evener_tui.providers.adapters.schemas import plain_parameters

Json = dict[str, Any]

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

_PORTABLE_ID = lazy_regex(r"[A-Za-z0-9_-]{1,40}")
_NO_RESULT = "This call has no result: it was interrupted, and its outcome is unknown."


class UserTurn(msgspec.Struct):
    results: list[ToolMessage] = []  # in the order of the calls
    parts: list[str | Image] = []
    tool_names: list[str] = []  # one for each result


Turn = UserTurn | AssistantMessage


class Dialect(msgspec.Struct, frozen=True):
    """Whom a request is for, and what that server has refused so far."""

    preset: str
    model: str
    origin: str  # of the reasoning state that this model takes back
    concessions: frozenset[Concession] = frozenset()
    refused: tuple[Replay | Image, ...] = ()
    web_search: bool = False

    @property
    def needs_cache_marks(self) -> bool:
        """Claude caches only when asked, through any gateway. Most other models cache unasked."""
        is_claude = re.search(r"claude|anthropic|sonnet|opus|haiku", self.model, re.IGNORECASE)
        return bool(is_claude) and Concession.NO_CACHE_MARKS not in self.concessions

    def welcomes(self, part: Replay | Image) -> bool:
        if isinstance(part, Image):  # by identity: the newest screenshot may equal one that gave way
            return not any(part is refused for refused in self.refused)
        return part not in self.refused and part.origin == self.origin


class _Written(msgspec.Struct):
    """The start of a conversation, as it goes on the wire."""

    items: list[Json]
    call_ids: set[str]
    digest: str  # of the system prompt, the tools and `items`


class History:
    """Writes the conversations that are held in one dialect, under one system prompt and one set of tools.

    A round is an answer with the user's turn after it. Once another answer follows, it can no longer change and
    is kept, so a conversation that has only grown costs work for its new messages alone.
    """

    def __init__(
        self,
        dialect: Dialect,
        system: str,
        tools: tuple[ToolSpec, ...],
        write: Callable[[Turn, Dialect], Iterable[Json]],
    ) -> None:
        self.setting = dialect, system, tools
        offered = () if Concession.NO_TOOLS in dialect.concessions else tools
        self.tools = tuple(replace(tool, parameters=plain_parameters(tool.parameters)) for tool in offered)
        self._dialect = dialect
        self._write_turn = write
        self._first_digest = _digest("web search" if dialect.web_search else "", [system, self.tools])
        self._kept = _Written([], set(), self._first_digest)
        self._kept_from: tuple[Message, ...] = ()  # those rounds' messages, and the answer that ended the last

    def write(self, messages: tuple[Message, ...]) -> tuple[list[Json], str]:
        """The items for the request's body, which must not be changed, and a digest of the whole prompt."""
        kept, kept_from = self._kept, self._kept_from
        if messages[: len(kept_from)] != kept_from:
            kept, kept_from = _Written([], set(), self._first_digest), ()
        written = _Written(kept.items.copy(), kept.call_ids.copy(), kept.digest)
        start = max(0, len(kept_from) - 1)
        answer, following, end = None, list[Message](), 0
        for at, original in enumerate(messages[start:], start):
            for message in self._fitted(original):
                if not isinstance(message, AssistantMessage):
                    following.append(message)
                elif message.text.strip() or message.calls:
                    if at >= len(kept_from):
                        self._add_round(written, answer, following)
                    answer, following, end = message, [], at + 1
        self._kept = _Written(written.items.copy(), written.call_ids.copy(), written.digest)
        self._kept_from = messages[:end]
        self._add_round(written, answer, following)
        return written.items, written.digest

    def _fitted(self, message: Message) -> Iterable[Message]:
        message = _without_refused_images(message, self._dialect.welcomes)
        return [message] if self.tools else _without_calls(message)

    def _add_round(self, written: _Written, answer: AssistantMessage | None, following: list[Message]) -> None:
        """The first round has no answer."""
        dialect = self._dialect
        turn = _user_turn(answer.calls if answer else (), following)
        items: list[Json] = []
        if answer:
            replay = answer.replay if answer.replay and dialect.welcomes(answer.replay) else None
            if replay and replay.prefix not in ("", written.digest):  # its signature would be refused
                replay = replay if Concession.ALL_REASONING in dialect.concessions else None
            if replay and replay.awaits_results and turn.parts:
                replay = None
            short_ids = Concession.SHORT_CALL_IDS in dialect.concessions
            calls = []
            for at, call in enumerate(answer.calls):
                # Some models read meaning into their own ids, and reasoning state can refer to them.
                fits = replay is not None or (not short_ids and bool(_PORTABLE_ID.fullmatch(call.id)))
                wire_id = _unused_id(call.id, fits, written.call_ids)
                calls.append(ToolCall(wire_id, _portable_name(call.name), _json_object(call.arguments)))
                turn.results[at] = replace(turn.results[at], call_id=wire_id)
                turn.tool_names.append(calls[-1].name)
            items += self._write_turn(AssistantMessage(answer.text, calls=tuple(calls), replay=replay), dialect)
        # Chat Completions has no place for images in results, and llama-server refuses or drops them.
        if dialect.preset not in ("anthropic", "openai"):
            _move_images_out_of_results(turn)
        if not turn.results and not turn.parts:
            turn.parts.append("Continue.")
        items += self._write_turn(turn, dialect)
        written.items += items
        written.digest = _digest(written.digest, items)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, as in a file name that is not UTF-8
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def _digest(before: str, value: object) -> str:
    return hashlib.sha256(before.encode() + encode(value)).hexdigest()[:16]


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


def _without_calls(message: Message) -> Iterator[Message]:
    """Some servers refuse calls when no tools are offered.

    They are retold in the user's turn, because a model imitates whatever it seems to have written.
    """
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
