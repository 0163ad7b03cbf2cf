"""Proxies, resets, silence and the framing of streams, against servers that write their own bytes."""

import asyncio
import contextlib
import json
import socket
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.protocol.messages import Retrying
from evener_tui.providers.provider import ProviderError
from evener_tui.providers.transport.events import Event, EventSplitter
from evener_tui.providers.transport.streaming import PATIENCE, Patience
from tests.providers.exchange import CHAT, ask, of_kind, opened, play, request
from tests.providers.streams import HELLO, chat, chat_call, sse
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@contextlib.asynccontextmanager
async def listening(serve):
    async def handle(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            await serve(reader, writer)

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def read_request(reader):
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    await reader.readexactly(int(head.partition("content-length:")[2].split()[0]))


async def complete(url, signals):
    async with opened(f"{CHAT}/m", url) as model:
        return await model.complete(request(), signals.append)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
async def test_a_remote_server_is_reached_through_a_socks_proxy(monkeypatch, scheme):
    asked_for = []

    async def proxy(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\x05\x00")
        length = (await reader.readexactly(5))[4]
        asked_for.append((await reader.readexactly(length + 2))[:-2])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await read_request(reader)
        writer.write(HEAD + sse(HELLO[CHAT]).encode())

    async with listening(proxy) as address:
        monkeypatch.setenv("all_proxy", f"{scheme}://{address}")
        assert (await complete("http://models.invalid/v1", [])).message.text == "Hello"
    assert asked_for == [b"models.invalid"]


@pytest.mark.parametrize(("end", "connections"), [(b"0\r\n\r\n", 1), (b"", 3)], ids=["ended", "held open"])
async def test_a_remote_servers_connection_serves_the_next_request_too(monkeypatch, end, connections):
    body, served = sse(HELLO[CHAT]).encode(), []
    head = HEAD.replace(b"\r\n\r\n", b"\r\nTransfer-Encoding: chunked\r\n\r\n")

    async def proxy(reader, writer):
        served.append(writer)
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                await read_request(reader)
                writer.write(b"%s%x\r\n%s\r\n%s" % (head, len(body), body, end))

    async with listening(proxy) as address:
        monkeypatch.setenv("all_proxy", f"http://{address}")
        async with opened(f"{CHAT}/m", "http://models.invalid/v1") as model:
            for _ in range(3):
                assert (await model.complete(request(), lambda _: None)).message.text == "Hello"
    assert len(served) == connections


async def test_a_proxy_that_does_not_speak_socks_is_a_plain_error(monkeypatch):
    async def web_server(reader, writer):
        await reader.readexactly(3)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    async with listening(web_server) as address:
        monkeypatch.setenv("all_proxy", f"socks5://{address}")
        with pytest.raises(ProviderError, match="proxy"):
            await complete("http://models.invalid/v1", [])
        async with opened(f"{CHAT}/m", "http://models.invalid/v1") as model:
            assert (await model.describe()).window is None


@pytest.mark.parametrize("scheme", ["http", "https"], ids=["after the request", "in the TLS handshake"])
@pytest.mark.parametrize("how", ["reset", "closed"])
async def test_a_connection_that_is_dropped_is_tried_again(scheme, how):
    async def drop(reader, writer):
        await reader.read(65536)
        if how == "reset":
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    signals = []
    async with listening(drop) as address:
        with pytest.raises(ProviderError, match=r"broke.*Gave up after 5 attempts"):
            await complete(f"{scheme}://{address}/v1", signals)
    assert len(of_kind(Retrying, signals)) == 4


@pytest.mark.parametrize("filler", [b"", b":\n\n"], ids=["nothing", "comments"])
async def test_a_local_server_may_pause_for_six_minutes_inside_a_call(monkeypatch, filler):
    events = chat(chat_call('{"path"', "read_file", index=0, id="a"), chat_call(': "x"}', index=0))
    loop, begun, signals = asyncio.get_running_loop(), asyncio.Event(), []
    clock, skipped = loop.time, 0
    monkeypatch.setattr(loop, "time", lambda: clock() + skipped)

    async def slow(reader, writer):
        nonlocal skipped
        await read_request(reader)
        writer.write(HEAD + sse(events[:2]).encode())
        await begun.wait()
        for _ in range(6):
            writer.write(filler)
            skipped += 61
            for _ in range(10):  # the client sees each minute pass
                await asyncio.sleep(0)
        writer.write(sse(events[2:]).encode())

    async with listening(slow) as address, opened(f"{CHAT}/m", f"http://{address}/v1") as model:
        reply = await model.complete(request(), lambda signal: (signals.append(signal), begun.set()))
    assert (reply.message.calls[0].arguments, of_kind(Retrying, signals)) == ('{"path": "x"}', [])


@pytest.mark.parametrize(
    "piece", [sse(HELLO[CHAT][1:2]), ": " + "x" * 99 + "\n", "x" * 99], ids=["text", "comments", "one line"]
)
async def test_a_stream_without_end_stops_at_the_stated_limit(monkeypatch, piece):
    monkeypatch.setattr(PATIENCE, "stream_bytes", 1 << 20)

    async def endless(reader, writer):
        await read_request(reader)
        writer.write(HEAD)
        while True:
            writer.write(piece.encode() * 500)
            await writer.drain()
            await asyncio.sleep(0)

    signals = []
    async with listening(endless) as address:
        with pytest.raises(ProviderError, match="passed the limit of 1 MiB"):
            await complete(f"http://{address}/v1", signals)
    assert (of_kind(Retrying, signals), Patience().stream_bytes >> 20) == ([], 128)


class Waiting(Exception):
    pass


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"code": 429, "message": "Quota.", "details": [{"@type": "RetryInfo", "retryDelay": "37s"}]}}], 37),
        ({"error": {"message": "You exceeded your current quota. Please retry in 37.5s."}}, 37.5),
        ({"error": {"message": "Rate limit reached. Please try again in 1m3.5s."}}, 63.5),
        ({"error": {"message": "Rate limit reached. Please try again in 850ms."}}, 0.85),
        ({"error": {"code": "429", "message": "Please retry after 6 seconds."}}, 6),
    ],
)
async def test_a_wait_that_is_asked_for_in_the_body_is_obeyed(stub, body, seconds):
    def stop(retry):
        raise Waiting(retry.delay)

    play(stub, Reply(status=429, raw=json.dumps(body)))
    async with opened(f"{CHAT}/m", stub.url) as model:
        with pytest.raises(Waiting) as caught:
            await model.complete(request(), stop)
    assert caught.value.args == (pytest.approx(seconds),)


async def test_a_stream_that_breaks_off_inside_an_event_is_tried_again(stub):
    whole = sse(HELLO[CHAT])
    play(stub, whole[: whole.index("llo")], whole.rstrip())
    assert ((await ask(stub)).message.text, len(stub.requests)) == ("Hello", 2)


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sets(st.integers(1, 70)))
def test_events_are_the_same_however_the_bytes_arrive(newline, cuts):
    text = '\ufeffevent: a\ndata: {"x":\ndata:"東"}\n\n: ping\n\nid: 1\n\n{"y": 2}\ndata: [DONE]'
    data, splitter = text.replace("\n", newline).encode(), EventSplitter()
    chunks = [data[start:end] for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)]
    events = [event for chunk in chunks for event in splitter.feed(chunk)] + list(splitter.end())
    assert events == [Event("a", '{"x":\n"東"}'), Event("", '{"y": 2}'), Event("", "[DONE]")]
