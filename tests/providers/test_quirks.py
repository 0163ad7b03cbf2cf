"""What users of other clients have reported of real servers. Each test names its report."""

import json

import pytest
from msgspec.structs import replace

from evener_tui.protocol.messages import Accepted, AssistantMessage, Retrying, ToolCall, ToolMessage, UserMessage
from evener_tui.providers.provider import ContextOverflow, ProviderError
from tests.providers.exchange import CHAT, MESSAGES, ask, of_kind, opened, play, request
from tests.providers.streams import HELLO, WORKING, chat, chat_call, sse
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

CALLED = UserMessage("hi"), AssistantMessage(calls=(ToolCall("a", "read_file", "{}"),)), ToolMessage("a", "ok")
PATH = '{"path": "x"}'


@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        (["{}", '{"path"', ': "x"}'], PATH),  # https://github.com/openai/openai-agents-js/pull/712
        (['{"path"', ': "x"}', PATH], PATH),  # https://github.com/lidge-jun/opencodex/issues/361
        (['{"pa', '{"path":', PATH], PATH),  # https://github.com/decolua/9router/pull/2869
        (['{"a": ', '{"a": 1}', "}"], '{"a": {"a": 1}}'),
        ([PATH, '{"path": "y"}'], PATH + '{"path": "y"}'),
    ],
    ids=["a placeholder first", "repeated", "cumulative", "nested", "two that differ"],
)
async def test_arguments_that_are_sent_more_than_once_are_read_once(stub, pieces, arguments):
    deltas = [chat_call("", "read_file", index=0, id="a"), *(chat_call(piece, index=0) for piece in pieces)]
    play(stub, sse(chat(*deltas)))
    assert [call.arguments for call in (await ask(stub)).message.calls] == [arguments]


async def test_the_end_of_a_cut_call_is_not_taken_for_all_of_it(stub):
    play(stub, sse(chat(chat_call('{"a": ', "read_file", index=0), chat_call('{"a": 1}', index=0), finish="length")))
    assert (await ask(stub)).message.calls[0].arguments == '{"a": {"a": 1}'


async def test_an_overflow_in_a_field_named_error(stub):
    """https://github.com/coddy-project/coddy-agent/pull/106"""
    play(stub, 'error: {"code":400,"message":"the request exceeds the available context size"}\n\ndata: [DONE]\n\n')
    with pytest.raises(ContextOverflow):
        await ask(stub)


async def test_chunks_with_nothing_but_a_content_filters_results(stub):
    """https://github.com/openai/openai-python/issues/1677"""
    first = {"choices": [], "prompt_filter_results": [{"prompt_index": 0}], "usage": None}
    last = {"choices": [{"index": 0, "finish_reason": None, "content_filter_offsets": {}}], "usage": None}
    play(stub, sse([first, *HELLO[CHAT][:-1], last, "[DONE]"]))
    reply = await ask(stub)
    assert (reply.message.text, reply.stop, reply.usage.input_tokens) == ("Hello", "end", 100)


async def test_unescaped_line_separators_inside_an_event(stub):
    """https://github.com/Soju06/codex-lb/issues/1010"""
    text = "a\u2028b\u2029c\u0085d"
    play(stub, sse(chat({"content": "TEXT"})).replace("TEXT", text))
    assert (await ask(stub)).message.text == text


@pytest.mark.parametrize("reason", ["abort", "network_error", "insufficient_system_resource"])
async def test_an_answer_that_the_engine_broke_off_is_tried_again(stub, reason):
    """https://github.com/vllm-project/vllm/issues/57082"""
    play(stub, sse(chat({"content": "Hel"}, finish=reason)), sse(HELLO[CHAT]))
    assert (await ask(stub)).message.text == "Hello"


@pytest.mark.parametrize(
    "error",
    [
        # https://github.com/groq/groq-typescript/issues/28
        {"message": "Failed to call a function. Please adjust your prompt.", "code": "tool_use_failed"},
        # https://github.com/ollama/ollama/issues/17638, here with a file's text that reads like an overflow
        'error parsing tool call: raw=\'{"content":"prompt is too long"}]\'',
    ],
)
async def test_a_call_that_the_server_could_not_parse_is_tried_again(stub, error):
    play(stub, sse([{"error": error}]), sse(HELLO[CHAT]))
    assert (await ask(stub)).message.text == "Hello"


