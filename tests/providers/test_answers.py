"""Reading streams, the odd ones included, and sending their reasoning back."""

import json

import pytest
from msgspec.structs import replace

from evener_tui.protocol.messages import Accepted, ReasoningDelta, TextDelta, ToolMessage, ToolSpec, Usage, UserMessage
from tests.providers.exchange import CHAT, MESSAGES, PROTOCOLS, RESPONSES, ask, body, of_kind, play, request, resumed
from tests.providers.streams import (
    HELLO,
    WORKING,
    call_item,
    chat,
    chat_call,
    message_item,
    messages,
    reasoning_item,
    responses,
    sse,
    text_block,
    thinking_block,
    tool_block,
)

pytestmark = pytest.mark.anyio


async def answer(stub, protocol, events):
    play(stub, sse(events))
    return await ask(stub, protocol)


def next_request(protocol, reply, **options):
    results = [ToolMessage(call.id, "done") for call in reply.message.calls]
    return body(protocol, UserMessage("hi"), resumed(reply.message), *results, UserMessage("more"), **options)


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_deltas_follow_one_acceptance_and_add_up_to_the_reply(stub, protocol):
    play(stub, sse(WORKING[protocol]))
    signals = []
    reply = await ask(stub, protocol, signals=signals)
    assert signals[:1] == of_kind(Accepted, signals) == [Accepted()]
    assert "".join(delta.text for delta in of_kind(TextDelta, signals)) == reply.message.text
    assert "".join(delta.text for delta in of_kind(ReasoningDelta, signals)) == "Two files."
    assert (reply.usage, reply.stop) == (Usage(100, 7, 60, 30), "end")


@pytest.mark.parametrize(
    "fields",
    [
        ({"index": 0, "id": "a"}, {"index": 0, "id": "b"}),
        ({"id": "a"}, {"id": "b"}),
        ({"index": 0}, {"index": 0}),
        ({"index": 0, "id": "a"}, {"index": 1, "id": "a"}),
    ],
    ids=["same index", "no index", "no ids", "same id"],
)
async def test_two_calls_stay_two_however_they_are_numbered(stub, fields):
    events = chat(
        chat_call('{"path": "x"}', "read_file", **fields[0]),
        chat_call('{"path":', "read_file", **fields[1]),
        chat_call(' "y"}', index=fields[1].get("index")),
    )
    calls = (await answer(stub, CHAT, events)).message.calls
    assert [call.arguments for call in calls] == ['{"path": "x"}', '{"path": "y"}']
    assert len({call.id for call in calls} - {""}) == 2


async def test_a_call_that_repeats_its_id_and_name_in_each_piece_is_one_call(stub):
    events = chat(*(chat_call(piece, "read_file", index=0, id="a") for piece in ('{"path"', ': "x"}')))
    (call,) = (await answer(stub, CHAT, events)).message.calls
    assert (call.name, call.arguments) == ("read_file", '{"path": "x"}')


@pytest.mark.parametrize(("sent", "read"), [("", "{}"), ({"path": "x"}, '{"path": "x"}'), ('{"pa', '{"pa')])
async def test_a_call_is_passed_on_although_the_finish_reason_is_stop(stub, sent, read):
    reply = await answer(stub, CHAT, chat(chat_call(sent, "read_file", index=0, id="a"), finish="stop"))
    assert ([call.arguments for call in reply.message.calls], reply.stop) == ([read], "end")


