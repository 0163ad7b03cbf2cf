"""From a provider's name to the address to call and the credentials that may go there."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from evener_tui.config.keys import secrets_of
from evener_tui.config.presets import PRESETS, PREVIEW, Preset, ProtocolName
from evener_tui.config.providers_file import (
    ModelFacts,
    ProviderTable,
    expand,
    mistake,
    providers_path,
)
from evener_tui.problem import Problem
from evener_tui.text import near_misses, one_line

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")


@dataclass(frozen=True)
class Endpoint:
    name: str
    preset: str
    base_url: str
    key: str = field(default="", repr=False)
    extra_headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    key_advice: str = ""  # what to do if the server wants another key
    models: dict[str, ModelFacts] = field(default_factory=dict)

    @property
    def protocol(self) -> ProtocolName:
        return PRESETS[self.preset].protocol

    @property
    def address(self) -> str:
        """The base URL as it may be shown: a query can hold a key."""
        return self.base_url.partition("?")[0]

    @property
    def remote(self) -> bool:
        return is_remote(self.base_url)

    @property
    def at_vendor(self) -> bool:
        preset = PRESETS[self.preset]
        return preset.is_vendor and self.base_url == preset.base_url

    def url(self, path: str) -> str:
        """`path` is below the base URL, but for Ollama's own API, which is beside its /v1."""
        root = self.address.removesuffix("/v1") if path.startswith("/api/") else self.address
        return root + path + self.base_url.removeprefix(self.address)

    def headers(self) -> dict[str, str]:
        if self.protocol == "messages":
            usual = {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})
        else:
            usual = {"authorization": f"Bearer {self.key}"} if self.key else {}
        return usual | self.extra_headers


def resolve(name: str, base_url: str | None, tables: dict[str, ProviderTable]) -> Endpoint:
    """Credentials belong to one address, so another `base_url` gets none of them."""
    if name not in tables and name not in PRESETS:
        raise _unknown(name, [*PRESETS, *tables, PREVIEW])
    table = tables.get(name, ProviderTable())
    kind = table.base or name
    preset = PRESETS[kind]
    section = f"[providers.{name}] in {providers_path()}"
    configured = own_url(name, table, preset)
    url = checked_url(base_url, preset, "--base-url") if base_url else configured
    if url is None:
        raise Problem(
            f"{name} needs the server's address. Pass --base-url, such as http://127.0.0.1:8080/v1, "
            f"or set base_url under {section}."
        )
    if url != configured:
        advice = f"No key is sent to a --base-url. Set base_url and api_key under {section} instead."
        return Endpoint(name, kind, url, key_advice=advice, models=table.models)

    key, advice = expand(table.api_key or "", f"providers.{name}.api_key"), f"Check api_key under {section}."
    if table.api_key is None and preset.key_variables and url == preset.base_url:
        key, advice = _vendor_key(name, preset, section), f"Check {' or '.join(preset.key_variables)}."
    if not _HEADER_VALUE.fullmatch(key):
        raise Problem(f"The key for {name} holds a line break or a character that is not ASCII. {advice}")
    secrets = frozenset({key, *secrets_of(table)} - {""})
    return Endpoint(name, kind, url, key, _headers(name, table), secrets, advice, table.models)


def diverted(preset: Preset) -> bool:
    """Whether the environment pairs the vendor's key variable with some other server."""
    gateway = os.environ.get(preset.gateway_variable or "", "").strip().rstrip("/")
    return bool(gateway) and preset.base_url not in (gateway, f"{gateway}/v1")


def _vendor_key(name: str, preset: Preset, section: str) -> str:
    variable = preset.key_variables[0]
    if not preset.key():
        raise Problem(f"{name} needs a key. Export {variable} and start again, or set api_key under {section}.")
    if diverted(preset):
        raise Problem(
            f"{preset.gateway_variable} names another server, so it is unclear whose key {variable} holds. "
            f'Unset it, or set base_url and api_key = "${variable}" under {section}.'
        )
    return preset.key()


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


def checked_url(url: str, preset: Preset, source: str) -> str:
    # The messages leave the URL out, since a mistyped one may hold a key.
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or " " in url.strip() or not url.strip().isprintable():
        raise Problem(f"{source} is not a URL. Write it like http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc:
        raise Problem(f"{source} holds a user name or password. Set api_key or headers in {providers_path()}.")
    path = re.sub(r"(/chat/completions|/api/chat|/responses|/messages)?/*$", "", parts.path)
    # These two are usually given without the version, which their own clients add.
    if (preset.protocol == "messages" or preset is PRESETS["ollama"]) and not path.endswith("/v1"):
        path += "/v1"
    return parts._replace(path=path, fragment="").geturl()


def _unknown(name: str, known: list[str]) -> Problem:
    close = near_misses(name, known)
    guess = f" Did you mean {close[0]}?" if close else ""
    return Problem(
        f"There is no provider named `{one_line(name, 80)}`.{guess} A model is PROVIDER/NAME, with one of "
        f"{', '.join(dict.fromkeys(known))}, or a provider that you add to {providers_path()}."
    )


def is_remote(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost"
    return not (number.is_loopback or number.is_unspecified)
