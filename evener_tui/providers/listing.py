"""Asking a server for its models and what it says of each."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from evener_tui.config.providers_file import ModelFacts
from evener_tui.lazy_regex import lazy_regex
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.transport.connection import TRANSPORT_ERRORS, open_client, read_at_most
from evener_tui.providers.transport.failures import Failure, from_response, from_transport

DEADLINE_SECONDS = 4.0
_LIST_LIMIT = 32 << 20

# llama-server's `n_ctx_train` is left out: it is what the model could take, not what the server gives it.
_WINDOW_FIELDS = (
    "n_ctx",  # llama-server
    "max_model_len",  # vLLM
    "context_length",  # OpenRouter
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
)
_OUTPUT_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens", "outputTokenLimit")
_PRICE_FIELDS = ("prompt", "completion", "input_cache_read", "input_cache_write")
_NOT_FOR_CHAT = lazy_regex(
    r"embed|whisper|tts|dall-e|moderation|transcribe|realtime|audio|image|sora|veo|davinci|babbage|\baqa\b"
)


@contextlib.asynccontextmanager
async def _briefly_connected(endpoint: Endpoint) -> AsyncIterator[httpx2.AsyncClient]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS), open_client(endpoint, DEADLINE_SECONDS) as client:
            yield client
    except TRANSPORT_ERRORS as error:
        raise from_transport(endpoint, error) from None


async def _with_current_key(endpoint: Endpoint) -> Endpoint:
    """Before the deadline starts, since a command that prints a key may take longer."""
    if endpoint.renewed_key is None:
        return endpoint
    return dataclasses.replace(endpoint, key=await endpoint.renewed_key.current(), renewed_key=None)


async def check_key(endpoint: Endpoint) -> None:
    """OpenRouter lists its models to anyone, so that a list is no proof of the key."""
    if endpoint.preset == "openrouter":
        endpoint = await _with_current_key(endpoint)
        async with _briefly_connected(endpoint) as client, client.stream("GET", endpoint.url("/key")) as response:
            if response.status_code in (401, 403):
                raise await from_response(endpoint, response)


async def served_models(endpoint: Endpoint) -> dict[str, ModelFacts]:
    endpoint = await _with_current_key(endpoint)
    async with _briefly_connected(endpoint) as client:
        models = await _ask(client, endpoint)
    if endpoint.preset in ("openai", "gemini"):
        return {name: limits for name, limits in models.items() if not _NOT_FOR_CHAT.search(name)}
    return models


async def _ask(client: httpx2.AsyncClient, endpoint: Endpoint) -> dict[str, ModelFacts]:
    if endpoint.preset == "gemini" and endpoint.address.endswith("/openai"):
        # Only Gemini's own list has the limits, and it takes the key in another header.
        client.headers.pop("authorization", None)
        client.headers["x-goog-api-key"] = endpoint.key
        url = endpoint.address.removesuffix("/openai") + "/models?pageSize=1000"
    else:
        url = endpoint.url("/models")
        if endpoint.protocol == "messages":  # 20 to a page otherwise
            url += "&limit=1000" if "?" in url else "?limit=1000"
    async with client.stream("GET", url) as response:
        if not response.is_success:
            raise await from_response(endpoint, response)
        body = await read_at_most(response, _LIST_LIMIT)
    try:
        page = json.loads(body)
        rows = page if isinstance(page, list) else page["data" if "data" in page else "models"]
        return {_name(row): _facts(row) for row in rows or () if _is_offered(row)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failure(f"{endpoint.address} did not answer with a list of models. Check the base URL.") from None


def _is_offered(row: dict[str, Any]) -> bool:
    is_hidden = "slug" in row and row.get("visibility", "list") != "list"  # by a ChatGPT plan
    return row.get("lifecycle") != "retired" and not is_hidden


def _name(row: dict[str, Any]) -> str:
    name: str = row["id"].strip() if "id" in row else row.get("slug") or row["name"].removeprefix("models/")
    return name


def _facts(row: dict[str, Any]) -> ModelFacts:
    places = (row.get("meta") or {}, row.get("top_provider") or {}, row)

    def first(fields: tuple[str, ...]) -> int | None:
        values = (place.get(field) for field in fields for place in places)
        return next((value for value in values if type(value) is int and value > 0), None)

    fresh, output, read, write = (_price(_inside(row, "pricing", name)) for name in _PRICE_FIELDS)
    return ModelFacts(first(_WINDOW_FIELDS), first(_OUTPUT_FIELDS), fresh, output, read, write, _takes_effort(row))


def _price(per_token: Any) -> float | None:
    """OpenRouter writes a decimal in a string, and -1 for a price that varies. Others' numbers have other units."""
    is_price = isinstance(per_token, str) and re.fullmatch(r"0(\.\d+)?", per_token, re.ASCII)
    return round(float(per_token) * 1e6, 6) if is_price else None


def _takes_effort(row: dict[str, Any]) -> bool | None:
    if isinstance(parameters := row.get("supported_parameters"), list):  # OpenRouter
        return "reasoning" in parameters
    supported = _inside(row, "capabilities", "effort", "supported")  # Anthropic
    return supported if isinstance(supported, bool) else None


def _inside(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
