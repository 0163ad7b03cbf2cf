"""The providers that are known by name."""

from __future__ import annotations

import os
from typing import Literal

import msgspec

PREVIEW = "preview"

ProtocolName = Literal["chat", "responses", "messages"]


class Preset(msgspec.Struct, frozen=True):
    protocol: ProtocolName
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    default_model: str | None = None
    # Points the vendor's own SDK at a gateway. When it is set, the key may well be the gateway's.
    gateway_variable: str | None = None

    @property
    def is_vendor(self) -> bool:
        return bool(self.key_variables)

    def key(self) -> str:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), "")


# The first with a key gives the default model. Each default is in the shipped table, so that it has a price.
PRESETS = {
    "anthropic": Preset(
        "messages",
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        "claude-sonnet-5-5",
        "ANTHROPIC_BASE_URL",
    ),
    "openai": Preset("responses", "https://api.openai.com/v1", ("OPENAI_API_KEY",), "gpt-6.2-sol", "OPENAI_BASE_URL"),
    "gemini": Preset(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-flash-latest",
    ),
    "openrouter": Preset("chat", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "openai/gpt-6.2-sol"),
    "ollama": Preset("chat", "http://127.0.0.1:11434/v1"),  # its own API, beside /v1, is preferred
    "openai-compatible": Preset("chat"),
    "openai-responses": Preset("responses"),
    "anthropic-compatible": Preset("messages"),
}
