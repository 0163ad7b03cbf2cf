"""A model behind HTTP: one request, its stream and its retries, for every protocol."""

from __future__ import annotations

import asyncio
import contextlib
import json
import random
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import httpx2

from evener_tui.config.presets import PRESETS
from evener_tui.protocol.messages import Accepted, Image, ModelInfo, Replay, Reply, Request, Retrying, Signal
from evener_tui.providers.adapters.anthropic_messages import ANTHROPIC_MESSAGES
from evener_tui.providers.adapters.chat_completions import CHAT_COMPLETIONS
from evener_tui.providers.adapters.concessions import Concession, concessions_for
from evener_tui.providers.adapters.history import shape
from evener_tui.providers.adapters.openai_responses import OPENAI_RESPONSES
from evener_tui.providers.adapters.wire import Json, Prompt, Reader, StreamError
from evener_tui.providers.connection import open_client
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.failures import Failure, from_event, from_response, from_transport, quote
from evener_tui.providers.listing import served_models, with_settings
from evener_tui.providers.provider import ProviderError

_WIRES = {"chat": CHAT_COMPLETIONS, "responses": OPENAI_RESPONSES, "messages": ANTHROPIC_MESSAGES}
_EVENT_LIMIT = 32 << 20  # the last event of a Responses stream repeats the whole answer


@dataclass
class Patience:
    """In seconds."""

    delays: tuple[float, ...] = (1, 2, 4, 7)  # before each retry
    longest_retry_after: float = 120
    silence: float = 300  # between events; a model may think that long without a word
    prompt_reading: float = 1800  # before the first, on a server of the user's own, which may have no GPU


PATIENCE = Patience()


