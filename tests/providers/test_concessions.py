"""A server that refuses one feature gets the request again without it, and the user hears of it."""

import json
import re

import pytest
from msgspec.structs import replace

from evener_tui.protocol.messages import AssistantMessage, Image, Retrying, ToolCall, ToolMessage, UserMessage
from evener_tui.providers.provider import ProviderError
from tests.providers.exchange import CHAT, MESSAGES, PICTURE, RESPONSES, ask, configure, of_kind, opened, play, request
from tests.providers.streams import HELLO, WORKING, sse
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

HISTORY = (
    UserMessage("look", (PICTURE,)),
    AssistantMessage(calls=(ToolCall("call_1", "read_file", "{}"),)),
    ToolMessage("call_1", "ok"),
    UserMessage("a skill"),
)


def holds(text):
    return lambda sent: text in json.dumps(sent)


def user_follows_tool(sent):
    return "tool user" in " ".join(message["role"] for message in sent["messages"])


def long_ids(sent):
    return not re.fullmatch("[a-z0-9]{9}", sent["messages"][3]["tool_call_id"])


@pytest.mark.parametrize(
    ("provider", "offends", "complaint"),
    [
        (CHAT, user_follows_tool, "Unexpected role 'user' after role 'tool'"),
        (CHAT, user_follows_tool, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (CHAT, long_ids, "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."),
        (CHAT, holds('"max_tokens"'), "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        (CHAT, holds("stream_options"), "Unrecognized request argument supplied: stream_options"),
        (CHAT, holds(PICTURE.data), "image input is not supported - hint: provide the mmproj"),
        (CHAT, holds(PICTURE.data), "No endpoints found that support image input"),
        (CHAT, holds('"tools"'), '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        (CHAT, holds('"tools"'), "No endpoints found that support tool use."),
        ("anthropic", holds("adaptive"), "adaptive thinking is not supported on this model"),
        ("openai", holds('"summary"'), "Your organization must be verified to generate reasoning summaries."),
        ("openai", holds("encrypted_content"), "Encrypted content is not supported with this model."),
    ],
)
async def test_the_refused_feature_is_given_up_once(stub, provider, offends, complaint):
    hello = sse(HELLO[{"anthropic": MESSAGES, "openai": RESPONSES}.get(provider, CHAT)])
    stub.script = lambda sent: Reply(status=400, error=complaint) if offends(sent) else Reply(raw=hello)
    signals = []
    async with opened(f"{provider}/m", stub.url) as model:
        for _ in range(2):
            assert (await model.complete(request(*HISTORY), signals.append)).message.text == "Hello"
        assert model.payload(request(*HISTORY)) == stub.requests[-1]
    assert [(retry.delay, complaint in retry.reason) for retry in of_kind(Retrying, signals)] == [(0, True)]
    assert len(stub.requests) == 3
    assert holds("a skill")(stub.requests[-1])


async def test_an_effort_that_is_refused_is_given_up(stub):
    configure(f"providers.{CHAT}.models.m.takes_effort = true")
    play(stub, Reply(status=400, error="Unsupported value: 'reasoning_effort' does not support 'low'"), Reply())
    await ask(stub, asked=request(effort="low"))
    assert [sent.get("reasoning_effort") for sent in stub.requests] == ["low", None]


async def test_a_complaint_that_lasts_ends_the_request(stub):
    play(stub, Reply(status=400, error="stream_options are odd"))
    with pytest.raises(ProviderError, match="stream_options are odd"):
        await ask(stub)
    assert len(stub.requests) == 2


async def test_the_model_is_told_of_a_refused_image_and_the_next_is_still_sent(stub):
    play(stub, Reply(status=400, error="Could not process image"), Reply())
    async with opened(f"{CHAT}/m", stub.url) as model:
        await model.complete(request(*HISTORY), lambda _: None)
        later = model.payload(request(*HISTORY, UserMessage("and this", (Image("image/png", "bmV3"),))))
    assert "shot.png is left out" in later["messages"][1]["content"]
    assert holds("bmV3")(later)


@pytest.mark.parametrize(
    ("protocol", "complaint"),
    [
        (MESSAGES, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (RESPONSES, "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_stale_reasoning_is_left_out_and_new_reasoning_goes_back(stub, protocol, complaint):
    stream = sse(WORKING[protocol])
    play(stub, stream, Reply(status=400, error=complaint), stream.replace("sealed", "fresh"))
    async with opened(f"{protocol}/m", stub.url) as model:
        asked = request()
        for _ in range(2):
            answer = (await model.complete(asked, lambda _: None)).message
            asked = replace(asked, messages=(*asked.messages, answer))
        later = model.payload(asked)
    assert [holds("sealed")(sent) for sent in (*stub.requests[1:], later)] == [True, False, False]
    assert holds("fresh")(later)
