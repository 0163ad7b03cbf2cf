"""The vendors' SDKs are the oracle: for what a stream means, and for what a request may hold."""

import collections.abc
import json
import types
import typing

import anthropic
import openai
import pytest
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from evener_tui.protocol.messages import AssistantMessage, ToolCall, ToolMessage, Usage, UserMessage
from evener_tui.providers.provider import ProviderError
from evener_tui.tools.builtin import BUILTIN
from tests.providers.exchange import (
    CHAT,
    MESSAGES,
    PICTURE,
    PROTOCOLS,
    READ,
    RESPONSES,
    ask,
    body,
    configure,
    play,
    request,
)
from tests.providers.streams import WORKING, sse

pytestmark = pytest.mark.anyio

HI = [{"role": "user", "content": "hi"}]


def chat_by_sdk(url):
    with (
        openai.OpenAI(base_url=url, api_key="x") as client,
        client.chat.completions.stream(model="m", messages=HI) as stream,
    ):
        final = stream.get_final_completion()
    message, usage = final.choices[0].message, final.usage
    calls = [(call.id, call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls]
    cache = usage.prompt_tokens_details
    counts = Usage(usage.prompt_tokens, usage.completion_tokens, cache.cached_tokens, cache.cache_write_tokens)
    return message.content, message.reasoning_content, calls, counts


def responses_by_sdk(url):
    with (
        openai.OpenAI(base_url=url, api_key="x") as client,
        client.responses.stream(model="m", input="hi") as stream,
    ):
        final = stream.get_final_response()
    reasoning = "".join(part.text for item in final.output if item.type == "reasoning" for part in item.summary)
    calls = [(i.call_id, i.name, json.loads(i.arguments)) for i in final.output if i.type == "function_call"]
    usage = final.usage
    cache = usage.input_tokens_details
    counts = Usage(usage.input_tokens, usage.output_tokens, cache.cached_tokens, cache.cache_write_tokens)
    return final.output_text, reasoning, calls, counts


def final_message(url):
    with (
        anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="x") as client,
        client.messages.stream(model="m", messages=HI, max_tokens=10) as stream,
    ):
        return stream.get_final_message()


def messages_by_sdk(url):
    final = final_message(url)
    usage = final.usage
    prompt = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
    return (
        "".join(block.text for block in final.content if block.type == "text"),
        "".join(block.thinking for block in final.content if block.type == "thinking"),
        [(block.id, block.name, block.input) for block in final.content if block.type == "tool_use"],
        Usage(prompt, usage.output_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens),
    )


BY_SDK = {CHAT: chat_by_sdk, RESPONSES: responses_by_sdk, MESSAGES: messages_by_sdk}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_stream_means_what_the_sdk_says(stub, protocol):
    play(stub, sse(WORKING[protocol]))
    reply = await ask(stub, protocol)
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in reply.message.calls]
    assert len(calls) == 2
    assert (reply.message.text, reply.message.reasoning, calls, reply.usage) == BY_SDK[protocol](stub.url)
    assert stub.paths[0] == stub.paths[1]


async def test_an_anthropic_answer_goes_back_as_the_sdk_built_it(stub):
    play(stub, sse(WORKING[MESSAGES]))
    reply = await ask(stub, MESSAGES)
    blocks = [block.model_dump(exclude_none=True) for block in final_message(stub.url).content]
    assert body(MESSAGES, UserMessage("hi"), reply.message)["messages"][1]["content"] == blocks


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_error_in_a_stream_is_one_for_the_sdk_too(stub, protocol):
    error = {"error": {"type": "invalid_request_error", "message": "No such luck"}}
    play(stub, sse([*WORKING[protocol][:3], error if protocol == CHAT else {"type": "error", **error}]))
    with pytest.raises(ProviderError, match="No such luck"):
        await ask(stub, protocol)
    with pytest.raises((openai.APIError, anthropic.APIError), match="No such luck"):
        BY_SDK[protocol](stub.url)


def fits(value, kind):
    """Whether JSON is of an SDK's type. Pydantic would allow unknown keys, and not look into iterables."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if typing_extensions.is_typeddict(kind):
        fields = typing.get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if typing.get_origin(field) is typing.Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= fields.keys()
            and all(fits(part, fields[name]) for name, part in value.items())
        )
    if origin in (typing.Required, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in arguments
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(fits(part, arguments[0]) for part in value)
    return isinstance(value, origin or kind)


REQUEST_TYPES = {
    CHAT: CompletionCreateParamsStreaming,
    RESPONSES: ResponseCreateParamsStreaming,
    "openai": ResponseCreateParamsStreaming,
    MESSAGES: MessageCreateParamsStreaming,
    "anthropic": MessageCreateParamsStreaming,
}


@pytest.mark.parametrize("tools", [(READ, *(each.spec for each in BUILTIN[1:])), ()], ids=["tools", "no tools"])
@pytest.mark.parametrize("provider", REQUEST_TYPES)
async def test_requests_are_of_the_sdks_types(stub, provider, tools):
    history = [UserMessage("look", (PICTURE,)), UserMessage("a skill")]
    # OpenAI's types have no place for `reasoning_content`, and OpenAI never sends it.
    speakers = {"openai": RESPONSES, RESPONSES: RESPONSES, "anthropic": MESSAGES, MESSAGES: MESSAGES}
    for name, protocol in speakers.items():
        play(stub, sse(WORKING[protocol]))
        answer = (await ask(stub, name, request(*history))).message
        history += [answer, ToolMessage("a", "a picture", images=(PICTURE,)), ToolMessage("b", "", True)]
    patch = ToolCall("p", "apply_patch", json.dumps({"input": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}))
    history += [AssistantMessage(calls=(patch,)), ToolMessage("p", "Deleted a.")]
    history += [UserMessage("go on"), AssistantMessage("half", calls=(ToolCall("x.y:0", "read_file", "{"),))]
    configure(f"providers.{provider}.models.m.takes_effort = true")
    sent = body(provider, *history, tools=tools, effort="low")
    assert 'effort": "low"' in json.dumps(sent)
    assert fits(sent, REQUEST_TYPES[provider])
    assert not fits({**sent, "messages" if "messages" in sent else "input": [{"role": "?"}]}, REQUEST_TYPES[provider])
