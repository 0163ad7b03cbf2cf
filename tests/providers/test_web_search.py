"""The providers' own web search: what is sent, shown, costed and sent back."""

import json

import pytest
from msgspec.structs import replace

from evener_tui.protocol.messages import Searched, ToolMessage, UserMessage
from tests.providers.exchange import MESSAGES, RESPONSES, of_kind, opened, play, request, resumed
from tests.providers.streams import HELLO, SEARCH, SEARCH_RESULT, SEARCHING, messages, sse, text_block, tool_block
from tests.providers.test_sdk_agreement import REQUEST_TYPES, final_message, fits
from tests.support.model_server import Reply

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("vendors")]

MODELS = {MESSAGES: "anthropic/claude-opus-4-6", RESPONSES: "openai/gpt-6.2-sol"}
FOUND = Searched('Searched the web for "tide tables" · example.com', ("https://example.com/tides",))
CITED = Searched("Source: https://example.com/tides")


def searching(*history):
    return replace(request(UserMessage("hi"), *history), web_search=True)


@pytest.mark.parametrize("protocol", MODELS)
async def test_a_search_is_shown_costed_and_sent_back_in_the_sdks_types(stub, protocol):
    play(stub, sse(SEARCHING[protocol]), sse(HELLO[protocol]))
    signals = []
    async with opened(MODELS[protocol]) as model:
        reply = await model.complete(searching(), signals.append)
        plain = await model.complete(searching(resumed(reply.message), UserMessage("more")), signals.append)
        assert "web_search" not in json.dumps(model.payload(request()))
    assert of_kind(Searched, signals) == [FOUND, CITED]
    assert reply.usage.cost_usd - plain.usage.cost_usd == pytest.approx(0.01)
    assert all(fits(each, REQUEST_TYPES[protocol]) for each in stub.requests)
    assert "web_search" in stub.requests[0]["tools"][-1]["type"]
    assert "https://example.com/tides" in json.dumps(stub.requests[1])


async def test_anthropics_blocks_go_back_as_the_sdk_built_them(stub):
    play(stub, sse(SEARCHING[MESSAGES]))
    async with opened(MODELS[MESSAGES]) as model:
        answer = (await model.complete(searching(), lambda _: None)).message
        sent = model.payload(searching(answer))["messages"][1]["content"]
        assert "server_tool_use" not in json.dumps(model.payload(request(UserMessage("hi"), answer)))
    assert sent == [block.model_dump(exclude_none=True) for block in final_message(stub.url).content]
    assert answer.text == "Looking.\n\nIt is high at noon."


async def test_a_paused_answer_goes_on_and_both_parts_are_costed(stub):
    play(stub, sse(messages(SEARCH, stop="pause_turn")), sse(messages(SEARCH_RESULT, text_block("Noon."))))
    signals = []
    async with opened(MODELS[MESSAGES]) as model:
        reply = await model.complete(searching(), signals.append)
    first, second = stub.requests
    assert (second["tools"], second["messages"][-1]["content"][0]["input"]) == (
        first["tools"],
        {"query": "tide tables"},
    )
    assert (reply.message.text, reply.stop, reply.usage.input_tokens) == ("Noon.", "end", 200)
    assert of_kind(Searched, signals) == [FOUND]


async def test_an_answer_that_always_pauses_has_an_end(stub):
    play(stub, sse(messages(text_block("Hm."), stop="pause_turn")))
    async with opened(MODELS[MESSAGES]) as model:
        assert (await model.complete(searching(), lambda _: None)).stop == "length"
    assert len(stub.requests) == 6


async def test_a_search_beside_a_call_waits_only_if_results_alone_follow(stub):
    failed = {**SEARCH_RESULT[0], "content": {"type": "web_search_tool_result_error", "error_code": "unavailable"}}
    play(stub, sse(messages(SEARCH, tool_block("a", "{}"), stop="tool_use")), sse(messages((failed, []))))
    signals = []
    async with opened(MODELS[MESSAGES]) as model:
        history = [(await model.complete(searching(), signals.append)).message, ToolMessage("a", "read")]
        await model.complete(searching(*history), signals.append)
        assert "server_tool_use" not in json.dumps(model.payload(searching(*history, UserMessage("steering"))))
    assert of_kind(Searched, signals) == [Searched('Searched the web for "tide tables", which failed: unavailable.')]


@pytest.mark.parametrize(
    ("protocol", "status", "error"),
    [
        (MESSAGES, 400, "Web search is not enabled for this organization."),
        (RESPONSES, 400, "Hosted tool 'web_search' is not supported with this model."),
        (RESPONSES, 403, "This project may not use web_search."),
    ],
)
async def test_a_refusal_is_met_once(stub, protocol, status, error):
    play(stub, Reply(status=status, error=error), sse(HELLO[protocol]))
    async with opened(MODELS[protocol]) as model:
        for _ in range(2):
            assert (await model.complete(searching(), lambda _: None)).message.text == "Hello"
    assert ["web_search" in json.dumps(each) for each in stub.requests] == [True, False, False]
