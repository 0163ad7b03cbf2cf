"""What Claude needs that other models do not: cache marks, a limit on images, and a way to show its notes."""

import json

import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming

from evener_tui.protocol.messages import AssistantMessage, Image, ReasoningDelta, ToolCall, ToolMessage, UserMessage
from tests.providers.exchange import CHAT, MESSAGES, PROTOCOLS, ask, body, configure, of_kind, opened, play, request
from tests.providers.streams import HELLO, messages, sse, text_block, thinking_block, tool_block
from tests.providers.test_sdk_agreement import fits
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

MANY = "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels"


def reading(*images):
    history = [UserMessage("look")]
    for n, data in enumerate(images):
        history += [AssistantMessage(calls=(ToolCall(f"c{n}", "read_file", "{}"),))]
        history += [ToolMessage(f"c{n}", "read", images=(Image("image/png", data, "shot.png"),))]
    return history


def images_in(sent):
    parts = (part for message in sent["messages"] for part in message["content"])
    return [part["source"]["data"] for part in parts if part["type"] == "image"]


def test_a_gateway_gets_marks_for_claude_only():
    sent = body(CHAT, *reading("a", "b"), model="anthropic/claude-sonnet-5-5")["messages"]
    assert [at for at, message in enumerate(sent) if "cache_control" in json.dumps(message)] == [0, 4, 7]
    assert "cache_control" not in json.dumps(body(CHAT, model="qwen3"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_gateway_that_refuses_marks_is_asked_once(stub, protocol):
    play(stub, Reply(status=400, error="cache_control: Extra inputs are not permitted"), sse(HELLO[protocol]))
    async with opened(f"{protocol}/anthropic/claude-sonnet-5-5", stub.url) as model:
        for _ in range(2):
            await model.complete(request(), lambda _: None)
    assert ["cache_control" in json.dumps(each) for each in stub.requests] == [True, False, False]


@pytest.mark.parametrize("alike", [False, True], ids=["different", "identical"])
@pytest.mark.parametrize(
    ("status", "error"), [(400, MANY), (400, "Too much media: 0 document pages + 21 images > 20"), (413, "Too large")]
)
async def test_too_many_images_cost_the_oldest(stub, status, error, alike):
    shots = [f"{0 if alike else n:04}" * 500 for n in range(21)]
    refusal, hello = Reply(status=status, error=error), Reply(raw=sse(HELLO[MESSAGES]))
    stub.script = lambda sent: refusal if len(images_in(sent)) > 20 else hello
    await ask(stub, MESSAGES, request(*reading(*shots)))
    assert [images_in(each) for each in stub.requests] == [shots, shots[10:]]
    assert json.dumps(stub.requests[1]).count("shot.png is left out") == 10


@pytest.mark.parametrize("error", ["image exceeds 5 MB maximum", "Could not process image"])
async def test_one_bad_image_costs_no_other(stub, error):
    play(stub, Reply(status=400, error=error), sse(HELLO[MESSAGES]))
    await ask(stub, MESSAGES, request(*reading("long and good", "bad")))
    assert images_in(stub.requests[1]) == ["long and good"]


async def test_a_note_before_a_call_is_shown_and_goes_back_as_thinking(stub):
    configure(f'providers.anthropic = {{ base_url = "{stub.url}", headers = {{ anthropic-beta = "mine" }} }}')
    blocks = text_block("Right."), thinking_block("", "s1"), thinking_block("Now the tests.", "s2")
    play(stub, sse(messages(*blocks, tool_block("a", "{}"), stop="tool_use")))
    signals = []
    async with opened("anthropic/claude-sonnet-5-5") as model:
        answer = (await model.complete(request(), signals.append)).message
        later = model.payload(request(UserMessage("hi"), answer))
    assert (answer.text, answer.reasoning, of_kind(ReasoningDelta, signals)) == ("Right.\n\nNow the tests.", "", [])
    assert stub.headers[0]["anthropic-beta"] == "mine,thinking-display-updates-2026-08-18"
    assert [block.get("thinking") for block in later["messages"][1]["content"]] == [None, "", "Now the tests.", None]
    assert fits(later, MessageCreateParamsStreaming)


async def test_without_the_beta_thinking_is_reasoning(stub):
    refusal = Reply(status=400, error="thinking.adaptive.display: Input should be 'summarized' or 'omitted'")
    play(stub, refusal, sse(messages(thinking_block("Hm.", "s"), text_block("Hello"))))
    async with opened("anthropic/claude-sonnet-5-5", stub.url) as model:
        answer = (await model.complete(request(), lambda _: None)).message
    assert (answer.text, answer.reasoning, "anthropic-beta" in stub.headers[1]) == ("Hello", "Hm.", False)
    assert body("anthropic", model="claude-sonnet-4-5-20250929")["thinking"]["display"] == "summarized"
