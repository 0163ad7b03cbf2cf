"""What models write into their text when the server does not take it out."""

import pytest

from evener_tui.protocol.messages import ReasoningDelta, TextDelta
from tests.providers.exchange import CHAT, ask, of_kind, play, request
from tests.providers.streams import chat, sse
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

CALL = '{"name": "read_file", "arguments": {"path": "x"}}'


async def warnings(stub, delta, asked=None, finish="stop"):
    play(stub, sse(chat(delta, finish=finish)))
    reply = await ask(stub, CHAT, asked)
    assert (reply.message.calls, reply.message.text) == ((), delta.get("content", ""))
    return [warning.code for warning in reply.warnings]


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{CALL}</tool_call>",
        f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>",
        "<function=read_file>\n<parameter=path>x</parameter>\n</function>",
        "<tool_call>read_file\n<arg_key>path</arg_key>",
        f"[TOOL_CALLS][{CALL}]",
        CALL,
        f"```json\n{CALL}\n```",
    ],
)
async def test_a_call_written_as_text_is_not_run_and_is_warned_of(stub, text):
    assert await warnings(stub, {"content": text}) == ["unparsed_call"]
    assert await warnings(stub, {"reasoning_content": text}) == ["unparsed_call"]
    assert await warnings(stub, {"content": text}, request(tools=())) == []
    assert await warnings(stub, {"content": text}, finish="length") == []


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps calls in <tool_call> tags.",
        f"It looks like `<tool_call>{CALL}</tool_call>`.",
        f"Like this:\n```\n<tool_call>{CALL}</tool_call>\n```",
        '{"name": "Ada", "arguments": []}',
    ],
)
async def test_talk_about_calls_is_left_alone(stub, text):
    assert await warnings(stub, {"content": text}) == []


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
@pytest.mark.parametrize(
    ("content", "reasoning", "answer"),
    [
        ("<think>hmm</think>\n\nfix: typo", "hmm", "fix: typo"),
        ("\n<think>\na < b </thi\n</think>\n\n    code <think>", "a < b </thi\n", "    code <think>"),
        ("<think>\n\n</think>\n\nYes", "", "Yes"),
        ("<thought>hmm</thought> Yes", "hmm", " Yes"),
        ("[THINK]hmm[/THINK]Yes", "hmm", "Yes"),
        ("<think>cut off </", "cut off </", ""),
        ("Use <think>x</think> tags", "", "Use <think>x</think> tags"),
        (" <thinker>", "", " <thinker>"),
        ("<thi", "", "<thi"),
    ],
)
async def test_thinking_at_the_start_of_the_content_is_not_the_answer(stub, size, content, reasoning, answer):
    play(stub, Reply(content, chunk_chars=size))
    signals = []
    message = (await ask(stub, signals=signals)).message
    assert (message.reasoning, message.text) == (reasoning, answer)
    streamed = ["".join(delta.text for delta in of_kind(kind, signals)) for kind in (ReasoningDelta, TextDelta)]
    assert streamed == [reasoning, answer]


@pytest.mark.parametrize(
    ("content", "reasoning", "answer"),
    [
        ("hmm\n</think>\n\nfix: typo", "hmm", "fix: typo"),
        ("It ends at </think> always", "", "It ends at </think> always"),
        ("So:\n```\n</think>\n```", "", "So:\n```\n</think>\n```"),
        ("So:\n<think>\nx\n</think>\ny", "", "So:\n<think>\nx\n</think>\ny"),
    ],
)
async def test_thinking_whose_opening_tag_was_in_the_prompt(stub, content, reasoning, answer):
    play(stub, Reply(content))
    message = (await ask(stub)).message
    assert (message.reasoning, message.text) == (reasoning, answer)
