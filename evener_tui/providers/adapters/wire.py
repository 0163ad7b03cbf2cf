"""What a protocol has to provide: a request's body, and a reader for the stream that answers it."""

from __future__ import annotations

import json
import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from evener_tui.config.options import Effort
from evener_tui.protocol.messages import (
    AssistantMessage,
    ModelReply,
    ReasoningDelta,
    Replay,
    Searched,
    Stop,
    TextDelta,
    ToolCall,
    ToolSpec,
    Usage,
)
from evener_tui.providers.adapters.habits import ThinkingSplitter, part_unopened_thinking
from evener_tui.providers.adapters.history import Dialect, Json, Turn

# Servers' words for why an answer ended before the model had finished.
_LIMITS = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_FILTERS = ("content_filter", "refusal", "sensitive", "safety", "recitation", "prohibited_content", "blocklist", "spii")

Delta = TextDelta | ReasoningDelta
News = Delta | Searched


class WirePrompt(Struct, frozen=True):
    dialect: Dialect
    system: str
    items: list[Json]  # the conversation, as `Wire.turn` wrote it; later requests share them
    tools: tuple[ToolSpec, ...]
    max_output_tokens: int
    effort: Effort | None
    window: int | None


class StreamError(Exception):
    """The server sent an error object in place of an event."""

    def __init__(self, event: Json) -> None:
        self.event = event


def stop_of(reason: str) -> Stop:
    """Gateways pass on the words of the vendor behind them, so every protocol may bring any of these."""
    word = reason.partition(":")[0].lower()
    if word in _LIMITS:
        return "length"
    return "refusal" if word in _FILTERS else "end"


class Reader(ABC):
    """Folds the events of one attempt into a reply. It does no I/O."""

    ends_with_done = False  # whether `[DONE]` completes an answer

    def __init__(self, sent: Json) -> None:
        self.sent = sent
        self.stop: Stop | None = None  # set once the answer is whole
        self.closed = False  # nothing more will come
        self.usage: Usage | None = None
        self.signed = False  # the replay state holds only after this very prompt
        self.awaits_results = False  # see `Replay`
        # The model has produced something, if only the name of a call. Servers open a stream before that, and
        # before they have looked at the prompt.
        self.written = False
        self._splitter = ThinkingSplitter()
        self._refused = False
        self._text: list[str] = []
        self._reasoning: list[str] = []

    @abstractmethod
    def read(self, event: Json) -> Iterator[News]: ...

    def count(self, usage: Json | None) -> None:  # noqa: B027
        """Takes in the protocol's `usage` object, which an error may have too."""

    def resume(self) -> bool:
        """Whether the server only paused. `sent` is then the request that goes on with this answer."""
        return False

    @abstractmethod
    def calls(self) -> list[ToolCall]:
        """As the server sent them."""

    @abstractmethod
    def replay_state(self) -> Any:
        """What has to go back to this model with the answer; empty if nothing."""

    def say(self, text: str | None) -> Iterator[Delta]:
        if text:
            self.written = True
            yield from map(self._noted, self._splitter.feed(text))

    def think(self, text: str | None) -> Iterator[Delta]:
        if text:
            self.written = True
            yield self._noted(ReasoningDelta(text))

    def held_back(self) -> Iterator[Delta]:
        """What is left to stream once the events have ended."""
        return map(self._noted, self._splitter.end())

    def _noted(self, delta: Delta) -> Delta:
        (self._text if isinstance(delta, TextDelta) else self._reasoning).append(delta.text)
        return delta if delta.text.isascii() else type(delta)(_well_formed(delta.text))

    def reply(self, origin: str, prefix: str) -> ModelReply:
        """`prefix` is the digest of the prompt that was answered."""
        calls: dict[str, ToolCall] = {}
        for call in self.calls():
            call_id = _well_formed(call.id if call.id and call.id not in calls else f"call_{secrets.token_hex(8)}")
            # No arguments mean none were needed, unless the answer was cut before them.
            arguments = call.arguments if call.arguments.strip() or self.stop == "length" else "{}"
            calls[call_id] = ToolCall(call_id, _well_formed(call.name), _well_formed(arguments))
        state = self.replay_state()
        reasoning, text = "".join(self._reasoning), "".join(self._text)
        if not reasoning:
            reasoning, text = part_unopened_thinking(text)
        message = AssistantMessage(
            _well_formed(text),
            _well_formed(reasoning),
            tuple(calls.values()),
            Replay(origin, _storable(state), prefix if self.signed else "", self.awaits_results) if state else None,
        )
        return ModelReply(message, self.usage, "refusal" if self._refused else self.stop or "end")


class Wire(Struct, frozen=True):
    path: str
    turn: Callable[[Turn, Dialect], Iterable[Json]]
    body: Callable[[WirePrompt], Json]
    reader: Callable[[Json], Reader]
    headers: Callable[[Json], dict[str, str]] = lambda _: {}  # that a body needs


def usage_of(
    prompt: int | None, output: int | None, cache_read: int | None = 0, cache_write: int | None = 0, cost: Any = None
) -> Usage | None:
    """No prompt is empty, so a count of zero means that the server does not count it."""
    prompt, output, cache_read, cache_write = (max(0, int(n or 0)) for n in (prompt, output, cache_read, cache_write))
    if max(cache_read, cache_write) > prompt:  # some gateways count only what was not cached
        prompt += cache_read + cache_write
    if type(cost) in (int, float) and 0 <= cost < math.inf:
        return Usage(prompt, output, cache_read, cache_write, float(cost), cost_reported=True)
    return Usage(prompt, output, cache_read, cache_write) if prompt else None


def reported_cost(usage: Json) -> Any:
    """OpenRouter's. With the user's own vendor key, `cost` is only its fee, and the vendor bills the rest."""
    if usage.get("is_byok"):
        return (usage.get("cost") or 0) + ((usage.get("cost_details") or {}).get("upstream_inference_cost") or 0)
    return usage.get("cost")


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _well_formed(text: str) -> str:
    """Joins surrogate pairs that were split between events. A lone half could not be saved as UTF-8."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(state: Any) -> Any:
    if isinstance(state, dict):
        return {name: _storable(value) for name, value in state.items()}
    if isinstance(state, list):
        return [_storable(value) for value in state]
    return _well_formed(state) if isinstance(state, str) else state
