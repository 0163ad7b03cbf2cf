"""OpenAI's Responses protocol, with nothing stored on the server."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.protocol.messages import AssistantMessage, Image, ToolCall
from evener_tui.providers.adapters import web_search
from evener_tui.providers.adapters.concessions import BRIDGE, Concession
from evener_tui.providers.adapters.history import CACHE_MARK, Dialect, Json, Turn, UserTurn, data_url
from evener_tui.providers.adapters.wire import News, Reader, StreamError, Wire, WirePrompt, reported_cost, usage_of

_LEAST_OUTPUT_TOKENS = 16  # the server refuses less


def _body(prompt: WirePrompt) -> Json:
    dialect = prompt.dialect
    at_openai = dialect.preset in ("openai", "chatgpt")
    body: Json = {
        "model": dialect.model,
        "stream": True,
        "store": False,
        "max_output_tokens": max(prompt.max_output_tokens, _LEAST_OUTPUT_TOKENS),
    }
    if Concession.NO_REASONING_OPTIONS not in dialect.concessions:
        body["include"] = ["reasoning.encrypted_content"]
        if at_openai:
            body["reasoning"] = {"summary": "auto"}
    if prompt.effort:
        body["reasoning"] = body.get("reasoning", {}) | {"effort": prompt.effort}
    if at_openai:  # sends requests with one prefix to the same cache
        body["prompt_cache_key"] = hashlib.sha256(prompt.system.encode(errors="replace")).hexdigest()[:32]
    if prompt.tools:
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,  # strict schemas cannot have optional arguments
            }
            for tool in prompt.tools
        ]
    if dialect.web_search:
        body["tools"] = [*body.get("tools", ()), {"type": "web_search"}]
        body["include"] = [*body.get("include", ()), "web_search_call.action.sources"]
    if dialect.needs_cache_marks:
        body |= CACHE_MARK
    if prompt.system:
        body["instructions"] = prompt.system
    body["input"] = prompt.items
    return _for_plan(body) if dialect.preset == "chatgpt" else body


def _for_plan(body: Json) -> Json:
    """A ChatGPT plan takes no output limit, and takes functions only in a namespace or as an item of the input."""
    del body["max_output_tokens"]
    tools = body.pop("tools", [])
    if hosted := [tool for tool in tools if tool["type"] != "function"]:
        body["tools"] = hosted
    if functions := [tool for tool in tools if tool["type"] == "function"]:
        body["input"] = [{"type": "additional_tools", "role": "developer", "tools": functions}, *body["input"]]
    return body


def _turn(turn: Turn, dialect: Dialect) -> Iterator[Json]:
    return _user_items(turn, dialect) if isinstance(turn, UserTurn) else _answer_items(turn)


def _user_items(turn: UserTurn, dialect: Dialect) -> Iterator[Json]:
    for result in turn.results:
        output = _content([result.text, *result.images])
        yield {"type": "function_call_output", "call_id": result.call_id, "output": output}
    if turn.parts and turn.results and Concession.STRICT_ROLES in dialect.concessions:
        yield from _answer_items(AssistantMessage(BRIDGE))
    if turn.parts:
        yield {"type": "message", "role": "user", "content": _content(turn.parts)}


def _content(parts: Sequence[str | Image]) -> str | list[Json]:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
        for part in parts
    ]


def _answer_items(answer: AssistantMessage) -> Iterator[Json]:
    calls = (
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in answer.calls
    )
    if answer.replay:
        for item in answer.replay.state:
            if item["type"] != "function_call":
                yield item
            elif call := next(calls, None):
                yield item | call
    elif answer.text:
        yield {"type": "message", "role": "assistant", "content": answer.text}
    yield from calls


class _OutputItem(Struct):
    value: Json
    arguments: list[str] = []
    streamed: bool = False
    done: bool = False


class _ResponsesReader(Reader):
    def __init__(self, sent: Json) -> None:
        super().__init__(sent)
        self._items: list[_OutputItem] = []

    def read(self, event: Json) -> Iterator[News]:
        kind = event.get("type")
        if kind == "response.failed":
            self.count(event["response"].get("usage"))
            raise StreamError({"error": event["response"].get("error") or "the response failed"})
        match kind:
            case "response.output_item.added":
                self.written |= event["item"]["type"] in ("function_call", "web_search_call")
                self._items.append(_OutputItem({**event["item"], "output_index": event.get("output_index")}))
            case "response.output_text.delta" | "response.refusal.delta":
                self._refused |= kind == "response.refusal.delta"
                self._item("message", event).streamed = True
                yield from self.say(event["delta"])
            case "response.reasoning_summary_part.added" if self._reasoning:
                yield from self.think("\n\n")
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                yield from self.think(event["delta"])
            case "response.function_call_arguments.delta":
                self._item("function_call", event).arguments.append(event["delta"])
            case "response.output_item.done":
                yield from self._finish_item(event["item"], event)
            case "response.completed" | "response.incomplete":
                yield from self._finish(event["response"])

    def _item(self, kind: str, event: Json) -> _OutputItem:
        """The open item that `event` is about. Servers differ in whether they give its index or its id."""
        candidates = [item for item in self._items if item.value["type"] == kind and not item.done]
        index, item_id = event.get("output_index"), event.get("item_id") or event.get("item", {}).get("id")
        for name, wanted in (("output_index", index), ("id", item_id)):
            for item in candidates:
                if wanted is not None and item.value.get(name) == wanted:
                    return item
        if not candidates:
            self._items.append(_OutputItem({"type": kind}))
            return self._items[-1]
        return candidates[0 if "item" in event else -1]

    def _finish_item(self, value: Json, event: Json) -> Iterator[News]:
        item = self._item(value["type"], event)
        item.value, item.done = value, True
        if value["type"] == "message" and not item.streamed:
            for part in value.get("content") or ():
                self._refused |= part["type"] == "refusal"
                yield from self.say(part.get("text") or part.get("refusal"))
        elif value["type"] == "web_search_call":
            action = value.get("action") or {}
            if action.get("url"):
                yield web_search.opened(action["url"])
            else:
                queries = action.get("queries") or filter(None, [action.get("query")])
                error = "the provider gave no reason" if value.get("status") == "failed" else ""
                yield web_search.searched(queries, action.get("sources") or (), error)

    def count(self, usage: Json | None) -> None:
        usage = usage or {}
        details = usage.get("input_tokens_details") or {}
        cache = details.get("cached_tokens"), details.get("cache_write_tokens")
        self.usage = usage_of(usage.get("input_tokens"), usage.get("output_tokens"), *cache, reported_cost(usage))
        actions = (item.value.get("action") or {} for item in self._items if item.value["type"] == "web_search_call")
        if self.usage:  # opening a page has no price
            self.usage = replace(self.usage, searches=sum(each.get("type", "search") == "search" for each in actions))

    def _finish(self, response: Json) -> Iterator[News]:
        if not any(item.done for item in self._items):
            for index, value in enumerate(response.get("output") or ()):
                yield from self._finish_item(value, {"output_index": index, "item": value})
        parts = (
            part for item in self._items if item.value["type"] == "message" for part in item.value.get("content") or ()
        )
        yield from web_search.cited(each for part in parts for each in part.get("annotations") or ())
        self.count(usage := response.get("usage") or {})
        reason = (response.get("incomplete_details") or {}).get("reason")
        # llama-server calls an answer complete when it ran into the limit.
        spent = (usage.get("output_tokens") or 0) >= self.sent.get("max_output_tokens", math.inf)
        if reason == "content_filter":
            self.stop = "refusal"
        else:
            self.stop = "length" if reason or spent or response.get("status") == "incomplete" else "end"
        self.closed = True

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                item.value.get("call_id") or "",
                item.value["name"],
                item.value.get("arguments") or "".join(item.arguments),
            )
            for item in self._items
            if item.value["type"] == "function_call"
        ]

    def replay_state(self) -> list[Json]:
        """The items in their order, which the server checks. A call is only a place: the message has it."""
        if not all(item.done for item in self._items):
            return []
        layout: list[Json] = []
        for value in (item.value for item in self._items):
            match value["type"]:
                case "reasoning" if value.get("encrypted_content") or value.get("content"):
                    layout.append({name: part for name, part in value.items() if part is not None})
                case "reasoning":  # a bare id, which the server did not store; the other ids depend on it
                    return []
                case "message" | "web_search_call":
                    layout.append(value)
                case "function_call":
                    layout.append({name: value[name] for name in ("type", "id") if value.get(name)})
        while layout and layout[-1]["type"] == "reasoning":  # it has to be followed by what it led to
            layout.pop()
        is_needed = any(item["type"] in ("reasoning", "web_search_call") or item.get("phase") for item in layout)
        return layout if is_needed else []


OPENAI_RESPONSES = Wire("/responses", _turn, _body, _ResponsesReader)