class ServedModel:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._wire = _WIRES[endpoint.protocol]
        # Without the address, so that state survives a local server's move to another port.
        self._origin = f"{endpoint.protocol}:{endpoint.name}/{model}"
        self._info = with_settings(endpoint, model, None)
        self._concessions: set[Concession] = set()
        self._refused: list[Replay | Image] = []

    @property
    def remote(self) -> bool:
        return self._endpoint.remote

    async def describe(self) -> ModelInfo:
        if not (self._info.window and self._info.max_output_tokens):
            with contextlib.suppress(ProviderError):  # a request will tell what is wrong
                served = await served_models(self._endpoint)
                # A server with one model answers to any name.
                names = [self._model, f"{self._model}:latest", *(served if len(served) == 1 else ())]
                limits = next((served[name] for name in names if name in served), None)
                self._info = with_settings(self._endpoint, self._model, limits)
        return self._info

    def payload(self, request: Request) -> Json:
        turns = shape(
            request,
            self._welcome,
            # Chat Completions has no place for them there, and llama-server refuses or drops them.
            images_in_results=self._endpoint.preset in ("anthropic", "openai"),
            short_ids=Concession.SHORT_CALL_IDS in self._concessions,
        )
        limit = min(request.max_output_tokens, self._info.max_output_tokens or request.max_output_tokens)
        preset = self._endpoint.preset
        return self._wire.body(
            Prompt(preset, self._model, request.system, turns, request.tools, limit, self._concessions)
        )

    async def complete(self, request: Request, signal: Callable[[Signal], None]) -> Reply:
        delays = list(PATIENCE.delays)
        attempt = 0
        while True:
            attempt += 1
            body = self.payload(request)
            try:
                return await self._attempt(body, signal)
            except Failure as failure:
                if concession := self._concede(failure, request, body):
                    retry = Retrying(attempt, attempt + 1 + len(delays), 0, concession.notice)
                else:
                    delay = _next_delay(failure, delays, attempt)
                    retry = Retrying(attempt, attempt + 1 + len(delays), delay, str(failure))
            signal(retry)
            await asyncio.sleep(retry.delay)

    async def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            await client.aclose()

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return open_client(self._endpoint, self._first_wait)

    @property
    def _first_wait(self) -> float:
        preset = PRESETS[self._endpoint.preset]
        at_vendor = preset.key_variables and self._endpoint.base_url == preset.base_url
        return PATIENCE.silence if at_vendor else PATIENCE.prompt_reading

    def _welcome(self, part: Replay | Image) -> bool:
        return part not in self._refused and (isinstance(part, Image) or part.origin == self._origin)

    def _concede(self, failure: Failure, request: Request, sent: Json) -> Concession | None:
        """Gives up what the server complains of, if that changes the request."""
        for concession in concessions_for(failure.words):
            before = self._concessions, self._refused
            self._concessions = self._concessions | {concession}
            self._refused = [*self._refused, *filter(self._welcome, concession.withdrawn_from(request))]
            if self.payload(request) != sent:
                return concession
            self._concessions, self._refused = before
        return None

    async def _attempt(self, body: Json, signal: Callable[[Signal], None]) -> Reply:
        reader = self._wire.reader(body)
        async with contextlib.aclosing(self._stream(body, reader)) as signals:
            async for news in signals:
                signal(news)
        with self._understanding("its answer"):
            return reader.reply(self._origin)

    async def _stream(self, body: Json, reader: Reader) -> AsyncGenerator[Signal]:
        """A generator, so that nothing raised by the caller's `signal` is taken for the server's fault."""
        try:
            async with self._client.sse(
                self._endpoint.url(self._wire.path),
                method="POST",
                content=json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                headers={"content-type": "application/json"},
                max_event_size=_EVENT_LIMIT,
            ) as source:
                response = source.response
                if not response.is_success or "text/event-stream" not in response.headers.get("content-type", ""):
                    raise await from_response(self._endpoint, response)
                events = aiter(source)
                while not reader.closed:
                    async with asyncio.timeout(PATIENCE.silence if reader.begun else self._first_wait):
                        event = await anext(events, None)
                    if event is None:
                        break
                    for news in self._read(event, reader):
                        yield news
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            if reader.stop is None:  # otherwise the answer is whole, and only its usage is lost
                raise from_transport(self._endpoint, error) from None
        if not (reader.begun and (reader.stop or reader.closed)):
            raise Failure(f"{self._endpoint.address} ended the stream before the answer was complete.", transient=True)

    def _read(self, event: httpx2.ServerSentEvent, reader: Reader) -> list[Signal]:
        data = event.data.strip()
        reader.closed = data == "[DONE]" and self._wire is CHAT_COMPLETIONS
        if data in ("", "[DONE]") or event.event == "ping":
            return []
        begun = reader.begun
        with self._understanding(data):
            value = json.loads(data) if event.event != "error" or data.startswith("{") else {"error": data}
            if value.get("error") or "error" in (event.event, value.get("type"), value.get("object")):
                raise StreamError(value)
            deltas = list(reader.read(value))
        return [Accepted(), *deltas] if reader.begun and not begun else [*deltas]

    @contextlib.contextmanager
    def _understanding(self, what: str) -> Iterator[None]:
        try:
            yield
        except StreamError as error:
            raise from_event(self._endpoint, error.event) from None
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise Failure(
                f"{self._endpoint.address} does not keep to the protocol of {self._endpoint.preset}. "
                f"Check the choice of provider. Could not read: {quote(self._endpoint, what, 200)}"
            ) from None


def _next_delay(failure: Failure, delays: list[float], attempt: int) -> float:
    """Takes the next of `delays`, or raises the error that ends the request."""
    if not failure.transient:
        raise ProviderError(str(failure)) from None
    if not delays:
        raise ProviderError(f"{failure} Gave up after {attempt} attempts; try again later.") from None
    asked = failure.retry_after or 0
    if asked > PATIENCE.longest_retry_after:
        raise ProviderError(
            f"{failure} It asks for a wait of {asked / 60:,.0f} minutes; try again then, or choose another model."
        ) from None
    return max(asked, delays.pop(0) * random.uniform(0.75, 1))  # clients that failed together drift apart
