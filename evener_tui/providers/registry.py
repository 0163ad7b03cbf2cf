"""Opening a model by name, and finding out which models and keys there are."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import Mapping

from msgspec.structs import replace

from evener_tui.config.options import provider_of
from evener_tui.config.presets import PRESETS, PREVIEW, Preset
from evener_tui.config.providers_file import ModelFacts, providers_path, read_providers
from evener_tui.problem import Problem
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.endpoint import diverted, resolve
from evener_tui.providers.provider import Provider


def open_provider(model: str, base_url: str | None = None, window: int | None = None) -> Provider:
    """Checks everything that can be checked without the network. `window` outranks `providers.toml`."""
    name, _, model_name = model.strip().partition("/")
    if name == PREVIEW:
        from evener_tui.providers.preview import PreviewModel

        return PreviewModel()
    endpoint = resolve(name, base_url, read_providers())
    if not model_name:
        example = PRESETS[endpoint.preset].default_model or "NAME"
        raise Problem(f"{name} is a provider. Name one of its models too, as in {name}/{example}.")
    if window:
        facts = replace(endpoint.models.get(model_name, ModelFacts()), context_window=window)
        endpoint = dataclasses.replace(endpoint, models=endpoint.models | {model_name: facts})
    if endpoint.preset == "ollama":
        from evener_tui.providers.ollama_model import OllamaModel

        return OllamaModel(endpoint, model_name)
    from evener_tui.providers.served_model import ServedModel

    return ServedModel(endpoint, model_name)


def default_model() -> str:
    """That of the first vendor with a key in the environment, else in `providers.toml`. Never raises."""
    for name, preset in PRESETS.items():
        if preset.key() and not diverted(preset):
            return f"{name}/{preset.default_model}"
    with contextlib.suppress(Problem):  # listing the models reports it
        tables = read_providers()
        for name in (name for name, table in tables.items() if table.api_key):
            with contextlib.suppress(Problem):
                if (endpoint := resolve(name, None, tables)).at_vendor:
                    return f"{name}/{PRESETS[endpoint.preset].default_model}"
    return PREVIEW


def set_up_advice() -> str:
    """What to do when there is no default model, given what the user has begun to set up."""
    try:
        tables = read_providers()
    except Problem as problem:
        return str(problem)
    for name, preset in PRESETS.items():
        if diverted(preset):
            return _gateway_advice(name, preset)
    if tables:
        return f"Name a model of a provider in {providers_path()}, as in --model {next(iter(tables))}/NAME."
    keys = ", ".join(preset.key_variables[0] for preset in PRESETS.values() if preset.is_vendor)
    return (
        f"Export one of {keys}; or name a server with --model openai-compatible/NAME --base-url URL; "
        "or start `evener-tui` and type /model."
    )


def _gateway_advice(name: str, preset: Preset) -> str:
    """The address is left out, since it may hold a key."""
    variable = preset.key_variables[0]
    credential = f'api_key = "${variable}"'
    if name == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        variable = "ANTHROPIC_AUTH_TOKEN"
        credential = f'headers = {{ Authorization = "Bearer ${variable}" }}'
    return (
        f"{preset.gateway_variable} names a gateway, but neither it nor {variable} is used until you put this in "
        f"{providers_path()} and pass --model gateway/NAME:\n"
        "  [providers.gateway]\n"
        f'  base = "{name}-compatible"\n'
        f'  base_url = "the address in {preset.gateway_variable}"\n'
        f"  {credential}"
    )


async def list_models(current: str, base_urls: Mapping[str, str]) -> tuple[list[ModelInfo], list[str]]:
    """The models of every provider that is set up, and a message for each that could not be listed.

    The provider of `current` comes first. `base_urls` is by provider.
    """
    from evener_tui.providers.listing import served_models
    from evener_tui.providers.model_facts import know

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
        return [know(endpoint, model, served.get(model)).info for model in {**endpoint.models, **served}]

    names = [provider_of(current), *base_urls, *(name for name, preset in PRESETS.items() if preset.key()), *tables]
    if os.environ.get("OLLAMA_HOST"):
        names.append("ollama")
    lists = await asyncio.gather(*(models_of(name) for name in dict.fromkeys(names) if name not in (PREVIEW, "")))
    return [*(model for models in lists for model in models), ModelInfo(PREVIEW)], sorted(problems)
