"""OpenAI's Chat Completions, as the many servers that imitate it speak it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from evener_tui.protocol.messages import AssistantMessage, Image, ToolCall, ToolSpec, Usage
from evener_tui.providers.adapters.concessions import BRIDGE, Concession
from evener_tui.providers.adapters.history import CACHE_MARK, Dialect, Json, Turn, UserTurn, data_url
from evener_tui.providers.adapters.wire import (
    Delta,
    Reader,
    StreamError,
    Wire,
    WirePrompt,
    is_json,
    reported_cost,
    stop_of,
    usage_of,
)

_BROKEN_OFF = ("abort", "network_error", "insufficient_system_resource")  # vLLM, Z.ai, DeepSeek
# Gemini refuses a call without its signature. This is the value it documents for calls made by others.
_FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def _body(prompt: WirePrompt) -> Json:
    dialect = prompt.dialect
    messages: list[Json] = [{"role": "system", "content": prompt.system}] if prompt.system else []
    limit = "max_completion_tokens" if Concession.COMPLETION_TOKENS in dialect.concessions else "max_tokens"
    body: Json = {"model": dialect.model, "stream": True, limit: prompt.max_output_tokens}
    if Concession.NO_USAGE not in dialect.concessions:
        body["stream_options"] = {"include_usage": True}
    messages += prompt.items
    if dialect.needs_cache_marks and dialect.preset == "openrouter":
        body |= CACHE_MARK
    elif dialect.needs_cache_marks:
        _mark_for_cache(messages)
    if prompt.effort and dialect.preset == "openrouter":
        body["reasoning"] = {"effort": prompt.effort}
    elif prompt.effort:
        body["reasoning_effort"] = prompt.effort
    if prompt.tools:
        body["tools"] = function_tools(prompt.tools)
    return body | {"messages": messages}


def _mark_for_cache(messages: list[Json]) -> None:
    """The system prompt, the end of the previous request and the end of this one, as gateways pass them to Claude."""
    answers = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    for at in {0, max(answers, default=1) - 1, len(messages) - 1}:
        content = messages[at]["content"]
        *parts, last = [_part(content)] if isinstance(content, str) else content
        messages[at] = messages[at] | {"content": [*parts, last | CACHE_MARK]}


def function_tools(tools: Iterable[ToolSpec]) -> list[Json]:
    functions = ({"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in tools)
    return [{"type": "function", "function": function} for function in functions]


def _turn(turn: Turn, dialect: Dialect) -> Iterable[Json]:
    return _user_messages(turn, dialect) if isinstance(turn, UserTurn) else [_assistant(turn, dialect)]


def _user_messages(turn: UserTurn, dialect: Dialect) -> Iterator[Json]:
    parts = turn.parts
    for result in turn.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
    if parts and turn.results and Concession.STRICT_ROLES in dialect.concessions:
        yield {"role": "assistant", "content": BRIDGE}
    if len(parts) == 1 and isinstance(parts[0], str):
        yield {"role": "user", "content": parts[0]}
    elif parts:
        yield {"role": "user", "content": [_part(part) for part in parts]}


def _part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _assistant(answer: AssistantMessage, dialect: Dialect) -> Json:
    state = answer.replay.state if answer.replay else {}
    no_text = "" if Concession.NO_NULL_CONTENT in dialect.concessions else None
    message = {"role": "assistant", "content": answer.text or no_text, **state.get("message", {})}
    if Concession.ALL_REASONING in dialect.concessions:
        message.setdefault("reasoning_content", message.get("reasoning") or " ")  # an empty one counts as missing
    calls: list[Json] = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in answer.calls
    ]
    for call, extra in zip(calls, state.get("calls", ()), strict=False):
        if extra:
            call["extra_content"] = extra
    if calls and dialect.preset == "gemini":
        calls[0].setdefault("extra_content", _FOREIGN_CALL)
    return message | {"tool_calls": calls} if calls else message


class _Call(Struct):
    id: str
    name: str = ""
    arguments: list[str] = []
    extra_content: Any = None


class _ChatReader(Reader):
    ends_with_done = True

    def __init__(self, sent: Json) -> None:
        super().__init__(sent)
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._extra_content: Any = None

    def count(self, usage: Json | None) -> None:
        self.usage = _usage(usage or {}) or self.usage

    def read(self, event: Json) -> Iterator[Delta]:
        if usage := event.get("usage"):
            self.count(usage)
        for choice in (event.get("choices") or [])[:1]:
            finish = choice.get("finish_reason")
            if "MALFORMED_FUNCTION_CALL" in f"{finish} {choice.get('native_finish_reason')}".upper():  # Gemini
                raise StreamError({"error": "MALFORMED_FUNCTION_CALL"})
            if choice.get("error") or finish == "error":
                raise StreamError({"error": choice.get("error") or "the answer ended in an error"})
            if finish in _BROKEN_OFF:
                raise StreamError({"error": {"message": f"the answer was broken off ({finish})", "code": 500}})
            yield from self._read_delta(choice.get("delta") or {})
            if finish and self.stop in (None, "end"):  # a gateway may add a "stop" of its own
                self.stop = stop_of(finish)
        if usage:
            # vLLM finishes with "tool_calls" even when the limit cut the call.
            limit = self.sent.get("max_tokens") or self.sent["max_completion_tokens"]
            if self._calls and self.stop == "end" and usage.get("completion_tokens") == limit:
                self.stop = "length"

    def _read_delta(self, delta: Json) -> Iterator[Delta]:
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name):
                self._reasoning_field = name
                yield from self.think(delta[name])
                break  # some servers send the same text under both names
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        self._extra_content = delta.get("extra_content") or self._extra_content
        content = delta.get("content")
        for part in content if isinstance(content, list) else [{"text": content}]:  # Mistral sends parts
            for thought in part.get("thinking") or ():
                yield from self.think(thought.get("text"))
            yield from self.say(part.get("text"))
        if delta.get("refusal"):
            self._refused = True
            yield from self.say(delta["refusal"])
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)

    def _add_detail(self, detail: Json) -> None:
        """Readable blocks arrive in pieces, with the signature last, and have to go back whole."""
        self.written = True
        self.signed |= bool(detail.get("signature"))
        last = self._details[-1] if self._details else {}
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if name and not last.get("signature") and all(last.get(k) == detail.get(k) for k in ("type", "index")):
            text = (last.get(name) or "") + (detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: text}
        else:
            self._details.append(dict(detail))

    def _add_to_call(self, piece: Json) -> None:
        self.written = True
        function = piece.get("function") or {}
        call_id, name, arguments = piece.get("id") or "", function.get("name"), function.get("arguments")
        index = piece.get("index")
        call = self._call_at.get(index)
        # Some servers give every call the same index, or none: then a new id or a new name starts the next.
        if call and call_id and call.id and call_id != call.id:
            known = (other for other in self._calls if other.id == call_id)
            call = next(known, None if name else call)
        elif call and name and call.name and not call_id and is_json("".join(call.arguments)):
            call = None
        if call is None:
            self._calls.append(call := _Call(call_id))
        self._call_at[index] = self._call_at[None] = call
        call.id, call.name = call.id or call_id, call.name or name or ""
        call.extra_content = piece.get("extra_content") or call.extra_content
        if arguments is not None:
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def calls(self) -> list[ToolCall]:
        join = "".join if self.stop == "length" else _said_once
        return [ToolCall(call.id, call.name, join(call.arguments)) for call in self._calls]

    def replay_state(self) -> Json:
        message: Json = {}
        if self._details:
            message["reasoning_details"] = self._details
        elif self._reasoning_field:
            message[self._reasoning_field] = "".join(self._reasoning)
        if self._extra_content:
            message["extra_content"] = self._extra_content
        extras = [call.extra_content for call in self._calls]
        return {"message": message, "calls": extras} if message or any(extras) else {}


def _said_once(pieces: list[str]) -> str:
    """Some gateways open a call's arguments with `{}`, repeat them whole at the end, or restate them in each piece."""
    whole = "".join(pieces)
    if not whole or is_json(whole):
        return whole
    if whole.startswith("{}") and is_json(whole[2:]):
        return whole[2:]
    last = next(filter(None, reversed(pieces)))
    earlier = [piece for piece in pieces if piece != last]
    restated = last == "".join(earlier) or all(map(last.startswith, earlier))
    return last if restated and is_json(last) else whole


def _usage(usage: Json) -> Usage | None:
    prompt, details = usage.get("prompt_tokens") or 0, usage.get("prompt_tokens_details") or {}
    # Gemini and xAI leave reasoning out of `completion_tokens`, though they bill it.
    output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt if prompt else 0)
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return usage_of(prompt, output, read, written, reported_cost(usage))


CHAT_COMPLETIONS = Wire("/chat/completions", _turn, _body, _ChatReader)
