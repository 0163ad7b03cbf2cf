"""The names of servers' tools and prompts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from evener_tui.extensions.mcp.entries import plain_name

PREFIX = "mcp__"
_PROVIDERS_LIMIT = 64  # characters


def real_names(server: str, own_names: Iterable[str]) -> dict[str, str]:
    """By the server's own name. Of two that would get one name, the one that had to be changed gets a suffix."""
    taken: dict[str, str] = {}
    for own in sorted(set(own_names), key=lambda each: (plain_name(each) != each, each)):
        name = f"{PREFIX}{server}__{plain_name(own)[:200]}"
        taken[f"{name}_{_mark(own)}" if name in taken else name] = own
    return {own: name for name, own in taken.items()}


def offered_name(name: str) -> str:
    """One that is too long for a provider loses its middle."""
    return name if len(name) <= _PROVIDERS_LIMIT else f"{name[:24]}_{_mark(name)}_{name[-32:]}"


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
