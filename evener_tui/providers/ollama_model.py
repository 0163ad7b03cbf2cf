"""A model on Ollama, where the client chooses the window and the server allocates it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from evener_tui.config.providers_file import ModelFacts
from evener_tui.protocol.messages import ModelInfo, ModelReply, Request, Signal
from evener_tui.providers.adapters.chat_completions import CHAT_COMPLETIONS
from evener_tui.providers.adapters.history import Json
from evener_tui.providers.adapters.ollama_chat import OLLAMA_CHAT, USUAL_WINDOW
from evener_tui.providers.adapters.wire import Reader
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.listing import DEADLINE_SECONDS
from evener_tui.providers.model_facts import know
from evener_tui.providers.provider import ContextOverflow, ProviderError
from evener_tui.providers.served_model import Outgoing, ServedModel
from evener_tui.providers.transport.connection import TRANSPORT_ERRORS
from evener_tui.providers.transport.failures import Failure

_Answer = TypeVar("_Answer", bound=msgspec.Struct)

_LENGTH_KEY = r"[^.]*\.context_length"
_NO_OWN_API = (
    "This address does not serve Ollama's own API, so /v1 is used. The window cannot be set there, and Ollama may "
    "cut a long prompt: set context_window to what it serves."
)


class _Shown(msgspec.Struct):
    """The answer to /api/show."""

    parameters: str = ""
    model_info: Json | None = None
    capabilities: list[str] | None = None
    remote_host: str = ""  # of a cloud model, which has its whole window whatever is asked for

    @property
    def architecture(self) -> str:
        return str((self.model_info or {}).get("general.architecture"))

    @property
    def longest_window(self) -> int | None:
        lengths = (value for name, value in (self.model_info or {}).items() if re.fullmatch(_LENGTH_KEY, name))
        return next((length for length in lengths if type(length) is int and length > 0), None)

    @property
    def configured_window(self) -> int:
        found = re.search(r"^num_ctx\s+(\d{1,9})$", self.parameters, re.MULTILINE)
        return int(found[1]) if found else 0


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 0


class _Running(msgspec.Struct):
    """The answer to /api/ps."""

    models: list[_Loaded] | None = None


class _Version(msgspec.Struct):
    version: str = ""


class OllamaModel(ServedModel):
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        super().__init__(endpoint, model)
        self._v1_origin = self._dialect.origin
        self._wire = OLLAMA_CHAT
        self._dialect = replace(self._dialect, origin=f"ollama:{endpoint.name}/{model}")
        self._set_window = self._known.info.window
        self._shown: _Shown | None = None
        self._loaded_window = 0
        self._counts_cached_tokens = True
        self._settled = False  # the window is chosen for good: each change makes Ollama load the model again

    async def describe(self) -> ModelInfo:
        """The window can still grow at the first request, if the server turns out to be configured for more."""
        if not self._settled:
            await self._look_up()
        return self._known.info

    async def complete(self, request: Request, signal: Callable[[Signal], None]) -> ModelReply:
        if not self._settled:
            await self._settle_window()
        try:
            reply = await super().complete(request, signal)
        except ContextOverflow as overflow:
            if self._wire is OLLAMA_CHAT and not overflow.window:  # its words have no number
                overflow.window = self._known.info.window or USUAL_WINDOW
            raise
        return reply if self._counts_cached_tokens else replace(reply, usage=None)

    async def _settle_window(self) -> None:
        """Ollama tells its own default only of a model that is loaded, so it is first asked to load this one."""
        await self._look_up()
        if not (shown := self._shown):
            return
        is_largest = self._known.info.window == shown.longest_window
        if not (self._set_window or self._loaded_window or shown.configured_window or is_largest):
            with contextlib.suppress(*TRANSPORT_ERRORS):  # the request will tell what is wrong
                await self._client.post(self._endpoint.url("/api/generate"), json={"model": self._model})
            await self._look_up()
        self._settled = True

    async def _look_up(self) -> None:
        shown, running, version = await asyncio.gather(
            self._ask("/api/show", _Shown, {"model": self._model}),
            self._ask("/api/ps", _Running),
            self._ask("/api/version", _Version),
        )
        if not shown:
            return
        names = self._model.lower(), f"{self._model.lower()}:latest"
        loaded = (each for each in (running and running.models) or () if each.name.lower() in names)
        self._shown, self._loaded_window = shown, next((each.context_length for each in loaded), 0)
        # Some releases of 0.30 leave cached tokens out of their count, which would be taken for a cut prompt.
        self._counts_cached_tokens = not (version and version.version.startswith("0.30."))
        known = know(self._endpoint, self._model, ModelFacts(takes_effort=shown.architecture == "gptoss"))
        self._known = replace(known, info=replace(known.info, window=self._window(shown)))

    def _window(self, shown: _Shown) -> int:
        in_cloud = shown.remote_host or urlsplit(self._endpoint.base_url).hostname == "ollama.com"
        wanted = self._set_window or (shown.longest_window if in_cloud else None)
        if not wanted:
            variable = "" if self.remote else os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
            servers = int(variable) if re.fullmatch(r"[0-9]{1,9}", variable) else 0
            wanted = max(USUAL_WINDOW, shown.configured_window, self._loaded_window, servers)
        return min(wanted, shown.longest_window or wanted)

    async def _ask(self, path: str, kind: type[_Answer], body: Json | None = None) -> _Answer | None:
        """Nothing if it fails: a request will tell what is wrong."""
        with contextlib.suppress(ProviderError, msgspec.DecodeError, *TRANSPORT_ERRORS):
            async with asyncio.timeout(DEADLINE_SECONDS):
                response = await self._client.request("POST" if body else "GET", self._endpoint.url(path), json=body)
            return msgspec.json.decode(response.raise_for_status().content, type=kind)
        return None

    async def _attempt(self, outgoing: Outgoing, reader: Reader, signal: Callable[[Signal], None]) -> ModelReply:
        capabilities = self._shown.capabilities if self._shown else None
        if capabilities and "vision" not in capabilities and any("images" in each for each in outgoing.prompt.items):
            # Ollama would leave them out without a word.
            words = f"{self._model} does not support images."
            raise Failure(words, words=words)
        return await super()._attempt(outgoing, reader, signal)

    def _concede(self, failure: Failure, request: Request, sent: Outgoing) -> str:
        """A proxy in front of Ollama may pass on nothing but /v1."""
        no_route = failure.status in (403, 404, 405) and not re.search(r"model\b.*not found", failure.words)
        if no_route and self._wire is OLLAMA_CHAT and not self._shown:
            self._wire, self._settled = CHAT_COMPLETIONS, True
            self._dialect = replace(self._dialect, origin=self._v1_origin)
            return _NO_OWN_API
        return super()._concede(failure, request, sent)
