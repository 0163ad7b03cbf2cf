"""What a protocol has to provide: a request's body, and a reader for the stream that answers it."""

from __future__ import annotations

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Any

from evener_tui.protocol.messages import (
    AssistantMessage,
    ReasoningDelta,
    Replay,
    Reply,
    Stop,
    TextDelta,
    ToolCall,
    ToolSpec,
    Usage,
)
from evener_tui.providers.adapters.concessions import Concession
from evener_tui.providers.adapters.history import Turn

Json = dict[str, Any]
Delta = TextDelta | ReasoningDelta


@dataclass(frozen=True)
class Prompt:
    preset: str
    model: str
    system: str
    turns: list[Turn]
    tools: tuple[ToolSpec, ...]
    max_output_tokens: int
    concessions: Set[Concession]


class StreamError(Exception):
    """The server sent an error object in place of an event."""

    def __init__(self, event: Json) -> None:
        self.event = event


class Reader(ABC):
    """Folds the events of one attempt into a reply. It does no I/O."""

    def __init__(self, sent: Json) -> None:
        self.sent = sent
        self.begun = False  # the server can no longer turn the prompt down
        self.stop: Stop | None = None  # set once the answer is whole
        self.closed = False  # nothing more will come
        self.usage: Usage | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []

    @abstractmethod
    def read(self, event: Json) -> Iterator[Delta]: ...

    @abstractmethod
    def calls(self) -> list[ToolCall]:
        """As the server sent them."""

    @abstractmethod
    def replay_state(self) -> Any:
        """What has to go back to this model with the answer; empty if nothing."""

    def say(self, text: str | None) -> Iterator[Delta]:
        if text:
            yield TextDelta(_well_formed(text))
            self._text.append(text)

    def think(self, text: str | None) -> Iterator[Delta]:
        if text:
            yield ReasoningDelta(_well_formed(text))
            self._reasoning.append(text)

    def reply(self, origin: str) -> Reply:
        calls: dict[str, ToolCall] = {}
        for call in self.calls():
            call_id = _well_formed(call.id if call.id and call.id not in calls else f"call_{secrets.token_hex(8)}")
            # No arguments mean none were needed, unless the answer was cut before them.
            arguments = call.arguments if call.arguments.strip() or self.stop == "length" else "{}"
            calls[call_id] = ToolCall(call_id, _well_formed(call.name), _well_formed(arguments))
        state = self.replay_state()
        message = AssistantMessage(
            _well_formed("".join(self._text)),
            _well_formed("".join(self._reasoning)),
            tuple(calls.values()),
            Replay(origin, _storable(state)) if state else None,
        )
        return Reply(message, self.usage, self.stop or "end")


@dataclass(frozen=True)
class Wire:
    path: str
    body: Callable[[Prompt], Json]
    reader: Callable[[Json], Reader]


def usage_of(input_tokens: int | None, output_tokens: int | None, cached_tokens: int | None) -> Usage | None:
    """No prompt is empty, so a count of zero means that the server does not count."""
    return Usage(int(input_tokens), int(output_tokens or 0), int(cached_tokens or 0)) if input_tokens else None


def _well_formed(text: str) -> str:
    """Joins surrogate pairs that were split between events. A lone half could not be saved as UTF-8."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _storable(value) for name, value in state.items()}
    if isinstance(state, list):
        return [_storable(value) for value in state]
    return _well_formed(state) if isinstance(state, str) else state
