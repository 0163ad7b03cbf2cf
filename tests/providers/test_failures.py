"""Errors, retries and interrupts."""

import asyncio
import email.utils
import socket
import threading
import time

import pytest

from evener_tui.protocol.messages import Accepted, Billed, Retrying, TextDelta
from evener_tui.providers.provider import ContextOverflow, ProviderError
from evener_tui.providers.transport.streaming import PATIENCE, Patience
from tests.providers.exchange import (
    CHAT,
    MESSAGES,
    PROTOCOLS,
    RESPONSES,
    ask,
    configure,
    of_kind,
    opened,
    play,
    request,
)
from tests.providers.streams import HELLO, chat, cut_after_first_text, sse
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


async def failure(stub, *replies, protocol=CHAT):
    play(stub, *replies)
    signals = []
    with pytest.raises(ProviderError) as caught:
        await ask(stub, protocol, signals=signals)
    return caught.value, signals


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply(status=400), "HTTP 400: scripted failure"),
        (Reply(status=401), "api_key"),
        (Reply(status=403), "api_key"),
        (Reply(status=404), "/model lists them"),
        (Reply(status=402), "Add credit"),
        (Reply(status=402, error="Prompt tokens limit exceeded: 230799 > 91442"), "Add credit"),
        (
            Reply(status=429, raw='{"error": {"message": "Quota", "code": "insufficient_quota"}}'),
            "Add credit",
        ),
        (Reply(status=429, headers={"Retry-After": "3600"}), "60 minutes"),
        (Reply(status=307, headers={"Location": "/v2/chat/completions"}), "final address"),
        (Reply(raw="<html>Welcome</html>", headers={"Content-Type": "text/html"}), "event stream"),
        (Reply(raw='{"error": "no model"}', headers={"Content-Type": "application/json"}), "no model"),
        (Reply(raw="data: {not json\n\n"), "does not keep to the protocol"),
        (Reply(raw='data: {"choices": 3}\n\n'), "does not keep to the protocol"),
        (Reply(raw=':\n\ndata: {"error": {"message": "No such luck"}}\n\n'), "No such luck"),
        (Reply(raw="event: error\ndata: No such luck\n\n"), "No such luck"),
        (Reply(raw=sse([{"choices": [{"finish_reason": "error", "error": {"message": "Gone"}}]}])), "Gone"),
    ],
)
async def test_what_a_retry_cannot_mend_fails_at_once_and_is_never_accepted(stub, reply, advice):
    error, signals = await failure(stub, reply)
    assert advice in str(error)
    assert (type(error), signals, len(stub.requests)) == (ProviderError, [], 1)


async def test_a_refused_connection_fails_at_once():
    signals = []
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        async with opened(f"{CHAT}/m", f"http://127.0.0.1:{unheard.getsockname()[1]}/v1") as model:
            with pytest.raises(ProviderError, match=r"Cannot connect to http://127.0.0.1:.*Start the server"):
                await model.complete(request(), signals.append)
            assert (await model.describe()).window is None
    assert signals == []


async def test_an_error_is_short_and_holds_no_key_and_no_control_character(stub):
    key = "sk-very-secret-0123456789"
    configure(f'[providers.{CHAT}]\nbase_url = "{stub.url}"\napi_key = "{key}"\n')
    error, _ = await failure(stub, Reply(status=401, error=f"\x1b]52;c\x07Bad key {key}. " * 5000))
    assert "Bad key [key]" in str(error)
    assert "sk-" not in str(error)
    assert str(error).isprintable()
    assert len(str(error)) < 1000


async def test_a_response_that_is_created_and_then_fails_was_not_accepted(stub):
    error = {"code": "context_length_exceeded", "message": "Too much."}
    stream = sse([HELLO[RESPONSES][0], {"type": "response.failed", "response": {"error": error}}])
    caught, signals = await failure(stub, stream, protocol=RESPONSES)
    assert (type(caught), signals) == (ContextOverflow, [])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("status", [408, 429, 500, 529])
async def test_a_passing_failure_is_retried(stub, protocol, status):
    words = "Slow down, or reduce the length of the messages" if status == 429 else "Busy"
    play(stub, Reply(status=status, error=words), sse(HELLO[protocol]))
    signals = []
    assert (await ask(stub, protocol, signals=signals)).message.text == "Hello"
    retry = signals[0]
    assert (retry.attempt, retry.attempts, signals[1]) == (1, 5, Accepted())
    assert f"HTTP {status}: {words}" in retry.reason
    assert stub.requests[0] == stub.requests[1]