async def test_an_empty_stream_for_a_prompt_that_is_too_long_is_no_acceptance(stub):
    """https://github.com/lmstudio-ai/lmstudio-bug-tracker/issues/2339"""
    stub.window, signals = 64, []
    play(stub, sse(chat()))  # it counts 100 tokens
    async with opened(f"{CHAT}/m", stub.url) as model:
        await model.describe()
        with pytest.raises(ContextOverflow):
            await model.complete(request(), signals.append)
    assert of_kind(Accepted, signals) == []


async def test_a_server_that_refuses_null_content(stub):
    """https://github.com/lmstudio-ai/lmstudio-bug-tracker/issues/261"""
    refusal = Reply(status=400, error="Invalid 'content': 'content' field must be a string or an array of objects.")
    stub.script = lambda sent: refusal if sent["messages"][2]["content"] is None else Reply()
    assert (await ask(stub, asked=request(*CALLED))).message.text == "ok"


@pytest.mark.parametrize(
    "error",
    [
        # https://github.com/MoonshotAI/kimi-agent-sdk/issues/169
        {"message": "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2"},
        # https://github.com/suyiiyii/AutoGLM-GUI/issues/396
        {"message": "Param Incorrect", "param": "The reasoning_content in the thinking mode must be passed back"},
    ],
)
async def test_a_server_that_wants_reasoning_with_each_past_call(stub, error):
    refusal = Reply(status=400, raw=json.dumps({"error": error}))
    stub.script = lambda sent: Reply() if sent["messages"][2].get("reasoning_content") else refusal
    assert (await ask(stub, asked=request(*CALLED))).message.text == "ok"


async def test_such_a_server_gets_its_thinking_back_even_after_a_compaction(stub):
    play(stub, sse(WORKING[MESSAGES]))
    answer = (await ask(stub, MESSAGES)).message
    play(stub, Reply(status=400, error="The thinking in the thinking mode must be passed back"), sse(HELLO[MESSAGES]))
    await ask(stub, MESSAGES, request(UserMessage("a summary"), answer))
    assert ["sealed" in json.dumps(sent) for sent in stub.requests[1:]] == [False, True]


def limits_asked(stub):
    return [sent["max_tokens"] for sent in stub.requests]


@pytest.mark.parametrize(
    ("status", "words", "limit"),
    [
        # https://github.com/BerriAI/litellm/issues/5198
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", 4096),
        # https://github.com/QwenLM/qwen-code/issues/73
        (402, "This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can "
              "only afford 9000.", 4500),
        (400, "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for m", 8192),
        (400, "max_tokens is too large: 64000. This model supports at most 16384 completion tokens", 16384),
        (400, "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less", 8192),
    ],
)  # fmt: skip
async def test_an_output_limit_that_the_server_states_is_kept_to(stub, status, words, limit):
    play(stub, Reply(status=status, error=words), Reply())
    signals = []
    async with opened(f"{CHAT}/m", stub.url) as model:
        for _ in range(2):
            await model.complete(replace(request(), max_output_tokens=64_000), signals.append)
    assert limits_asked(stub) == [64_000, limit, limit]
    assert [f"{limit:,}" in retry.reason for retry in of_kind(Retrying, signals)] == [True]


async def test_credit_for_next_to_nothing_is_no_credit(stub):
    play(
        stub, Reply(status=402, error="Use fewer max_tokens. You requested up to 1000 tokens, but can only afford 222")
    )
    with pytest.raises(ProviderError, match="Add credit"):
        await ask(stub)
    assert len(stub.requests) == 1


@pytest.mark.parametrize(
    ("known_window", "prompt", "limits", "fits"),
    [
        (32_768, 14_000, [20_000, 10_000], True),
        (32_768, 30_000, [20_000, 10_000, 5000, 4096], False),
        (None, 14_000, [20_000], False),
    ],
    ids=["room for less", "no room", "the window is news"],
)
async def test_a_server_that_counts_the_output_limit_against_the_window(stub, known_window, prompt, limits, fits):
    """https://github.com/vllm-project/vllm/issues/3851"""
    words = (
        "This model's maximum context length is 32768 tokens. Please reduce the length of the messages or completion."
    )
    stub.script = lambda sent: Reply(status=400, error=words) if prompt + sent["max_tokens"] > 32_768 else Reply()
    async with opened(f"{CHAT}/m", stub.url, known_window) as model:
        try:
            outcome = (await model.complete(replace(request(), max_output_tokens=20_000), lambda _: None)).message.text
        except ContextOverflow as overflow:
            outcome = overflow.window
    assert (limits_asked(stub), outcome) == (limits, "ok" if fits else 32_768)
