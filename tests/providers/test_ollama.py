"""Ollama's own API. The answers here have the shape of those from Ollama 0.24."""

import json

import pytest

from evener_tui.protocol.messages import Accepted, Retrying, ToolCall, ToolMessage, Usage, UserMessage
from evener_tui.providers.provider import ContextOverflow, ProviderError
from tests.providers.exchange import PICTURE, READ, ask, configure, of_kind, opened, play, request, resumed
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


def lines(*messages, **last):
    end = {"message": {"content": ""}, "done": True, "done_reason": "stop", "prompt_eval_count": 89, "eval_count": 21}
    events = [*({"message": message, "done": False} for message in messages), end | last]
    raw = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)
    return Reply(raw=raw, headers={"Content-Type": "application/x-ndjson"})


def refusal(words, status=400):
    return Reply(status=status, raw=json.dumps({"error": words}))


def serve(stub, longest=131_072, default=4096, loaded=False, **shown):
    """An Ollama whose own default window is `default`."""

    def load():
        stub.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": default}]}
        return {"done": True, "done_reason": "load"}

    info = {"general.architecture": "a", "a.rope.scaling.original_context_length": 9, "a.context_length": longest}
    stub.routes = ("/api/chat",)
    stub.pages |= {"/api/show": {"model_info": info, **shown}, "/api/ps": {"models": []}, "/api/generate": load}
    if loaded:
        load()
    play(stub, lines({"content": "Hello"}))


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/chat/completions", "/api/chat"])
async def test_every_form_of_address_reaches_its_own_api_which_may_cut_nothing(stub, path):
    serve(stub)
    async with opened("ollama/m", stub.url.replace("/v1", path)) as model:
        assert (await model.describe()).window == 32_768
        assert "/api/generate" not in dict(stub.lookups)  # opening a session loads nothing
        await model.complete(request(), lambda _: None)
        assert stub.requests == [model.payload(request())]
    sent = stub.requests[0]
    assert (stub.paths, sent["truncate"], sent["shift"]) == (["/api/chat"], False, False)
    assert sent["options"] == {"num_ctx": 32_768, "num_predict": 1000}


@pytest.mark.parametrize(
    ("server", "setting", "flag", "window"),
    [
        ({"longest": 8192}, None, None, 8192),
        ({"parameters": "num_ctx    2048"}, None, None, 32_768),
        ({"parameters": "stop   x\nnum_ctx    65536"}, None, None, 65_536),
        ({"default": 65_536}, None, None, 65_536),
        ({"default": 65_536, "loaded": True}, None, None, 65_536),
        ({"loaded": True}, None, None, 32_768),
        ({"remote_host": "https://cloud.invalid"}, None, None, 131_072),
        ({"default": 65_536}, 16_000, None, 16_000),
        ({}, 16_000, 50_000, 50_000),
        ({}, None, 500_000, 131_072),
    ],
)
async def test_the_window_that_is_asked_for(stub, server, setting, flag, window):
    serve(stub, **server)
    configure(f"providers.ollama.models.m.context_window = {setting}" if setting else "")
    async with opened("ollama/m", stub.url, flag) as model:
        for _ in range(2):
            await model.complete(request(), lambda _: None)
            stub.pages["/api/ps"] = {"models": []}  # Ollama unloads an idle model
        assert (await model.describe()).window == window
    assert [sent["options"]["num_ctx"] for sent in stub.requests] == [window, window]
    assert [path for path, _ in stub.lookups].count("/api/generate") <= 1


async def test_a_local_servers_setting_is_known_before_the_model_loads(stub, monkeypatch):
    serve(stub)
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "64000")
    async with opened("ollama/m", stub.url) as model:
        assert (await model.describe()).window == 64_000


