"""Opening a model by name, and finding out which models and keys there are."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import os
import re
from collections.abc import Mapping

from msgspec.structs import replace

from evener_tui.config.gateway import ALIASES, AUTH_TOKEN, BASE_URL, MODEL, SHELL_ONLY, Gateway
from evener_tui.config.options import provider_of
from evener_tui.config.presets import PRESETS, PREVIEW
from evener_tui.config.providers_file import ModelFacts, providers_path, read_providers
from evener_tui.problem import Problem
from evener_tui.protocol.logins import Account
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.accounts import gateway_address, resolve
from evener_tui.providers.logins.saved import active_login, read_accounts
from evener_tui.providers.provider import Provider


def open_provider(
    model: str, base_url: str | None = None, window: int | None = None, gateway: Gateway = SHELL_ONLY
) -> Provider:
    """Checks everything that can be checked without the network. `window` outranks `providers.toml`."""
    name, _, model_name = model.strip().partition("/")
    if name == PREVIEW:
        from evener_tui.providers.preview import PreviewModel

        return PreviewModel()
    endpoint = resolve(name, base_url, read_providers(), gateway)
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


def account_of(model: str, base_url: str | None, gateway: Gateway) -> Account | None:
    name = model.strip().partition("/")[0]
    if name == PREVIEW:
        return None
    endpoint = resolve(name, base_url, read_providers(), gateway)
    why = f"from {endpoint.address_source}" if endpoint.address_source else f"the default for {endpoint.preset}"
    key = f"from {endpoint.key_source}" if endpoint.key_source else "none is sent"
    return Account(f"{endpoint.address}, {why}", key, endpoint.is_plan)


def default_model(gateway: Gateway = SHELL_ONLY) -> str:
    """That of the first vendor with a key in a variable, else in `providers.toml`, else with a login or a gateway.

    A gateway's token or key helper counts as Anthropic's variable, so that a stray key does not lead past the gateway.
    Never raises: opening or listing the models reports what is wrong.
    """
    if names := _with_key_at_hand(gateway):
        return f"{names[0]}/{_default_of(names[0], gateway)}"
    with contextlib.suppress(Problem):
        tables = read_providers()
        for name, table in tables.items():
            with contextlib.suppress(Problem):
                has_key = table.api_key or table.api_key_command
                if has_key and (endpoint := resolve(name, None, tables, gateway)).at_vendor:
                    return f"{name}/{_default_of(endpoint.preset, gateway)}"
    names = _with_login_or_gateway(gateway)
    return f"{names[0]}/{_default_of(names[0], gateway)}" if names else PREVIEW


def _with_key_at_hand(gateway: Gateway) -> list[str]:
    """In a variable, or for Anthropic in the settings of a gateway, even if those still wait for the review."""
    names = {name for name, preset in PRESETS.items() if any(gateway.get(each).value for each in preset.key_variables)}
    if gateway.key_helper or gateway.waiting_address or (gateway.get(AUTH_TOKEN).value and gateway.get(BASE_URL).value):
        names.add("anthropic")
    return [name for name in PRESETS if name in names]


def _with_login_or_gateway(gateway: Gateway) -> list[str]:
    names = []
    for name, preset in PRESETS.items():
        try:
            has_login = preset.login_name and active_login(name)
            if has_login or gateway_address(preset, gateway):
                names.append(name)
        except Problem:  # it is set up, but wrongly
            names.append(name)
    return sorted(names, key=lambda name: not PRESETS[name].login_name)


def _default_of(preset: str, gateway: Gateway) -> str | None:
    usual = PRESETS[preset].default_model
    if preset == "anthropic":
        return _claude_model(gateway) or usual
    with contextlib.suppress(Problem):
        return read_accounts().models.get(preset, usual)
    return usual


def _claude_model(gateway: Gateway) -> str:
    """ANTHROPIC_MODEL, which is an id or one of Claude Code's aliases. `[1m]` is no part of either."""
    wanted = gateway.get(MODEL).value.removesuffix("[1m]")
    family = {"": "sonnet", "default": "sonnet", "opusplan": "sonnet", "best": "opus"}.get(wanted, wanted).lower()
    if family not in ALIASES:
        return wanted
    if pinned := gateway.get(ALIASES[family]).value:
        return pinned.removesuffix("[1m]")
    return "" if family == "sonnet" else _newest_claude(family)


def sibling_model(model: str, base_url: str | None, family: str, gateway: Gateway) -> str | None:
    """The Claude of this family that the provider of `model` has. A gateway has only those that a variable names."""
    name = provider_of(model)
    if family not in ALIASES or name == PREVIEW:
        return None
    endpoint = resolve(name, base_url, read_providers(), gateway)
    if endpoint.preset == "anthropic" and (pinned := gateway.get(ALIASES[family]).value):
        return f"{name}/{pinned.removesuffix('[1m]')}"
    if f"claude-{family}" in model:
        return model
    if endpoint.preset == "anthropic" and endpoint.at_vendor:
        return f"{name}/{_newest_claude(family)}"
    return next((f"{name}/{each}" for each in endpoint.models if f"claude-{family}" in each), None)


def _newest_claude(family: str) -> str:
    from evener_tui.providers.model_table import model_table

    pattern = re.compile(rf"anthropic/claude-{family}(-\d)+")
    return max(filter(pattern.fullmatch, model_table().models), default=family).removeprefix("anthropic/")


def set_up_advice() -> str:
    """What to do when there is no default model, given what the user has begun to set up."""
    try:
        tables = read_providers()
    except Problem as problem:
        return str(problem)
    if tables:
        return f"Name a model of a provider in {providers_path()}, as in --model {next(iter(tables))}/NAME."
    keys = ", ".join(preset.key_variables[0] for preset in PRESETS.values() if preset.is_vendor)
    return (
        f"Run `evener-tui login chatgpt` or `evener-tui login openrouter`; or export one of {keys}; "
        "or name a server with --model openai-compatible/NAME --base-url URL; or start `evener-tui` and type /model."
    )


async def list_models(
    current: str, base_urls: Mapping[str, str], gateway: Gateway = SHELL_ONLY
) -> tuple[list[ModelInfo], list[str]]:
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
            endpoint = resolve(name, base_urls.get(name), tables, gateway)
        except Problem as problem:
            problems.append(str(problem))
            return []
        try:
            served = await served_models(endpoint)
        except Problem as problem:
            problems.append(f"The models of {name} could not be listed. {problem}")
            served = {}
        return [know(endpoint, model, served.get(model)).info for model in {**endpoint.models, **served}]

    names = [provider_of(current), *base_urls, *_with_key_at_hand(gateway), *_with_login_or_gateway(gateway), *tables]
    if os.environ.get("OLLAMA_HOST"):
        names.append("ollama")
    lists = await asyncio.gather(*(models_of(name) for name in dict.fromkeys(names) if name not in (PREVIEW, "")))
    return [*(model for models in lists for model in models), ModelInfo(PREVIEW)], sorted(problems)
