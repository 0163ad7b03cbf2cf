"""The variables that send a vendor's requests through a gateway, and commands that print a key."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

BASE_URL = "ANTHROPIC_BASE_URL"
AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN"
CUSTOM_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
MODEL = "ANTHROPIC_MODEL"
HELPER_LIFETIME = "CLAUDE_CODE_API_KEY_HELPER_TTL_MS"
ALIASES = {family: f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL" for family in ("sonnet", "opus", "haiku", "fable")}
# Those that Claude Code's settings can give in place of the shell.
GATEWAY_VARIABLES = frozenset(
    {BASE_URL, "ANTHROPIC_API_KEY", AUTH_TOKEN, CUSTOM_HEADERS, MODEL, HELPER_LIFETIME, *ALIASES.values()}
)


class Setting(NamedTuple):
    value: str
    source: str  # where it is set, in words for the user


class KeyCommand(Struct, frozen=True):
    line: str  # for `sh -c`
    source: str
    folder: Path
    scripts: dict[Path, str] = {}  # the project's files that it names, each with its SHA-256 when it was confirmed
    variables: dict[str, str] = {}  # besides the shell's


class Gateway(Struct, frozen=True):
    """What the user has confirmed of Claude Code's settings. As there, it outranks the shell."""

    variables: dict[str, Setting] = {}
    key_helper: KeyCommand | None = None
    waiting_address: str = ""  # where one is set that waits for the review

    def get(self, name: str) -> Setting:
        """Its value is empty if it is not set."""
        return self.variables.get(name) or Setting(os.environ.get(name, "").strip(), name)


SHELL_ONLY = Gateway()
