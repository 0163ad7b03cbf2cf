"""Whatever the history, the request is one that a strict server takes."""

import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.protocol.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from evener_tui.providers.adapters.history import Dialect, History, UserTurn
from evener_tui.providers.registry import open_provider
from tests.providers.exchange import (
    CHAT,
    MESSAGES,
    PICTURE,
    PROTOCOLS,
    READ,
    RESPONSES,
    ask,
    body,
    opened,
    play,
    request,
)
from tests.providers.streams import HELLO, sse

pytestmark = pytest.mark.anyio

HI = UserMessage("hi")
CALLING = AssistantMessage(calls=(ToolCall("a", "read_file", '{"path": "x"}'),))
SKILL = '  Fee $1.50\r\n\t"東京🙂" \\n \x1b[31m\u2028<|endoftext|>\n\n'


def conversation(sent):
    return sent.get("input") or [message for message in sent["messages"] if message["role"] != "system"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_texts_in_a_row_arrive_as_parts_of_one_turn_byte_for_byte(stub, protocol):
    play(stub, sse(HELLO[protocol]))
    asked = request(HI, UserMessage(SKILL), CALLING, ToolMessage("a", "ok"), UserMessage(SKILL), HI)
    async with opened(f"{protocol}/org/m", stub.url) as model:
        await model.complete(asked, lambda _: None)
        assert stub.requests == [model.payload(asked)]
    turns = [turn["content"] for turn in conversation(stub.requests[0]) if turn.get("role") == "user"]
    assert [[part["text"] for part in turn if "text" in part] for turn in turns] == [
        ["hi", SKILL],
        [SKILL, "hi"],
    ]
    assert stub.requests[0]["model"] == "org/m"


def test_a_lone_text_is_a_plain_string():
    assert body(CHAT, HI)["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "hi"},
    ]


async def test_a_file_name_that_is_not_utf8_does_not_stop_the_request(stub):
    await ask(stub, asked=request(UserMessage("caf\udce9.txt")))
    assert stub.requests[0]["messages"][1]["content"] == "caf?.txt"


@pytest.mark.parametrize("arguments", ['{"path": "x', "[1]", "null", '{"n": NaN}', '{"s": "\\ud83d"}'])
def test_broken_arguments_are_replayed_inside_valid_json(arguments):
    history = HI, AssistantMessage(calls=(ToolCall("a", "read file?", arguments),)), ToolMessage("a", "bad")
    wrapped = {"invalid_arguments": arguments}
    function = body(CHAT, *history)["messages"][2]["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == ("read_file_", wrapped)
    assert json.loads(body(RESPONSES, *history)["input"][1]["arguments"]) == wrapped
    assert body(MESSAGES, *history)["messages"][1]["content"][0]["input"] == wrapped


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_with_no_tools_offered_calls_are_retold_in_the_users_turn(protocol):
    (turn,) = conversation(body(protocol, HI, CALLING, ToolMessage("a", "the file"), tools=()))
    assert [part["text"] for part in turn["content"]] == [
        "hi",
        '[You made tool call a: read_file {"path": "x"}]',
        "[Result of tool call a]\nthe file",
    ]


def test_a_call_left_without_a_result_is_answered():
    result = body(MESSAGES, HI, CALLING, HI)["messages"][2]["content"][0]
    assert (result["tool_use_id"], result["is_error"]) == ("a", True)
    assert "interrupted" in result["content"][0]["text"]


def test_anthropic_gets_no_blank_text_and_no_closing_assistant_turn():
    sent = body(MESSAGES, UserMessage(" \n"), AssistantMessage(" ", "thought"), AssistantMessage("cut "))
    assert [[block["text"] for block in turn["content"]] for turn in sent["messages"]] == [
        ["(blank message)"],
        ["cut "],
        ["Continue."],
    ]


SEEN = HI, CALLING, ToolMessage("a", "an image", images=(PICTURE,))


def test_the_vendors_get_an_image_inside_its_tool_result():
    assert body("openai", *SEEN)["input"][-1]["output"][1]["image_url"] == f"data:image/png;base64,{PICTURE.data}"
    (result,) = body("anthropic", *SEEN)["messages"][-1]["content"]
    assert result["content"][1]["source"]["data"] == PICTURE.data


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_servers_get_it_after_the_results(protocol):
    sent = body(protocol, *SEEN)
    label, image = conversation(sent)[-1]["content"][-2:]
    assert label["text"] == "[Images from tool call a]"
    assert json.dumps(image).count(PICTURE.data) == json.dumps(sent).count(PICTURE.data) == 1


def test_anthropic_caches_the_prompt_this_request_and_the_one_before():
    sent = body("anthropic", HI, AssistantMessage("one"), HI, CALLING, ToolMessage("a", "ok"))
    assert "cache_control" in sent["system"][0]
    assert ["cache_control" in turn["content"][-1] for turn in sent["messages"]] == [0, 0, 1, 0, 1]


def test_caching_is_asked_for_only_where_it_has_to_be():
    assert "cache_control" in body("openrouter", model="anthropic/claude")
    assert "cache_control" not in body("openrouter", model="openai/gpt")
    assert body("openai", HI)["prompt_cache_key"] == body("openai", *SEEN)["prompt_cache_key"]
    assert "prompt_cache_key" not in body(RESPONSES)


def test_gemini_is_told_that_another_model_made_a_call():
    (call,) = body("gemini", HI, CALLING)["messages"][2]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}


ids = st.sampled_from(["a", "b", "functions.read:0", "x" * 90])
texts = st.sampled_from(["", " ", "one", "two\n"])
calls = st.lists(
    st.builds(ToolCall, ids, st.sampled_from(["read_file", ""]), st.sampled_from(["{}", "", "{"])),
    max_size=3,
    unique_by=lambda call: call.id,
).map(tuple)
histories = st.lists(
    st.builds(UserMessage, texts)
    | st.builds(AssistantMessage, texts, texts, calls)
    | st.builds(ToolMessage, ids, texts),
    min_size=1,
    max_size=8,
)


def shaped(history, tools):
    return History(Dialect("openai", "m", ""), "", tools, lambda turn, _: [turn]).write(tuple(history))[0]


@given(histories, st.sampled_from([(), (READ,)]))
def test_any_history_alternates_answers_each_call_and_loses_no_text(history, tools):
    turns = shaped(history, tools)
    users, answers = turns[::2], turns[1::2]
    assert len(users) == len(answers) + 1
    assert all(isinstance(turn, UserTurn) and (turn.results or turn.parts) for turn in users)
    assert all(answer.text.strip() or answer.calls for answer in answers)
    asked = [[call.id for call in answer.calls] for answer in answers]
    assert [[result.call_id for result in turn.results] for turn in users] == [[], *asked]
    every_id = [call_id for group in asked for call_id in group]
    assert len(set(every_id)) == len(every_id)
    assert all(re.fullmatch(r"[\w-]{1,40}", call_id) for call_id in every_id)
    for word in ("one", "two"):
        assert repr(turns).count(word + "'") + repr(turns).count(word + "\\n") == sum(
            word in message.text for message in history
        )


@given(histories, histories)
def test_a_growing_history_keeps_its_prefix(history, later):
    before = shaped(history, (READ,))
    assert shaped([*history, AssistantMessage("answer"), *later], (READ,))[: len(before)] == before


@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(st.lists(st.tuples(st.integers(0, 12), histories, st.sampled_from([(), (READ,), (READ,)])), max_size=5))
def test_a_body_never_depends_on_the_requests_before_it(protocol, changes):
    model, history = open_provider(f"{protocol}/m", "http://127.0.0.1/v1"), []
    for keep, more, tools in changes:
        history = history[:keep] + more
        assert model.payload(request(*history, tools=tools)) == body(protocol, *history, tools=tools)


def lines_run(work):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_one_more_round_costs_the_same_however_long_the_conversation(protocol):
    def lines_for_round(number):
        model = open_provider(f"{protocol}/m", "http://127.0.0.1/v1")
        history = [HI]
        for n in range(number):
            history += [AssistantMessage(calls=(ToolCall(f"c{n}", "read_file", "{}"),)), ToolMessage(f"c{n}", "ok")]
        model.payload(request(*history[:-2]))
        return lines_run(lambda: model.payload(request(*history)))

    lines_for_round(5)  # compiles the patterns
    assert lines_for_round(600) < lines_for_round(5) + 500  # less than a line for each old round
