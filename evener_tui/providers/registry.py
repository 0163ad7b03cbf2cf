"""Opening a model by name, and finding out which models and keys there are."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping

from evener_tui.config.files import read_toml
from evener_tui.config.options import provider_of
from evener_tui.problem import Problem
from evener_tui.providers.endpoint import diverted, resolve, secrets_of
from evener_tui.providers.messages import ModelInfo, Provider
from evener_tui.providers.presets import PRESETS, PREVIEW
from evener_tui.providers.providers_file import ProviderTable, providers_path, read_providers, variables_in

# Shorter ones are placeholders such as "ollama" or "EMPTY": hiding those would garble ordinary text.
_SHORTEST_SECRET = 8
KEY_MASK = "[key hidden]"


def open_provider(model: str, base_url: str | None = None) -> Provider:
    """Checks everything that can be checked without the network."""
    name, _, model_name = model.strip().partition("/")
    if name == PREVIEW:
        from evener_tui.providers.preview import Preview

        return Preview()
    endpoint = resolve(name, base_url, read_providers())
    if not model_name:
        example = PRESETS[endpoint.preset].default_model or "NAME"
        raise Problem(f"{name} is a provider. Name one of its models too, as in {name}/{example}.")
    from evener_tui.providers.served_model import ServedModel

    return ServedModel(endpoint, model_name)


def default_model() -> str:
    for name, preset in PRESETS.items():
        if preset.key() and not diverted(preset):
            return f"{name}/{preset.default_model}"
    return PREVIEW


async def list_models(current: str, base_urls: Mapping[str, str]) -> tuple[list[ModelInfo], list[str]]:
    """The models of every provider that is set up, and a message for each that could not be listed.

    The provider of `current` comes first. `base_urls` is by provider.
    """
    from evener_tui.providers.listing import served_models, with_settings

    problems: list[str] = []
    try:
        tables = read_providers()
    except Problem as problem:  # the file may redirect any preset, so none is safe to call
        return [ModelInfo(PREVIEW)], [str(problem)]

    async def models_of(name: str) -> list[ModelInfo]:
        try:
            endpoint = resolve(name, base_urls.get(name), tables)
        except Problem as problem:
            problems.append(str(problem))
            return []
        try:
            served = await served_models(endpoint)
        except Problem as problem:
            problems.append(f"The models of {name} could not be listed. {problem}")
            served = {}
        return [with_settings(endpoint, model, served.get(model)) for model in {**endpoint.models, **served}]

    names = [provider_of(current), *base_urls, *(name for name, preset in PRESETS.items() if preset.key()), *tables]
    if os.environ.get("OLLAMA_HOST"):
        names.append("ollama")
    lists = await asyncio.gather(*(models_of(name) for name in dict.fromkeys(names) if name not in (PREVIEW, "")))
    return [*(model for models in lists for model in models), ModelInfo(PREVIEW)], sorted(problems)


def secret_variables() -> frozenset[str]:
    """The names of the environment variables that hold keys. Never raises."""
    written = (value for table in _tables_with_keys() for value in table.credentials())
    presets = (name for preset in PRESETS.values() for name in preset.key_variables)
    return frozenset({*presets, *(name for value in written for name in variables_in(value))})


def secret_values() -> frozenset[str]:
    """The keys themselves. Never raises."""
    values = {os.environ.get(name, "").strip() for name in secret_variables()}
    values.update(*map(secrets_of, _tables_with_keys()))
    return frozenset(value for value in values if len(value) >= _SHORTEST_SECRET)


def _tables_with_keys() -> list[ProviderTable]:
    """Unchecked, so that a mistake in one setting does not expose the keys beside it."""
    try:
        providers = read_toml(providers_path()).get("providers")
    except Problem:  # `open_provider` reports it
        return []
    tables = []
    for raw in providers.values() if isinstance(providers, dict) else ():
        if isinstance(raw, dict):
            headers = raw["headers"] if isinstance(raw.get("headers"), dict) else {}
            texts = {name: str(value) for name, value in headers.items()}
            tables.append(ProviderTable(api_key=str(raw.get("api_key", "")), headers=texts))
    return tables
