"""A model behind HTTP: a request's body and its retries, for every protocol."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from functools import cached_property

import httpx2
import msgspec
from msgspec.structs import replace

from evener_tui.protocol.messages import Accepted, Billed, ModelInfo, ModelReply, Request, Retrying, Signal, Usage
from evener_tui.providers.adapters.anthropic_messages import ANTHROPIC_MESSAGES
from evener_tui.providers.adapters.chat_completions import CHAT_COMPLETIONS
from evener_tui.providers.adapters.concessions import SEARCH_REFUSED, Concession, concessions_for, images_in
from evener_tui.providers.adapters.habits import unparsed_calls
from evener_tui.providers.adapters.history import Dialect, History, Json, encode
from evener_tui.providers.adapters.openai_responses import OPENAI_RESPONSES
from evener_tui.providers.adapters.wire import Reader, WirePrompt
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.listing import served_models
from evener_tui.providers.model_facts import know
from evener_tui.providers.prices import with_cost
from evener_tui.providers.provider import ContextOverflow, ProviderError
from evener_tui.providers.transport.connection import open_client
from evener_tui.providers.transport.failures import Failure
from evener_tui.providers.transport.overflow import blames_output, stated_output_limit
from evener_tui.providers.transport.retries import Retries
from evener_tui.providers.transport.streaming import PATIENCE, stream, understanding
from evener_tui.text import one_line

_WIRES = {"chat": CHAT_COMPLETIONS, "responses": OPENAI_RESPONSES, "messages": ANTHROPIC_MESSAGES}
_BUSY = (429, 502, 503, 504, 529)  # with these, a server that is there says to come back
_LOWER_LIMIT = "The server refused the output limit; asking for at most {:,} tokens."


class Outgoing(msgspec.Struct, frozen=True):
    prompt: WirePrompt
    body: Json
    digest: str  # of the prompt


class ServedModel:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._wire = _WIRES[endpoint.protocol]
        self._known = know(endpoint, model)
        # The origin has no address, so that state survives a local server's move to another port.
        self._dialect = Dialect(endpoint.preset, model, origin=f"{endpoint.protocol}:{endpoint.name}/{model}")
        self._history: History | None = None
        self._stated_window: int | None = None  # in an error
        self._stated_output_limit: int | None = None
        self._has_answered = False

    @property
    def remote(self) -> bool:
        return self._endpoint.remote

    async def describe(self) -> ModelInfo:
        own = self._endpoint.models.get(self._model)
        if not (own and own.context_window and own.max_output_tokens):
            with contextlib.suppress(ProviderError):  # a request will tell what is wrong
                served = await served_models(self._endpoint)
                # A server with one model answers to any name.
                names = [self._model, f"{self._model}:latest", *(served if len(served) == 1 else ())]
                facts = next((served[name] for name in names if name in served), None)
                self._known = know(self._endpoint, self._model, facts)
        return self._known.info

    def payload(self, request: Request) -> Json:
        return msgspec.json.decode(encode(self._compose(request).body), type=Json)

    async def complete(self, request: Request, signal: Callable[[Signal], None]) -> ModelReply:
        retries = Retries()
        attempt = 0
        while True:
            attempt += 1
            outgoing = self._compose(request)
            reader, delay = self._wire.reader(outgoing.body), 0.0
            try:
                return await self._attempt(outgoing, reader, signal)
            except ContextOverflow as overflow:
                if not (reason := self._shed_images(overflow, request, outgoing)):
                    request = self._leaving_more_room(overflow, request, outgoing.prompt.max_output_tokens)
                    reason = _LOWER_LIMIT.format(request.max_output_tokens)
            except Failure as failure:
                self._has_answered |= reader.written or failure.status in _BUSY
                reason = self._lower_output_limit(failure, outgoing) or self._concede(failure, request, outgoing)
                if not reason:
                    is_outage = failure.down and self._has_answered and not reader.written
                    delay, reason = retries.delay_after(failure, attempt, is_outage=is_outage), str(failure)
            signal(Retrying(attempt, attempt + 1 + retries.left, delay, reason))
            await asyncio.sleep(delay)

    async def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            await client.aclose()

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return open_client(self._endpoint, PATIENCE.vendor_silence if self._endpoint.at_vendor else PATIENCE.silence)

    def _compose(self, request: Request) -> Outgoing:
        dialect, info = self._dialect, self._known.info
        if request.web_search and info.can_search and not dialect.concessions & SEARCH_REFUSED:
            dialect = replace(dialect, web_search=True)
        setting = dialect, request.system, request.tools
        if not self._history or self._history.setting != setting:
            self._history = History(*setting, self._wire.turn)
        items, digest = self._history.write(request.messages)
        limit = min(
            filter(None, (request.max_output_tokens, info.max_output_tokens, self._stated_output_limit)), default=1
        )
        effort = request.effort if info.takes_effort and Concession.NO_EFFORT not in dialect.concessions else None
        prompt = WirePrompt(dialect, request.system, items, self._history.tools, limit, effort, info.window)
        return Outgoing(prompt, self._wire.body(prompt), digest)

    def _leaving_more_room(self, overflow: ContextOverflow, request: Request, limit: int) -> Request:
        """`request` with half the output limit, where that may be all that it takes. Otherwise raises `overflow`.

        The limit came from an estimate of the prompt. A window that the caller does not know yet is always raised.
        """
        known = self._stated_window or self._known.info.window
        self._stated_window = window = overflow.window or known
        if not (known and window and window >= known and limit > window // 8 and blames_output(str(overflow))):
            raise overflow
        return replace(request, max_output_tokens=max(limit // 2, window // 8))

    def _lower_output_limit(self, failure: Failure, sent: Outgoing) -> str:
        limit = stated_output_limit(failure.words)
        if not limit or limit >= sent.prompt.max_output_tokens:
            return ""
        self._stated_output_limit = limit
        return _LOWER_LIMIT.format(limit)

    def _shed_images(self, overflow: ContextOverflow, request: Request, sent: Outgoing) -> str:
        """If they are most of a request that has too many bytes."""
        size = sum(len(image.data) for image in images_in(request.messages, self._dialect.welcomes))
        if not overflow.in_bytes or size < len(encode(sent.body)) / 2:
            return ""
        return self._give_up([Concession.FEWER_IMAGES, Concession.ONE_IMAGE], str(overflow), request, sent)

    def _concede(self, failure: Failure, request: Request, sent: Outgoing) -> str:
        return self._give_up(concessions_for(failure.words), failure.words, request, sent)

    def _give_up(self, concessions: list[Concession], words: str, request: Request, sent: Outgoing) -> str:
        """Makes the first of `concessions` that changes the request, and says so."""
        before = self._dialect
        for concession in concessions:
            refused = (*before.refused, *concession.withdrawn_from(request, before.welcomes))
            self._dialect = replace(before, concessions=before.concessions | {concession}, refused=refused)
            if self._compose(request).body != sent.body:
                return f"{concession.notice} ({one_line(words, 200)})"
        self._dialect = before
        return ""

    async def _attempt(self, outgoing: Outgoing, reader: Reader, signal: Callable[[Signal], None]) -> ModelReply:
        try:
            return await self._read_answer(outgoing, reader, signal)
        except (ProviderError, asyncio.CancelledError):
            if usage := with_cost(reader.usage, self._known.tariff):
                signal(Billed(usage))
            raise

    async def _read_answer(self, outgoing: Outgoing, reader: Reader, signal: Callable[[Signal], None]) -> ModelReply:
        while True:
            async with contextlib.aclosing(stream(self._client, self._endpoint, self._wire, reader)) as signals:
                async for news in signals:
                    signal(news)
            self._has_answered = True
            with understanding(self._endpoint, "its answer"):
                if not reader.resume():
                    break
        if not reader.written:
            self._check_empty_answer(reader.usage)
            signal(Accepted())
        with understanding(self._endpoint, "its answer"):
            reply = reader.reply(self._dialect.origin, outgoing.digest)
        # A call that the output limit cut is left as text by servers that do parse calls.
        warnings = unparsed_calls(reply.message, outgoing.prompt.tools) if reply.stop == "end" else ()
        return ModelReply(reply.message, with_cost(reply.usage, self._known.tariff), reply.stop, warnings)

    def _check_empty_answer(self, usage: Usage | None) -> None:
        """LM Studio may answer a prompt that is too long with nothing at all."""
        window = self._known.info.window
        if usage and window and usage.input_tokens > window:
            raise ContextOverflow(
                f"{self._endpoint.name} answered nothing to {usage.input_tokens:,} tokens; its window is {window:,}.",
                window,
            )
