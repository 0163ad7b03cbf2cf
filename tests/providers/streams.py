"""Event streams in each protocol, as lists of events."""

import json

from tests.providers.exchange import CHAT, MESSAGES, RESPONSES

CACHE = {"cached_tokens": 60, "cache_write_tokens": 30}


def sse(events):
    return "".join(
        f"data: {event}\n\n"
        if isinstance(event, str)
        else (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(*deltas, finish="stop"):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    return [
        *({**head, "choices": [{"index": 0, "delta": delta}]} for delta in [{"role": "assistant"}, *deltas]),
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**head, "choices": [], "usage": {**usage, "prompt_tokens_details": CACHE}},
        "[DONE]",
    ]


def chat_call(arguments, name=None, **fields):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [{"function": function, **fields} | ({"type": "function"} if name else {})]}


def text_block(text):
    return {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)]


def thinking_block(text, signature):
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(text)]
    signed = [{"type": "signature_delta", "signature": signature}] if signature else []
    return {"type": "thinking", "thinking": "", "signature": ""}, deltas + signed


def tool_block(call_id, arguments):
    start = {"type": "tool_use", "id": call_id, "name": "read_file", "input": {}}
    return start, [{"type": "input_json_delta", "partial_json": piece} for piece in halves(arguments)]


def messages(*blocks, stop="end_turn", **details):
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [{"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}]
    for index, (start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events += [{"type": "content_block_stop", "index": index}, {"type": "ping"}]
    end = {"type": "message_delta", "delta": {"stop_reason": stop, **details}, "usage": {"output_tokens": 7}}
    return [*events, end, {"type": "message_stop"}]


def message_item(text, kind="output_text", **fields):
    empty = {"type": kind, "refusal": ""} if kind == "refusal" else {"type": kind, "text": "", "annotations": []}
    part = empty | {"refusal" if kind == "refusal" else "text": text}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", **fields}
    events = [{"type": "response.content_part.added", "content_index": 0, "part": empty}]
    events += [{"type": f"response.{kind}.delta", "content_index": 0, "delta": d, "logprobs": []} for d in halves(text)]
    return {**item, "content": []}, events, {**item, "content": [part]}


def reasoning_item(text, encrypted):
    item = {"type": "reasoning", "id": "rs_1", "summary": []}
    kind = "response.reasoning_summary_text.delta"
    events = [{"type": kind, "summary_index": 0, "delta": piece} for piece in halves(text)]
    return (
        item,
        events,
        {**item, "summary": [{"type": "summary_text", "text": text}], "encrypted_content": encrypted},
    )


def call_item(call_id, arguments):
    item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "read_file"}
    events = [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in halves(arguments)]
    return {**item, "arguments": ""}, events, {**item, "arguments": arguments}


def responses(*items, incomplete=None):
    response = {"id": "r", "object": "response", "model": "m", "created_at": 0, "output": []}
    events = [{"type": "response.created", "response": response}]
    for index, (start, deltas, done) in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": start})
        events += [{**delta, "output_index": index, "item_id": start["id"]} for delta in deltas]
        events.append({"type": "response.output_item.done", "output_index": index, "item": done})
    status = "incomplete" if incomplete else "completed"
    final = {
        **response,
        "status": status,
        "output": [done for *_, done in items],
        "incomplete_details": {"reason": incomplete} if incomplete else None,
        "usage": {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": CACHE},
    }
    events.append({"type": f"response.{status}", "response": final})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


HELLO = {
    CHAT: chat({"content": "He"}, {"content": "llo"}),
    RESPONSES: responses(message_item("Hello")),
    MESSAGES: messages(text_block("Hello")),
}

# One answer in each protocol: reasoning, text and two calls.
WORKING = {
    CHAT: chat(
        {"reasoning_content": "Two "},
        {"reasoning_content": "files."},
        {"content": "Reading 東京"},
        {"content": "\u2028🙂"},
        chat_call('{"path"', "read_file", index=0, id="a"),
        chat_call("", "read_file", index=1, id="b"),
        chat_call(': "x"}', index=0),
        chat_call('{"path": "y"}', index=1),
        finish="tool_calls",
    ),
    RESPONSES: responses(
        reasoning_item("Two files.", "sealed"),
        message_item("Reading 東京\u2028🙂", phase="commentary"),
        call_item("a", '{"path": "x"}'),
        call_item("b", '{"path": "y"}'),
    ),
    MESSAGES: messages(
        thinking_block("Two files.", "sealed"),
        text_block("Reading 東京\u2028🙂"),
        tool_block("a", '{"path": "x"}'),
        ({"type": "redacted_thinking", "data": "hidden"}, []),
        tool_block("b", '{"path": "y"}'),
        stop="tool_use",
    ),
}


def cut_after_first_text(protocol):
    events = HELLO[protocol]
    return sse(events[: next(at for at, event in enumerate(events) if '"He"' in json.dumps(event)) + 1])


_PAGE = {"url": "https://example.com/tides", "title": "Tides"}
SEARCH = (
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
    [{"type": "input_json_delta", "partial_json": piece} for piece in halves('{"query": "tide tables"}')],
)
SEARCH_RESULT = (
    {
        "type": "web_search_tool_result",
        "tool_use_id": "srvtoolu_1",
        "content": [{"type": "web_search_result", "encrypted_content": "sealed", **_PAGE}],
    },
    [],
)


def _searching_messages():
    citation = {"type": "web_search_result_location", "cited_text": "noon", "encrypted_index": "i", **_PAGE}
    start, deltas = text_block("high at noon.")
    cited = start, [{"type": "citations_delta", "citation": citation}, *deltas]
    events = messages(text_block("Looking."), SEARCH, SEARCH_RESULT, text_block("It is "), cited)
    events[-2]["usage"]["server_tool_use"] = {"web_search_requests": 1, "web_fetch_requests": 0}
    return events


def _searching_responses():
    item = {"type": "web_search_call", "id": "ws_1", "status": "in_progress"}
    action = {"type": "search", "query": "tide tables", "sources": [{"type": "url", "url": _PAGE["url"]}]}
    answer = message_item("It is high at noon.")
    answer[2]["content"][0]["annotations"] = [{"type": "url_citation", "start_index": 6, "end_index": 18, **_PAGE}]
    return responses((item, [], {**item, "status": "completed", "action": action}), answer)


# One search of the web, and an answer that cites it.
SEARCHING = {MESSAGES: _searching_messages(), RESPONSES: _searching_responses()}
