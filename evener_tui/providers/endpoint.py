"""An address to call, and the credentials that may go there."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from evener_tui.config.presets import PRESETS, Preset, ProtocolName
from evener_tui.config.providers_file import ModelFacts, providers_path
from evener_tui.problem import Problem


class RenewedKey(Protocol):
    """A key that expires: a login's token, or what a command prints."""

    async def current(self, refused: str = "") -> str:
        """Renews it if it is old, or is the one that the server has `refused`. Raises `ProviderError`."""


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
    renewed_key: RenewedKey | None = None  # in place of `key`
    key_headers: tuple[str, ...] = ()  # where the key goes, if not in the protocol's usual header
    key_source: str = ""  # this and the next say why, in words for the user
    address_source: str = ""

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
    def is_plan(self) -> bool:
        return PRESETS[self.preset].is_plan

    @property
    def at_vendor(self) -> bool:
        preset = PRESETS[self.preset]
        return (preset.is_vendor or preset.is_plan) and self.base_url == preset.base_url

    def url(self, path: str) -> str:
        """`path` is below the base URL, but for Ollama's own API, which is beside its /v1."""
        root = self.address.removesuffix("/v1") if path.startswith("/api/") else self.address
        return root + path + self.base_url.removeprefix(self.address)

    def headers(self, key: str = "") -> dict[str, str]:
        """With `key`, if it is given, in place of its own."""
        is_messages = self.protocol == "messages"
        headers = {"anthropic-version": "2023-06-01"} if is_messages else {}
        if key := key or self.key:
            for name in self.key_headers or ["x-api-key" if is_messages else "authorization"]:
                headers[name] = f"Bearer {key}" if name == "authorization" else key
        return headers | self.extra_headers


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


def is_remote(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost"
    return not (number.is_loopback or number.is_unspecified)
