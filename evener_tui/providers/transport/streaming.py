"""One attempt at a request: sending it, and reading the stream that answers it."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

import httpx2
from msgspec import Struct

from evener_tui.protocol.messages import Accepted, Signal
from evener_tui.providers.adapters.history import Json, encode
from evener_tui.providers.adapters.wire import News, Reader, StreamError, Wire
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.transport.connection import TRANSPORT_ERRORS
from evener_tui.providers.transport.events import Event, EventSplitter
from evener_tui.providers.transport.failures import Failure, from_event, from_response, from_transport, quote

_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
# In seconds. A chunk that comes sooner than `_HAD_TO_WAIT` was there already, and more may be behind it.
_LONG_STREAM, _HAD_TO_WAIT, _GATHERING = 0.3, 0.001, 0.025
_END_OF_RESPONSE = 0.1  # after its last event


class Patience(Struct):
    """Times are in seconds."""

    delays: tuple[float, ...] = (1, 2, 4, 7, 10, 15, 20, *[30] * 8)  # before each retry
    few_retries: int = 4  # for a failure that is no outage
    longest_retry_after: float = 300
    vendor_silence: float = 300  # without a byte; vendors send keep-alives while a model thinks
    # Of any other server, or with keep-alives alone. A server with no GPU may need that long to read the
    # prompt, or to write a call that it holds back until it is whole.
    silence: float = 1800
    stream_bytes: int = 128 << 20  # an event of 300 bytes for each of 400,000 tokens


PATIENCE = Patience()


async def stream(client: httpx2.AsyncClient, endpoint: Endpoint, wire: Wire, reader: Reader) -> AsyncGenerator[Signal]:
    """Sends `reader.sent`, and feeds the answer to `reader`. Yields `Accepted` if the model writes anything.

    A generator, so that nothing raised by whoever takes the signals is taken for the server's fault.
    """
    headers = {"content-type": "application/json", "accept": ", ".join(_STREAM_TYPES), "cache-control": "no-store"}
    for name, value in wire.headers(reader.sent).items():  # each is a list, which the user may have begun
        headers[name] = ",".join([*client.headers.get_list(name), value])
    try:
        async with (
            client.stream("POST", endpoint.url(wire.path), content=encode(reader.sent), headers=headers) as response,
            contextlib.aclosing(_events(endpoint, response)) as events,
        ):
            while not reader.closed:
                async with asyncio.timeout(PATIENCE.silence):
                    event = await anext(events, None)
                if event is None:
                    break
                had_written = reader.written
                with understanding(endpoint, event.data):
                    deltas = _read(event, reader)
                if reader.written and not had_written:
                    yield Accepted()
                for delta in deltas:
                    yield delta
            if endpoint.remote:
                await _read_to_end(events)
    except TRANSPORT_ERRORS as error:
        if reader.stop is None:  # otherwise the answer is whole, and only its usage is lost
            raise from_transport(endpoint, error) from None
    if not (reader.stop or (reader.written and reader.closed)):
        raise Failure(f"{endpoint.address} ended the stream before the answer was complete.", transient=True)
    for delta in reader.held_back():
        yield delta


async def _events(endpoint: Endpoint, response: httpx2.Response) -> AsyncGenerator[Event]:
    if not (response.is_success and response.headers.get("content-type", "").lower().startswith(_STREAM_TYPES)):
        raise await from_response(endpoint, response)
    splitter, received = EventSplitter(), 0
    async for chunk in _in_batches(response.aiter_bytes()):
        received += len(chunk)
        if received > PATIENCE.stream_bytes:
            raise Failure(
                f"The answer from {endpoint.address} passed the limit of {PATIENCE.stream_bytes >> 20} MiB for a "
                "stream, and was stopped. The model may be repeating itself."
            )
        for event in splitter.feed(chunk):
            yield event
    for event in splitter.end():
        yield event


async def _read_to_end(events: AsyncIterator[Event]) -> None:
    """Only then can the connection serve the next request, which is spared two handshakes."""
    with contextlib.suppress(TimeoutError, Failure, *TRANSPORT_ERRORS):
        async with asyncio.timeout(_END_OF_RESPONSE):
            await anext(events, None)


async def _in_batches(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
    """Lets the chunks of a long stream gather, since waking for each token costs more than reading it."""
    began = asked = time.monotonic()
    async for chunk in chunks:
        arrived = time.monotonic()
        yield chunk
        if arrived - asked > _HAD_TO_WAIT and arrived - began > _LONG_STREAM:
            await asyncio.sleep(_GATHERING)
        asked = time.monotonic()


def _read(event: Event, reader: Reader) -> list[News]:
    name, data = event
    if data == "[DONE]":
        reader.closed = reader.ends_with_done
    if data == "[DONE]" or name == "ping":
        return []
    value: Json = json.loads(data) if name != "error" or data.startswith("{") else {"error": data}
    if value.get("error") or "error" in (name, value.get("type"), value.get("object")):
        reader.count(value.get("usage"))
        raise StreamError(value)
    return list(reader.read(value))


@contextlib.contextmanager
def understanding(endpoint: Endpoint, what: str) -> Iterator[None]:
    """Turns whatever a reader raises about `what` into a failure that names the server."""
    try:
        yield
    except StreamError as error:
        raise from_event(endpoint, error.event) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise Failure(
            f"{endpoint.address} does not keep to the protocol of {endpoint.preset}. "
            f"Check the choice of provider. Could not read: {quote(endpoint, what, 200)}"
        ) from None
