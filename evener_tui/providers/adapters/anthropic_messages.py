"""Anthropic's Messages protocol."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.protocol.messages import AssistantMessage, Image, ToolCall
from evener_tui.providers.adapters import web_search
from evener_tui.providers.adapters.concessions import Concession
from evener_tui.providers.adapters.history import CACHE_MARK, Dialect, Json, Turn, UserTurn
from evener_tui.providers.adapters.wire import News, Reader, Wire, WirePrompt, reported_cost, stop_of, usage_of

# These write their notes for the user as thinking. Only the display "updates" tells a note from reasoning.
_THINKS_ITS_NOTES = r"claude-((fable|mythos)-[5-9]|(opus|sonnet)-(5[-.][5-9](?!\d)|[6-9]))"
_UPDATES_BETA = "thinking-display-updates-2026-08-18"
_MOST_PAUSES = 5  # in one answer


def _body(prompt: WirePrompt) -> Json:
    dialect, messages = prompt.dialect, prompt.items.copy()
    mark = {} if Concession.NO_CACHE_MARKS in dialect.concessions else CACHE_MARK
    # The last mark writes the cache. The one before reads what the previous request wrote, which the
    # server would not find by itself after a round of many calls.
    for at in range(len(messages))[::-2][:2]:
        *blocks, last = messages[at]["content"]
        messages[at] = messages[at] | {"content": [*blocks, last | mark]}
    body: Json = {"model": dialect.model, "stream": True, "max_tokens": prompt.max_output_tokens}
    if display := _thinking_display(dialect):
        body["thinking"] = {"type": "adaptive", "display": display}
    if prompt.effort:
        body["output_config"] = {"effort": prompt.effort}
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if dialect.web_search:
        search = {"type": "web_search_20250305", "name": "web_search", "max_uses": web_search.MOST_SEARCHES}
        body["tools"] = [*body.get("tools", ()), search]
    if prompt.system.strip():
        body["system"] = [{"type": "text", "text": prompt.system, **mark}]
    return body | {"messages": messages}


def _thinking_display(dialect: Dialect) -> str | None:
    if Concession.NO_REASONING_OPTIONS in dialect.concessions:
        return None
    if re.search(_THINKS_ITS_NOTES, dialect.model) and Concession.NO_NOTES not in dialect.concessions:
        return "updates"
    return "summarized" if dialect.preset == "anthropic" else None


def _asks_for_notes(body: Json) -> bool:
    return bool(body.get("thinking", {}).get("display") == "updates")


def _headers(body: Json) -> dict[str, str]:
    return {"anthropic-beta": _UPDATES_BETA} if _asks_for_notes(body) else {}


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
    citations: list[Json] = []

    def search_input(self) -> Json:
        try:
            return dict(json.loads("".join(self.pieces)))
        except ValueError:  # it came whole, or the output limit cut it
            return self.start.get("input") or {}


class _MessagesReader(Reader):
    def __init__(self, sent: Json) -> None:
        super().__init__(sent)
        self.signed = True
        self._asked = sent["messages"]
        self._blocks: list[_Block] = []
        self._block_at: dict[int, _Block] = {}  # by its index in this stream
        self._speaking: _Block | None = None  # the last that had words for the user
        self._counts: Json = {}
        self._counted_before_pause: Counter[str] = Counter()
        self._is_paused = False
        self._pauses = 0

    def read(self, event: Json) -> Iterator[News]:
        match event.get("type"):
            case "message_start":
                self.count(event["message"].get("usage"))
            case "content_block_start":
                start = event["content_block"]
                self.written |= start["type"] in ("tool_use", "server_tool_use", "redacted_thinking")
                if event["index"] not in self._block_at:
                    self._blocks.append(self._block_at.setdefault(event["index"], _Block(start)))
                yield from self._extend(self._block_at[event["index"]], start)
                if start["type"] == "web_search_tool_result":
                    yield self._searched(start)
            case "content_block_delta":
                yield from self._extend(self._block_at[event["index"]], event["delta"])
            case "message_delta":
                self.count(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    self._is_paused = reason == "pause_turn"
                    self.stop = "length" if self._is_paused else stop_of(reason)
                if not self._text:
                    yield from self.say((event["delta"].get("stop_details") or {}).get("explanation"))
                if reason and not self._is_paused:
                    yield from web_search.cited(each for block in self._blocks for each in block.citations)
            case "message_stop":
                self.closed = True

    def _extend(self, block: _Block, piece: Json) -> Iterator[News]:
        block.pieces.append(piece.get("text") or piece.get("thinking") or piece.get("partial_json") or "")
        block.signature += piece.get("signature") or ""
        block.citations += filter(None, [*(piece.get("citations") or ()), piece.get("citation")])
        words = piece.get("text")
        if _asks_for_notes(self.sent):
            words = words or piece.get("thinking")
        else:
            yield from self.think(piece.get("thinking"))
        if words:
            if self._starts_paragraph(block):
                yield from self.say("\n\n")
            self._speaking = block
            yield from self.say(words)

    def _starts_paragraph(self, block: _Block) -> bool:
        """Citations split one sentence into several blocks of text. Anything else between two of them parts them."""
        if self._speaking is None or self._speaking is block:
            return False
        before = self._blocks[-2]
        return not (before.start["type"] == block.start["type"] == "text")

    def _searched(self, result: Json) -> News:
        """A search that waited for our own calls was asked for in the previous answer."""
        previous = [block for message in self._asked[-2:-1] for block in message["content"]]
        uses = (each for each in [*previous, *self._layout()] if each.get("id") == result["tool_use_id"])
        queries = [str(use["input"].get("query", "")) for use in uses]
        if isinstance(result["content"], dict):
            return web_search.searched(queries, error=str(result["content"].get("error_code")))
        return web_search.searched(queries, result["content"])

    def count(self, usage: Json | None) -> None:
        """Counts are running totals, and `input_tokens` leaves out what the cache read or wrote."""
        usage = usage or {}
        self._counts |= {name: count for name, count in (usage | (usage.get("server_tool_use") or {})).items() if count}

        def total(name: str) -> int:
            return int(self._counts.get(name, 0)) + self._counted_before_pause[name]

        fresh, read, written = (total(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))
        counted = usage_of(fresh + read + written, total("output_tokens"), read, written, reported_cost(self._counts))
        self.usage = counted and replace(counted, searches=total("web_search_requests"))

    def resume(self) -> bool:
        """The server pauses a long run of searches. An answer that pauses too often ends as one that was cut."""
        if not self._is_paused or self._pauses == _MOST_PAUSES or self.calls():
            return False
        self._pauses += 1
        self._counted_before_pause.update({name: count for name, count in self._counts.items() if type(count) is int})
        self._counts, self._block_at = {}, {}
        self.stop, self.closed, self._is_paused = None, False, False
        self.sent = self.sent | {"messages": [*self._asked, {"role": "assistant", "content": self._layout()}]}
        return True

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                block.start.get("id") or "",
                block.start["name"],
                "".join(block.pieces) or (json.dumps(block.start["input"]) if block.start.get("input") else ""),
            )
            for block in self._blocks
            if block.start["type"] == "tool_use"
        ]

    def replay_state(self) -> list[Json]:
        layout = self._layout()
        answered = {block.get("tool_use_id") for block in layout}
        self.awaits_results = any(each["type"] == "server_tool_use" and each["id"] not in answered for each in layout)
        return layout if any(block["type"] not in ("text", "tool_use") for block in layout) else []

    def _layout(self) -> list[Json]:
        """The blocks in their order, which the server checks. A call is only a place: the message has it."""
        layout: list[Json] = []
        for block in self._blocks:
            text = "".join(block.pieces)
            match block.start["type"]:
                case "thinking" if block.signature:
                    layout.append({"type": "thinking", "thinking": text, "signature": block.signature})
                case "redacted_thinking" | "web_search_tool_result":
                    layout.append(block.start)
                case "server_tool_use":
                    layout.append(block.start | {"input": block.search_input()})
                case "text" if block.citations and text.strip():
                    layout.append({"type": "text", "text": text, "citations": block.citations})
                case "text":
                    layout += _blocks([text])
                case "tool_use":
                    layout.append({"type": "tool_use"})
        while layout and "thinking" in layout[-1]["type"]:  # a message may not end in thinking
            layout.pop()
        return layout


ANTHROPIC_MESSAGES = Wire("/messages", _turn, _body, _MessagesReader, _headers)