async def test_thinking_text_and_calls_arrive_and_go_back(stub):
    serve(stub, capabilities=["completion", "tools", "vision"])
    call = {"id": "a", "function": {"name": "read_file", "arguments": {"path": "東京"}}}
    play(stub, lines({"thinking": "Hm."}, {"content": "a\u0085b"}, {"tool_calls": [call]}, prompt_eval_cached_count=80))
    signals = []
    reply = await ask(stub, "ollama", signals=signals)
    assert (signals[0], reply.usage, reply.message.reasoning) == (Accepted(), Usage(89, 21, 80), "Hm.")
    assert reply.message.calls == (ToolCall("a", "read_file", '{"path": "東京"}'),)
    later = ToolMessage("a", "ok"), UserMessage("a skill\n"), UserMessage("look", (PICTURE,))
    await ask(stub, "ollama", request(UserMessage("hi"), resumed(reply.message), *later))
    assert stub.requests[1]["tools"][0]["function"]["parameters"] == READ.parameters
    assert stub.requests[1]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": "a\u0085b", "thinking": "Hm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "tool_name": "read_file", "content": "ok"},
        {"role": "user", "content": "a skill\n\n\nlook", "images": [PICTURE.data]},
    ]


async def test_an_answer_cut_by_a_limit_says_so(stub):
    serve(stub)
    play(stub, lines({"content": "Once"}, done_reason="length"))
    assert (await ask(stub, "ollama")).stop == "length"


async def test_an_overflow_names_the_window_that_was_asked_for(stub):
    serve(stub)
    play(stub, refusal("the input length exceeds the context length"))
    with pytest.raises(ContextOverflow) as caught:
        await ask(stub, "ollama")
    assert caught.value.window == 32_768


async def test_a_count_that_may_leave_out_the_cache_is_not_passed_on(stub):
    serve(stub)
    stub.pages["/api/version"] = {"version": "0.30.0"}
    assert (await ask(stub, "ollama")).usage is None


async def test_a_model_without_tools_chats_with_one_warning(stub):
    serve(stub)
    stub.script = lambda sent: refusal("m does not support tools") if "tools" in sent else lines({"content": "Hello"})
    signals = []
    async with opened("ollama/m", stub.url) as model:
        for _ in range(2):
            reply = await model.complete(request(UserMessage("a skill")), signals.append)
    (warning,) = of_kind(Retrying, signals)
    assert (warning.delay, "takes no tools" in warning.reason, reply.message.text) == (0, True, "Hello")
    assert stub.requests[-1]["messages"][1]["content"] == "a skill"


async def test_an_image_for_a_model_without_vision_is_not_lost_silently(stub):
    serve(stub, capabilities=["completion", "tools"])
    signals = []
    await ask(stub, "ollama", request(UserMessage("look", (PICTURE,))), signals)
    (sent,) = stub.requests
    assert "shot.png is left out" in sent["messages"][1]["content"]
    assert "refused an image" in of_kind(Retrying, signals)[0].reason


@pytest.mark.parametrize(("architecture", "think"), [("gptoss", "low"), ("qwen3", None)])
async def test_an_effort_goes_to_the_models_that_have_levels(stub, architecture, think):
    serve(stub, model_info={"general.architecture": architecture})
    await ask(stub, "ollama", request(effort="low"))
    assert stub.requests[0].get("think") == think


async def test_a_proxy_that_passes_on_only_v1_still_works_and_the_user_is_told(stub):
    signals = []
    async with opened("ollama/m", stub.url) as model:
        for _ in range(2):
            assert (await model.complete(request(), signals.append)).message.text == "ok"
        assert (await model.describe()).window is None
    (notice,) = of_kind(Retrying, signals)
    assert "may cut a long prompt" in notice.reason
    assert stub.paths == ["/v1/chat/completions"] * 2


async def test_a_model_that_is_not_there_is_an_error(stub):
    stub.routes += ("/api/chat",)
    play(stub, refusal("model 'm' not found", 404))
    with pytest.raises(ProviderError, match=r"model 'm' not found\. Check the model's name"):
        await ask(stub, "ollama")
    assert stub.paths == ["/api/chat"]
