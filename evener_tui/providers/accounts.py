"""Which address and which credentials a provider's name stands for, and why."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from evener_tui.config.gateway import (
    AUTH_TOKEN,
    CUSTOM_HEADERS,
    HELPER_LIFETIME,
    SHELL_ONLY,
    Gateway,
    KeyCommand,
    Setting,
)
from evener_tui.config.keys import header_secrets, secrets_of
from evener_tui.config.presets import PRESETS, PREVIEW, Preset
from evener_tui.config.providers_file import ProviderTable, expand, mistake, providers_path
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.providers.endpoint import Endpoint, checked_url
from evener_tui.providers.key_command import CommandKey
from evener_tui.providers.logins.saved import active_login
from evener_tui.text import did_you_mean, one_line

_HEADER_NAME = lazy_regex(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = lazy_regex(r"[ -~]*")


def resolve(
    name: str, base_url: str | None, tables: dict[str, ProviderTable], gateway: Gateway = SHELL_ONLY
) -> Endpoint:
    """Credentials belong to one address, so another `base_url` gets none of them. It runs no command."""
    if name not in tables and name not in PRESETS:
        raise _unknown(name, [*PRESETS, *tables, PREVIEW])
    table = tables.get(name, ProviderTable())
    kind = table.base or name
    preset = PRESETS[kind]
    section = f"[providers.{name}] in {providers_path()}"
    # A table with an address or a key of its own has said where that key goes.
    is_own = table.base_url is not None or table.api_key is not None or table.api_key_command or table.credentials()
    diversion = None if is_own else gateway_address(preset, gateway)
    configured = diversion.value if diversion else own_url(name, table, preset)
    url = checked_url(base_url, preset, "--base-url") if base_url else configured
    if url is None:
        raise Problem(
            f"{name} needs the server's address. Pass --base-url, such as http://127.0.0.1:8080/v1, "
            f"or set base_url under {section}."
        )
    if url != configured:
        advice = f"No key is sent to a --base-url. Set base_url and api_key under {section} instead."
        return Endpoint(name, kind, url, key_advice=advice, models=table.models, address_source="--base-url")

    endpoint = Endpoint(
        name,
        kind,
        url,
        extra_headers=_headers(name, table),
        secrets=frozenset(secrets_of(table)),
        key_advice=f"Check api_key under {section}.",
        models=table.models,
        key_source=f"headers under {section}" if table.credentials() else "",
    )
    if diversion:
        return _through_gateway(replace(endpoint, address_source=diversion.source), gateway)
    if table.base_url is not None:
        endpoint = replace(endpoint, address_source=f"base_url under {section}")
    elif url != preset.base_url:
        endpoint = replace(endpoint, address_source="OLLAMA_HOST")
    if table.api_key is not None:
        key = expand(table.api_key, f"providers.{name}.api_key")
        return _with_key(endpoint, Setting(key, f"api_key under {section}"))
    if table.api_key_command:
        command = KeyCommand(table.api_key_command, f"api_key_command under {section}", Path.home())
        return _with_command(endpoint, CommandKey(command), command.source)
    return _with_vendors_key(endpoint, gateway, section) if endpoint.at_vendor else endpoint


def gateway_address(preset: Preset, gateway: Gateway) -> Setting | None:
    """The server that stands in for the vendor, if one is named."""
    if preset.gateway_variable is None:
        return None
    written, source = gateway.get(preset.gateway_variable)
    url = written and checked_url(written, preset, source)
    return Setting(url, source) if url and preset.base_url not in (url, f"{url}/v1") else None


def _through_gateway(endpoint: Endpoint, gateway: Gateway) -> Endpoint:
    """No login goes there. It may need no key at all."""
    preset = PRESETS[endpoint.preset]
    if endpoint.preset != "anthropic":
        return _with_variables_key(endpoint, gateway) or replace(
            endpoint, key_advice=f"Export {preset.key_variables[0]} and start again."
        )
    custom = gateway.get(CUSTOM_HEADERS)
    endpoint = replace(
        endpoint,
        extra_headers=endpoint.extra_headers | _custom_headers(custom),
        secrets=endpoint.secrets | header_secrets(custom.value),
        key_advice=f"Export {AUTH_TOKEN} and start again, or confirm Claude Code's settings with /import.",
        key_source=custom.source if header_secrets(custom.value) else "",
    )
    if (token := gateway.get(AUTH_TOKEN)).value:
        return _with_key(replace(endpoint, key_headers=("authorization",)), token)
    return _with_variables_key(endpoint, gateway) or endpoint


def _with_vendors_key(endpoint: Endpoint, gateway: Gateway, section: str) -> Endpoint:
    name, preset = endpoint.name, PRESETS[endpoint.preset]
    if diversion := gateway_address(preset, gateway):
        variable = preset.key_variables[0]
        raise Problem(
            f"{diversion.source} names another server, so it is unclear whose key {variable} holds. "
            f'Unset it, or set api_key = "${variable}" under {section}.'
        )
    if endpoint.preset == "anthropic" and gateway.waiting_address:
        raise Problem(
            f"{gateway.waiting_address} names a gateway, and nothing goes to Anthropic in its place. Confirm its "
            f"settings with /trust user, or /trust for a project's; or set api_key under {section}."
        )
    if found := _with_variables_key(endpoint, gateway):
        return found
    log_in = f"`evener-tui login {endpoint.preset}`"
    if login := active_login(endpoint.preset) if preset.login_name else None:
        source = f"your {preset.login_name} login" + (f", {login.label}" if preset.is_plan else "")
        if preset.is_plan:
            from evener_tui.providers.logins.chatgpt import PlanToken

            endpoint = replace(endpoint, renewed_key=PlanToken(login.client_id))
        else:
            endpoint = _with_key(endpoint, Setting(login.access_token, source))
        return replace(endpoint, key_source=source, key_advice=f"Log in again with /model or {log_in}.")
    if preset.is_plan:
        raise Problem(f"You are not logged in to {preset.login_name}. Log in with /model or {log_in}.")
    also = f" Or log in with /model or {log_in}." if preset.login_name else ""
    raise Problem(
        f"{name} needs a key. Export {preset.key_variables[0]} and start again, or set api_key under {section}.{also}"
    )


def _with_variables_key(endpoint: Endpoint, gateway: Gateway) -> Endpoint | None:
    for key in map(gateway.get, PRESETS[endpoint.preset].key_variables):
        if key.value:
            return _with_key(endpoint, key)
    if endpoint.preset != "anthropic" or not (helper := gateway.key_helper):
        return None
    lifetime = gateway.get(HELPER_LIFETIME)
    if not re.fullmatch(r"[0-9]{0,15}", lifetime.value):
        raise Problem(f"{lifetime.source} must be a whole number of milliseconds.")
    printed = CommandKey(helper, int(lifetime.value) / 1000) if lifetime.value else CommandKey(helper)
    headers = () if endpoint.at_vendor else ("authorization", "x-api-key")  # gateways read either
    return _with_command(replace(endpoint, key_headers=headers), printed, helper.source)


def _with_key(endpoint: Endpoint, key: Setting) -> Endpoint:
    advice = f"Check {key.source}."
    if not _HEADER_VALUE.fullmatch(key.value):
        raise Problem(f"The key for {endpoint.name} holds a line break or a character that is not ASCII. {advice}")
    secrets = (endpoint.secrets | {key.value}) - {""}
    return replace(endpoint, key=key.value, secrets=secrets, key_advice=advice, key_source=key.source)


def _with_command(endpoint: Endpoint, key: CommandKey, source: str) -> Endpoint:
    return replace(endpoint, renewed_key=key, key_advice=f"Check what {source} prints.", key_source=source)


def _custom_headers(written: Setting) -> dict[str, str]:
    headers = {}
    for number, line in enumerate(written.value.splitlines(), 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if colon and _HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value):
            headers[name.lower()] = value
        elif line.strip():
            raise Problem(f"Line {number} of {written.source} is not an HTTP header. Write `Name: Value`, in ASCII.")
    return headers


def _headers(name: str, table: ProviderTable) -> dict[str, str]:
    headers = {}
    for header, written in table.headers.items():
        key = f"providers.{name}.headers.{header}"
        value = headers[header.lower()] = expand(written, key)
        if not (_HEADER_NAME.fullmatch(header) and _HEADER_VALUE.fullmatch(value)):
            raise mistake(key, "is not an HTTP header. Use one line of ASCII, and no spaces in the name")
    return headers


def own_url(name: str, table: ProviderTable, preset: Preset) -> str | None:
    if table.base_url is not None:
        return checked_url(table.base_url, preset, f"{providers_path()}: `providers.{name}.base_url`")
    if preset is PRESETS["ollama"] and (host := os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")):
        if "://" not in host:  # Ollama takes HOST, HOST:PORT and :PORT
            host = re.sub(r"^(?=:\d)", "127.0.0.1", host)
            host = f"http://{host}" if re.search(r":\d+(/|$)", host) else f"http://{host}:11434"
        return checked_url(host, preset, "OLLAMA_HOST")
    return preset.base_url


def _unknown(name: str, known: list[str]) -> Problem:
    guess = did_you_mean(name, known, mark="")
    return Problem(
        f"There is no provider named `{one_line(name, 80)}`.{guess} A model is PROVIDER/NAME, with one of "
        f"{', '.join(dict.fromkeys(known))}, or a provider that you add to {providers_path()}."
    )