async def test_a_lasting_failure_ends_after_growing_delays(stub):
    error, signals = await failure(stub, Reply(status=502, raw="<html><h1>Bad Gateway</h1></html>"))
    assert "HTTP 502: Bad Gateway. Gave up after 5 attempts" in str(error)
    assert [(retry.attempt, retry.attempts) for retry in signals] == [(1, 5), (2, 5), (3, 5), (4, 5)]
    assert [retry.delay for retry in signals] == sorted(retry.delay for retry in signals)
    assert sum(Patience().delays[: Patience().few_retries]) <= 15


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "90"},
        lambda: {"retry-after-ms": "90000"},
        lambda: {"Retry-After": email.utils.formatdate(time.time() + 90, usegmt=True)},
    ],
)
async def test_retry_after_is_obeyed_and_the_wait_can_be_interrupted(stub, header):
    play(stub, Reply(status=429, headers=header()))
    signals = asyncio.Queue()
    async with opened(f"{CHAT}/m", stub.url) as model:
        task = asyncio.create_task(model.complete(request(), signals.put_nowait))
        assert 30 < (await signals.get()).delay <= 90
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert len(stub.requests) == 1


OVERLOADED = sse([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("trouble", ["ends", "breaks", "stalls", "overloaded"])
async def test_a_stream_that_fails_midway_starts_again_without_doubling_text(stub, monkeypatch, protocol, trouble):
    first = Reply(raw=cut_after_first_text(protocol) + (OVERLOADED if trouble == "overloaded" else ""))
    if trouble == "breaks":
        first.headers = {"Content-Length": "100000"}
    play(stub, first, sse(HELLO[protocol]))
    signals = []

    def record(signal):
        signals.append(signal)
        if trouble == "stalls":  # impatient only while the server is silent
            monkeypatch.setattr(PATIENCE, "silence", 0.01 if signals[1:] == [TextDelta("He")] else 300)

    first.hold = threading.Event() if trouble == "stalls" else None
    async with opened(f"{protocol}/m", stub.url) as model:
        reply = await model.complete(request(), record)
    assert reply.message.text == "Hello"
    assert [type(signal) for signal in signals if not isinstance(signal, Billed)] == [
        Accepted,
        TextDelta,
        Retrying,
        Accepted,
        TextDelta,
        TextDelta,
    ]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_opening_of_a_stream_is_no_acceptance(stub, protocol):
    opening = HELLO[protocol][: 1 if protocol == CHAT else 2]  # up to the role, or an empty block of text
    error = {"type": "error", "error": {"message": "prompt is too long: 9000 tokens > 8192 maximum"}}
    caught, signals = await failure(stub, sse([*opening, error]), protocol=protocol)
    assert (type(caught), caught.window, of_kind(Accepted, signals)) == (ContextOverflow, 8192, [])


async def test_a_stream_that_closes_after_its_role_is_no_answer(stub):
    caught, signals = await failure(stub, sse([HELLO[CHAT][0], "[DONE]"]))
    assert "before the answer was complete" in str(caught)
    assert of_kind(Accepted, signals) == []


@pytest.mark.parametrize(
    "end",
    [
        {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "malformed_function_call"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
    ],
)
async def test_a_malformed_call_is_tried_again_and_then_fails(stub, end):
    malformed = sse([{"choices": [{"delta": {"role": "assistant"}, **end}]}, "[DONE]"])
    play(stub, malformed, sse(chat({"content": "Hello"})))
    assert (await ask(stub)).message.text == "Hello"
    caught, signals = await failure(stub, malformed)
    assert "could not read (MALFORMED_FUNCTION_CALL). Gave up after 5 attempts" in str(caught)
    assert of_kind(Accepted, signals) == []


async def test_an_anthropic_stream_cut_before_a_signature_leaves_nothing_behind(stub):
    start = {
        "type": "content_block_start",
        "index": 0,
        "content_block": {"type": "thinking", "thinking": "Hm"},
    }
    play(stub, sse([HELLO[MESSAGES][0], start]), sse(HELLO[MESSAGES]))
    message = (await ask(stub, MESSAGES)).message
    assert (message.text, message.reasoning, message.replay) == ("Hello", "", None)


@pytest.mark.parametrize("error", [OSError("disk full"), TimeoutError(), ValueError("bad")])
async def test_an_error_from_the_signal_passes_through(stub, error):
    def refuse(_):
        raise error

    async with opened(f"{CHAT}/m", stub.url) as model:
        with pytest.raises(type(error)) as caught:
            await model.complete(request(), refuse)
    assert (caught.value, len(stub.requests)) == (error, 1)


async def test_cancelling_closes_the_connection():
    hung_up, signals = asyncio.Event(), asyncio.Queue()

    async def serve(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        writer.write(cut_after_first_text(CHAT).encode())
        await reader.read()
        writer.close()
        hung_up.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        async with opened(f"{CHAT}/m", url) as model:
            task = asyncio.create_task(model.complete(request(), signals.put_nowait))
            assert of_kind(TextDelta, [await signals.get(), await signals.get()])
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await asyncio.wait_for(hung_up.wait(), 30)
