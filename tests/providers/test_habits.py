"""What models write into their text when the server does not take it out."""

import pytest

from tests.providers.exchange import CHAT, ask, play, request
from tests.providers.streams import chat, sse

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
