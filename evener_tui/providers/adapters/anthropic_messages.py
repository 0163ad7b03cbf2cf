"""Anthropic's Messages protocol."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from msgspec import Struct

from evener_tui.protocol.messages import AssistantMessage, Image, ToolCall
from evener_tui.providers.adapters.concessions import Concession
from evener_tui.providers.adapters.history import Dialect, Json, Turn, UserTurn
from evener_tui.providers.adapters.wire import Delta, Prompt, Reader, Wire, reported_cost, stop_of, usage_of

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def _body(prompt: Prompt) -> Json:
    messages = prompt.items.copy()
    # The last mark writes the cache. The one before reads what the previous request wrote, which the
    # server would not find by itself after a round of many calls.
    for at in range(len(messages))[::-2][:2]:
        *blocks, last = messages[at]["content"]
        messages[at] = messages[at] | {"content": [*blocks, last | _CACHE_MARK]}
    body: Json = {"model": prompt.dialect.model, "stream": True, "max_tokens": prompt.max_output_tokens}
    if prompt.dialect.preset == "anthropic" and Concession.NO_REASONING_OPTIONS not in prompt.dialect.concessions:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if prompt.effort:
        body["output_config"] = {"effort": prompt.effort}
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if prompt.system.strip():
        body["system"] = [{"type": "text", "text": prompt.system, **_CACHE_MARK}]
    return body | {"messages": messages}


def _turn(turn: Turn, _: Dialect) -> list[Json]:
    return [_user(turn) if isinstance(turn, UserTurn) else _assistant(turn)]


def _user(turn: UserTurn) -> Json:
    results = [
        {
            "type": "tool_result",
            "tool_use_id": result.call_id,
            "content": _blocks([result.text, *result.images]),
            "is_error": result.is_error,
        }
        for result in turn.results
    ]
    return {"role": "user", "content": results + _blocks(turn.parts) or _blocks(["(blank message)"])}


def _blocks(parts: Sequence[str | Image]) -> list[Json]:
    """The server refuses a text block that is only white space."""
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
        for part in parts
        if not isinstance(part, str) or part.strip()
    ]


def _assistant(answer: AssistantMessage) -> Json:
    calls = (
        {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        for call in answer.calls
    )
    layout = answer.replay.state if answer.replay else _blocks([answer.text])
    placed = [next(calls, None) if block["type"] == "tool_use" else block for block in layout]
    return {"role": "assistant", "content": [*filter(None, placed), *calls]}


class _Block(Struct):
    start: Json
    pieces: list[str] = []
    signature: str = ""


class _Reader(Reader):
    def __init__(self, sent: Json) -> None:
        super().__init__(sent)
        self.signed = True
        self._blocks: dict[int, _Block] = {}
        self._counts: Json = {}

    def read(self, event: Json) -> Iterator[Delta]:
        match event.get("type"):
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                start = event["content_block"]
                self.written |= start["type"] in ("tool_use", "redacted_thinking")
                yield from self._extend(self._blocks.setdefault(event["index"], _Block(start)), start)
            case "content_block_delta":
                yield from self._extend(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._count(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    self.stop = stop_of(reason)
                if not self._text:
                    yield from self.say((event["delta"].get("stop_details") or {}).get("explanation"))
            case "message_stop":
                self.closed = True

    def _extend(self, block: _Block, piece: Json) -> Iterator[Delta]:
        block.pieces.append(piece.get("text") or piece.get("thinking") or piece.get("partial_json") or "")
        block.signature += piece.get("signature") or ""
        yield from self.say(piece.get("text"))
        yield from self.think(piece.get("thinking"))

    def _count(self, usage: Json | None) -> None:
        """Counts are running totals, and `input_tokens` leaves out what the cache read or wrote."""
        self._counts |= {name: count for name, count in (usage or {}).items() if count}
        fresh, read, written = (
            self._counts.get(f"{kind}input_tokens", 0) for kind in ("", "cache_read_", "cache_creation_")
        )
        output, cost = self._counts.get("output_tokens"), reported_cost(self._counts)
        self.usage = usage_of(fresh + read + written, output, read, written, cost)

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                block.start.get("id") or "",
                block.start["name"],
                "".join(block.pieces) or (json.dumps(block.start["input"]) if block.start.get("input") else ""),
            )
            for block in self._blocks.values()
            if block.start["type"] == "tool_use"
        ]

    def replay_state(self) -> list[Json]:
        """The blocks in their order, which the server checks. A call is only a place: the message has it."""
        layout: list[Json] = []
        for block in self._blocks.values():
            text = "".join(block.pieces)
            match block.start["type"]:
                case "thinking" if block.signature:
                    layout.append({"type": "thinking", "thinking": text, "signature": block.signature})
                case "redacted_thinking":
                    layout.append(block.start)
                case "text":
                    layout += _blocks([text])
                case "tool_use":
                    layout.append({"type": "tool_use"})
        while layout and "thinking" in layout[-1]["type"]:  # a message may not end in thinking
            layout.pop()
        return layout if any("thinking" in block["type"] for block in layout) else []


ANTHROPIC_MESSAGES = Wire("/messages", _turn, _body, _Reader)
