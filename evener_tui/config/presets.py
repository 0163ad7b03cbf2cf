"""The providers that are known by name."""

from __future__ import annotations

from typing import Literal

import msgspec

PREVIEW = "preview"

ProtocolName = Literal["chat", "responses", "messages"]


class Preset(msgspec.Struct, frozen=True):
    protocol: ProtocolName
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    default_model: str | None = None
    gateway_variable: str | None = None  # names a server that stands in for the vendor, and gets the key
    login_name: str = ""  # if the user can log in to it
    is_plan: bool = False  # a subscription pays for it, and only a login opens it

    @property
    def is_vendor(self) -> bool:
        return bool(self.key_variables)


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
    "openrouter": Preset(
        "chat", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "openai/gpt-6.2-sol", login_name="OpenRouter"
    ),
    "chatgpt": Preset("responses", "https://api.openai.com/v1", (), "gpt-6.2-sol", login_name="ChatGPT", is_plan=True),
    "ollama": Preset("chat", "http://127.0.0.1:11434/v1"),  # its own API, beside /v1, is preferred
    "openai-compatible": Preset("chat"),
    "openai-responses": Preset("responses"),
    "anthropic-compatible": Preset("messages"),
}
