"""A server at an address: streamable HTTP, or the older SSE."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from evener_tui.extensions.mcp.entries import Definition
from evener_tui.features.mcp.launch import host_of
from evener_tui.features.mcp.sdk.oauth import auth_for
from evener_tui.features.mcp.values import MESSAGE_LIMIT, ServerFault
from evener_tui.providers.transport.connection import client_for

_SECONDS_AN_EVENT = 0.001  # so that a flood leaves time for the rest of the program


class _Body(httpx2.AsyncByteStream):
    """The SDK limits the size of each event of a stream, but reads any other body whole."""

    def __init__(self, stream: httpx2.AsyncByteStream, *, is_events: bool, ended: Callable[[], None] | None) -> None:
        self._stream, self._is_events, self._ended = stream, is_events, ended

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if not self._is_events and (size := size + len(chunk)) > MESSAGE_LIMIT:
                raise httpx2.ReadError(f"it sent a message over the limit of {MESSAGE_LIMIT >> 20} MiB")
            yield chunk
            if self._is_events:
                await asyncio.sleep(chunk.count(b"\ndata:") * _SECONDS_AN_EVENT)

    async def aclose(self) -> None:
        if self._ended:
            self._ended()
        await self._stream.aclose()


class Http:
    def __init__(self, definition: Definition, broke: Callable[[ServerFault], None]) -> None:
        self._definition, self._broke = definition, broke
        self.refusal = ""  # of the latest message, if its status was an error: the SDK does not say which

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        url = self._definition.url
        if self._definition.transport == "sse":
            async with sse_client(url, httpx_client_factory=self._client, max_sse_event_size=MESSAGE_LIMIT) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=MESSAGE_LIMIT, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def _client(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        """The SDK's suggestions are not used: a request has our own limit on silence."""
        definition = self._definition
        client = client_for(definition.url, {"accept-encoding": "identity"}, None)
        client.headers.update(definition.headers)
        if "authorization" not in client.headers and not httpx2.URL(definition.url).userinfo:
            client.auth = auth_for(definition)
        client.event_hooks["response"].append(self._look_at)
        return client

    async def _look_at(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            status = f"{host_of(self._definition.url)} answered HTTP {response.status_code} {response.reason_phrase}."
            self.refusal = status if response.is_error else ""
        is_events = response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")
        is_lifeline = is_events and self._definition.transport == "sse"  # every answer comes on this one stream
        ended = partial(self._broke, ServerFault("The connection to it ended.")) if is_lifeline else None
        if isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Body(response.stream, is_events=is_events, ended=ended)
        # Many servers answer 400 for a session that they have forgotten, where the protocol has 404.
        in_session = "mcp-session-id" in response.request.headers
        if in_session and response.status_code == 400 and b"session" in (await response.aread()).lower():
            response.status_code = 404
