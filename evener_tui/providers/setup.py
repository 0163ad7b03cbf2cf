"""Setting up a provider: finding the servers on this machine, and testing and saving one."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import (
    NAME_RULE,
    ProviderTable,
    is_provider_name,
    providers_path,
    read_providers,
    variables_in,
)
from evener_tui.problem import Problem
from evener_tui.protocol.messages import ModelInfo
from evener_tui.protocol.reports import LocalServer
from evener_tui.providers.accounts import own_url, resolve
from evener_tui.providers.endpoint import Endpoint, checked_url
from evener_tui.providers.model_facts import know
from evener_tui.system.files import read_optional_text
from evener_tui.system.safe_write import save_file

USUAL_PORTS: Mapping[str, int] = {"ollama": 11434, "llama-server": 8080, "lm-studio": 1234}


async def find_local_servers(ports: Mapping[str, int] = USUAL_PORTS) -> list[LocalServer]:
    """Those of `ports`, which is by name, that answer on 127.0.0.1 with a list of models. No key is sent."""

    async def look(name: str, port: int) -> LocalServer | None:
        base = "ollama" if name == "ollama" else "openai-compatible"
        endpoint = Endpoint(name, base, f"http://127.0.0.1:{port}/v1")
        try:
            return LocalServer(name, base, endpoint.base_url, tuple(await models_at(endpoint)))
        except Problem:
            return None

    return [server for server in await asyncio.gather(*map(look, ports, ports.values())) if server]


async def add_provider(name: str, base: str, base_url: str | None, key: str) -> list[ModelInfo]:
    """Lists the provider's models and, only if that works, saves it in `providers.toml`.

    A provider that is already there at the same address keeps its settings, and takes `key` if one is given.
    Raises `Problem`, which quotes none of the arguments: a key may have been pasted into any of them.
    """
    from evener_tui.providers.listing import check_key

    name, base_url, key = name.strip(), (base_url or "").strip(), key.strip()
    wanted = _checked(name, base, base_url, key)
    table = _merged(name, wanted)
    endpoint = dataclasses.replace(resolve(name, None, {name: table}), key_advice="Check the key.")
    models = await models_at(endpoint)
    await check_key(endpoint)
    _merged(name, wanted)  # the file may have changed while the server was asked
    fields = {"base": None if base == name else base, "base_url": table.base_url, "api_key": key}
    _save(name, {field: value for field, value in fields.items() if value})
    return models


async def models_at(endpoint: Endpoint) -> list[ModelInfo]:
    from evener_tui.providers.listing import served_models

    served = await served_models(endpoint)
    return [know(endpoint, model, facts).info for model, facts in served.items()]


def _checked(name: str, base: str, base_url: str, key: str) -> ProviderTable:
    if not is_provider_name(name):
        raise Problem(f"The provider needs another name: {NAME_RULE}.")
    if base not in PRESETS:
        raise Problem(f"The kind of provider must be one of {', '.join(PRESETS)}.")
    preset = PRESETS[base]
    if not (base_url or preset.base_url):
        raise Problem(f"{base} needs the server's address, such as http://127.0.0.1:8080/v1.")
    if not (key.isascii() and key.isprintable()):
        raise Problem("The key holds a line break or a character that is not ASCII. Paste it again.")
    if not all(os.environ.get(variable, "").strip() for variable in variables_in(key)):
        raise Problem("The key names an environment variable, with `$`, that is not set.")
    return ProviderTable(base, checked_url(base_url, preset, "The address") if base_url else None, key or None)


def _merged(name: str, wanted: ProviderTable) -> ProviderTable:
    """The table as it will be saved. Refuses a name that already means another provider."""
    present = read_providers().get(name)
    assert wanted.base
    preset = PRESETS[wanted.base]
    is_taken = present or (name in PRESETS and (name != wanted.base or preset.default_model or _has_ollama_host(name)))
    present = present or ProviderTable()
    if not is_taken:
        return wanted
    if (present.base or name) != wanted.base or own_url(name, present, preset) != own_url(name, wanted, preset):
        raise Problem(
            f"{name} already names a provider of another kind or address. Choose another name, or edit "
            f"{providers_path()}."
        )
    if wanted.api_key and present.api_key_command:
        raise Problem(f"{name} gets its key from api_key_command. Remove that from {providers_path()} first.")
    return replace(present, api_key=wanted.api_key or present.api_key)


def _has_ollama_host(name: str) -> bool:
    return name == "ollama" and bool(os.environ.get("OLLAMA_HOST"))


def _save(name: str, fields: dict[str, str]) -> None:
    path = Path(os.path.realpath(providers_path()))  # a link to a file kept elsewhere stays a link
    after = _edited(read_optional_text(path) or "", name, fields)
    if after is None:
        raise Problem(f"{path} is laid out in a way that cannot be edited safely. Edit [providers.{name}] by hand.")
    save_file(path, after.encode())


def _edited(text: str, name: str, fields: dict[str, str]) -> str | None:
    """`text` with `fields` set for that provider, and every comment and other setting as it was."""
    import tomlkit

    expected = tomllib.loads(text)
    expected.setdefault("providers", {}).setdefault(name, {}).update(fields)

    def appended() -> str:  # for a new provider; tomlkit would misplace it among dotted keys
        return f"{text}\n{tomlkit.dumps({'providers': {name: fields}})}".lstrip("\n")

    def edited_in_place() -> str:
        document: Any = tomlkit.parse(text)
        document["providers"].setdefault(name, tomlkit.inline_table()).update(fields)
        return tomlkit.dumps(document)

    for edit in (appended, edited_in_place):
        with contextlib.suppress(tomlkit.exceptions.TOMLKitError, ValueError):
            if tomllib.loads(after := edit()) == expected:
                return after
    return None