CUT = {
    CHAT: chat(chat_call('{"pa', "read_file", index=0, id="a"), finish="length"),
    RESPONSES: responses(call_item("a", '{"pa'), incomplete="max_output_tokens"),
    MESSAGES: messages(tool_block("a", '{"pa'), stop="max_tokens"),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_answer_cut_by_the_output_limit_says_so(stub, protocol):
    reply = await answer(stub, protocol, CUT[protocol])
    assert (reply.stop, reply.message.calls[0].arguments) == ("length", '{"pa')


async def test_a_response_that_spent_the_whole_limit_was_cut_whatever_its_status(stub):
    events = responses(message_item("Once upon"))
    events[-1]["response"]["usage"]["output_tokens"] = 1000
    assert (await answer(stub, RESPONSES, events)).stop == "length"


@pytest.mark.parametrize(
    ("protocol", "events"),
    [
        (CHAT, chat({"refusal": "No."})),
        (CHAT, chat({"content": "No."}, finish="content_filter")),
        (RESPONSES, responses(message_item("No.", "refusal"))),
        (RESPONSES, responses(message_item("No."), incomplete="content_filter")),
        (MESSAGES, messages(stop="refusal", stop_details={"type": "refusal", "explanation": "No."})),
    ],
)
async def test_a_refusal_keeps_its_words(stub, protocol, events):
    reply = await answer(stub, protocol, events)
    assert (reply.stop, reply.message.text) == ("refusal", "No.")


async def test_an_emoji_split_between_events_is_whole_and_half_of_one_can_be_saved(stub):
    events = chat({"content": "\ud83d"}, {"content": "\ude42 \ud83d"}, {"reasoning_content": "\ud83d"})
    assert resumed((await answer(stub, CHAT, events)).message).text == "🙂 \ufffd"


@pytest.mark.parametrize("missing", [slice(-1, None), slice(-3, -1)], ids=["no [DONE]", "no finish reason"])
async def test_either_end_mark_completes_a_chat_stream(stub, missing):
    events = list(HELLO[CHAT])
    del events[missing]
    assert (await answer(stub, CHAT, events)).message.text == "Hello"
    assert len(stub.requests) == 1


async def test_content_may_come_as_parts(stub):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    reply = await answer(stub, CHAT, chat({"content": [thought, {"type": "text", "text": "Yes."}]}))
    assert (reply.message.reasoning, reply.message.text) == ("Hm.", "Yes.")


async def test_responses_without_indexes_and_with_every_item_done_last(stub):
    events = [{k: v for k, v in event.items() if k != "output_index"} for event in WORKING[RESPONSES]]
    events[:-1] = sorted(events[:-1], key=lambda event: event["type"] == "response.output_item.done")
    assert await answer(stub, RESPONSES, events) == await answer(stub, RESPONSES, WORKING[RESPONSES])


async def test_a_response_that_comes_only_in_its_last_event(stub):
    message = (await answer(stub, RESPONSES, WORKING[RESPONSES][-1:])).message
    assert (message.text, [call.id for call in message.calls]) == ("Reading 東京\u2028🙂", ["a", "b"])


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_text_goes_back_under_its_own_name(stub, field):
    reply = await answer(stub, CHAT, chat({field: "Let me "}, {field: "see."}, {"content": "Yes."}))
    sent = next_request(CHAT, reply)["messages"][2]
    assert sent == {"role": "assistant", "content": "Yes.", field: "Let me see."}


async def test_reasoning_details_go_back_as_whole_blocks(stub):
    text = {"type": "reasoning.text", "index": 0, "format": "f"}
    sealed = {"type": "reasoning.encrypted", "index": 0, "id": "fn.read:0", "data": "abc"}
    pieces = [{**text, "text": "Let "}, {**text, "text": "me."}, {**text, "signature": "sig"}, sealed]
    deltas = [{"reasoning": piece.get("text"), "reasoning_details": [piece]} for piece in pieces]
    reply = await answer(stub, CHAT, chat(*deltas, chat_call("{}", "read_file", index=0, id="fn.read:0")))
    sent = next_request(CHAT, reply)["messages"][2]
    assert sent["reasoning_details"] == [{**text, "text": "Let me.", "signature": "sig"}, sealed]
    assert sent["tool_calls"][0]["id"] == "fn.read:0"
    assert reply.message.reasoning == "Let me."


async def test_extra_content_goes_back_on_its_call_and_its_message(stub):
    extra = {"google": {"thought_signature": "sig"}}
    signed, plain = (
        chat_call("{}", "read_file", id="a", extra_content=extra),
        chat_call("{}", "read_file", id="b"),
    )
    reply = await answer(stub, "gemini", chat(signed, plain, {"extra_content": {"other": 1}}))
    sent = next_request("gemini", reply)["messages"][2]
    assert [call.get("extra_content") for call in sent["tool_calls"]] == [extra, None]
    assert sent["extra_content"] == {"other": 1}


async def test_responses_items_go_back_in_order_with_their_ids_and_phase(stub):
    reply = await answer(stub, RESPONSES, WORKING[RESPONSES])
    assert next_request(RESPONSES, reply)["input"][1:5] == WORKING[RESPONSES][-1]["response"]["output"]


@pytest.mark.parametrize("maker", PROTOCOLS)
async def test_reasoning_goes_to_no_other_model(stub, maker):
    reply = await answer(stub, maker, WORKING[maker])
    assert "Two files." in json.dumps(next_request(maker, reply))
    others = [next_request(protocol, reply) for protocol in PROTOCOLS if protocol != maker]
    for sent in map(json.dumps, [*others, next_request(maker, reply, model="another")]):
        assert "Reading" in sent
        assert not any(word in sent for word in ("Two files.", "sealed", "hidden", "fc_a"))


async def test_unsigned_thinking_and_empty_text_blocks_are_left_out(stub):
    blocks = thinking_block("A.", "sig"), text_block(""), text_block("Yes."), thinking_block("Cut", None)
    reply = await answer(stub, MESSAGES, messages(*blocks, stop="max_tokens"))
    assert next_request(MESSAGES, reply)["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "A.", "signature": "sig"},
        {"type": "text", "text": "Yes."},
    ]


@pytest.mark.parametrize(
    "items",
    [
        (message_item("Yes."), reasoning_item("Hm", "sealed")),
        (reasoning_item("Hm", None), message_item("Yes.")),
    ],
    ids=["led to nothing", "not encrypted"],
)
async def test_reasoning_that_the_server_would_refuse_is_left_out(stub, items):
    reply = await answer(stub, RESPONSES, responses(*items))
    assert next_request(RESPONSES, reply)["input"][1:-1] == [
        {"type": "message", "role": "assistant", "content": "Yes."}
    ]


@pytest.mark.parametrize(
    ("protocol", "events"),
    [
        (CHAT, chat(chat_call("{}", "read_file", id="a"), finish="content_filter: PROHIBITED_CONTENT")),
        (CHAT, [*chat({"refusal": "No."}, chat_call("{}", "read_file", id="a"))[:-3], "[DONE]"]),
        (RESPONSES, responses(message_item("No.", "refusal"), call_item("a", "{}"))),
        (MESSAGES, messages(tool_block("a", "{}"), stop="refusal")),
    ],
)
async def test_a_refusal_with_a_call_in_it_is_a_refusal(stub, protocol, events):
    reply = await answer(stub, protocol, events)
    assert (reply.stop, len(reply.message.calls)) == ("refusal", 1)


async def test_a_call_that_spent_the_whole_limit_was_cut_whatever_the_finish_reason(stub):
    events = chat(chat_call('{"path": "x"}', "read_file", id="a"), finish="tool_calls")
    events[-2]["usage"] = {"prompt_tokens": 100, "completion_tokens": 1000}
    assert (await answer(stub, CHAT, events)).stop == "length"


async def test_a_later_finish_reason_does_not_hide_a_cut(stub):
    events = [*CUT[CHAT][:-2], *chat()[1:]]
    assert (await answer(stub, CHAT, events)).stop == "length"


SIGNED = {
    MESSAGES: WORKING[MESSAGES],
    CHAT: chat({"reasoning_details": [{"type": "reasoning.text", "signature": "sealed"}]}, {"content": "Reading"}),
}


@pytest.mark.parametrize("protocol", SIGNED)
@pytest.mark.parametrize(
    "change",
    [{"messages": (UserMessage("a summary"),)}, {"system": "Be kind."}, {"tools": (ToolSpec("other", "", {}),)}],
    ids=["compaction", "system prompt", "tools"],
)
async def test_signed_thinking_is_left_out_once_what_came_before_it_has_changed(stub, protocol, change):
    stale = resumed((await answer(stub, protocol, SIGNED[protocol])).message)
    asked = replace(request(), **change)
    play(stub, sse(SIGNED[protocol]).replace("sealed", "fresh"))
    asked = replace(asked, messages=(*asked.messages, stale, UserMessage("more")))
    fresh = resumed((await ask(stub, protocol, asked)).message)
    await ask(stub, protocol, replace(asked, messages=(*asked.messages, fresh)))  # a new provider, as after a resume
    sent = [json.dumps(each) for each in stub.requests[1:]]
    assert [[word in each for word in ("Reading", "sealed", "fresh")] for each in sent] == [[1, 0, 0], [1, 0, 1]]
