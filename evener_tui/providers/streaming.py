"""One attempt at a request: sending it, and reading the stream that answers it."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

import httpx2

from evener_tui.protocol.messages import Accepted, Signal
from evener_tui.providers.adapters.history import encode
from evener_tui.providers.adapters.wire import Delta, MalformedCall, Reader, StreamError, Wire
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.failures import Failure, from_event, from_response, from_transport, quote

_EVENT_LIMIT = 32 << 20  # the last event of a Responses stream repeats the whole answer


@dataclass
class Patience:
    """In seconds, but for the last."""

    delays: tuple[float, ...] = (1, 2, 4, 7)  # before each retry
    longest_retry_after: float = 120
    vendor_silence: float = 300  # without a byte; vendors send keep-alives while a model thinks
    # Without an event. A server with no GPU may need that long to read the prompt, or to write a call
    # that it holds back until it is whole.
    silence: float = 1800
    stream_bytes: int = 128 << 20  # an event of 300 bytes for each of 400,000 tokens


PATIENCE = Patience()


async def stream(client: httpx2.AsyncClient, endpoint: Endpoint, wire: Wire, reader: Reader) -> AsyncGenerator[Signal]:
    """Sends `reader.sent`, and feeds the answer to `reader`.

    A generator, so that nothing raised by whoever takes the signals is taken for the server's fault.
    """
    headers = {"content-type": "application/json", "accept": "text/event-stream", "cache-control": "no-store"}
    try:
        async with client.stream("POST", endpoint.url(wire.path), content=encode(reader.sent), headers=headers) as got:
            if not got.is_success or "text/event-stream" not in got.headers.get("content-type", ""):
                raise await from_response(endpoint, got)
            events = aiter(httpx2.EventSource(got, _EVENT_LIMIT))
            received = 0
            while not reader.closed:
                async with asyncio.timeout(PATIENCE.silence):
                    event = await anext(events, None)
                if event is None:
                    break
                received += len(event.data)
                if received > PATIENCE.stream_bytes:
                    raise Failure(
                        f"The answer from {endpoint.address} passed the limit of {PATIENCE.stream_bytes >> 20} MiB "
                        "for a stream, and was stopped. The model may be repeating itself."
                    )
                had_begun = reader.begun
                with understanding(endpoint, event.data):
                    deltas = _read(event, reader)
                if reader.begun and not had_begun:
                    yield Accepted()
                for delta in deltas:
                    yield delta
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        if reader.stop is None:  # otherwise the answer is whole, and only its usage is lost
            raise from_transport(endpoint, error) from None
    if not (reader.begun and (reader.stop or reader.closed)):
        raise Failure(f"{endpoint.address} ended the stream before the answer was complete.", transient=True)


def _read(event: httpx2.ServerSentEvent, reader: Reader) -> list[Delta]:
    data = event.data.strip()
    if data == "[DONE]":
        reader.closed = reader.ends_with_done
    if data in ("", "[DONE]") or event.event == "ping":
        return []
    value = json.loads(data) if event.event != "error" or data.startswith("{") else {"error": data}
    if value.get("error") or "error" in (event.event, value.get("type"), value.get("object")):
        raise StreamError(value)
    return list(reader.read(value))


@contextlib.contextmanager
def understanding(endpoint: Endpoint, what: str) -> Iterator[None]:
    """Turns whatever a reader raises about `what` into a failure that names the server."""
    try:
        yield
    except StreamError as error:
        raise from_event(endpoint, error.event) from None
    except MalformedCall as error:
        message = f"The model wrote a tool call that {endpoint.name} could not read ({quote(endpoint, str(error))})."
        raise Failure(message, transient=True) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise Failure(
            f"{endpoint.address} does not keep to the protocol of {endpoint.preset}. "
            f"Check the choice of provider. Could not read: {quote(endpoint, what, 200)}"
        ) from None
