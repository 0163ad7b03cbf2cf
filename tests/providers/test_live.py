"""Against a real llama-server, whose base URL is in EVENER_LIVE_URL."""

import pytest

from evener_tui.protocol.messages import (
    Accepted,
    AssistantMessage,
    Request,
    TextDelta,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from evener_tui.providers.provider import ContextOverflow
from tests.providers.exchange import PICTURE, PROTOCOLS, READ, live_address, of_kind, opened

pytestmark = [pytest.mark.anyio, pytest.mark.live]


@pytest.fixture(params=PROTOCOLS)
async def model(request):
    async with opened(f"{request.param}/local", live_address("EVENER_LIVE_URL")) as provider:
        yield provider


async def send(model, *messages, tools=()):
    signals = []
    return await model.complete(Request("Be helpful.", messages, tools, 16), signals.append), signals


async def test_a_skill_is_read_and_an_answer_streams(model):
    question = UserMessage("Write a long story about a lighthouse.")
    alone, _ = await send(model, question)
    skill = UserMessage("Always mention the sea.\n" * 20)
    reply, signals = await send(model, question, skill)
    assert signals[0] == Accepted()
    assert "".join(delta.text for delta in of_kind(TextDelta, signals)) == reply.message.text != ""
    assert reply.usage.input_tokens >= alone.usage.input_tokens + 100
    assert reply.usage.cached_tokens > 0
    assert reply.stop == "length" or reply.usage.output_tokens < 16


@pytest.mark.parametrize("tools", [(READ,), ()], ids=["tools", "no tools"])
async def test_an_untidy_history_is_accepted(model, tools):
    calls = ToolCall("a.b:0", "read_file", '{"path": '), ToolCall("c", "read_file", "{}")
    history = UserMessage("hi"), AssistantMessage(calls=calls), ToolMessage("c", "", images=(PICTURE,))
    reply, _ = await send(model, *history, AssistantMessage(), AssistantMessage("cut "), tools=tools)
    assert reply.usage.output_tokens > 0


async def test_a_prompt_longer_than_the_reported_window_overflows(model):
    window = (await model.describe()).window
    with pytest.raises(ContextOverflow, match=str(window)) as caught:
        await send(model, UserMessage("word " * window))
    assert caught.value.window == window
