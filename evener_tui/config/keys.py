"""Which keys are set up, so that they can be kept out of output and child processes."""

from __future__ import annotations

import os
import re

from evener_tui.config.files import read_toml
from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import ProviderTable, providers_path, variables_in
from evener_tui.config.servers.logins import login_secrets, logins_path
from evener_tui.problem import Problem

_SHORTEST_SECRET = 8
_PLAIN_WORD = r"[A-Za-z][a-z]{,11}|[A-Z]{,12}"
_PLACEHOLDER_PHRASE = (
    r"(?i)((any|api|cpp|dummy|empty|here|key|llama|lm|local|no|none|not|needed|ollama|placeholder|required|sk|studio"
    r"|token|unused|your)([-_ .]|$))+"
)
KEY_MASK = "[key hidden]"


def secrets_of(table: ProviderTable) -> set[str]:
    """The keys in `table`, written there or named, without a scheme such as `Bearer`."""
    found = set()
    for value in table.credentials():
        named = [os.environ.get(name, "").strip() for name in variables_in(value)]
        found.update(named or value.split()[-1:])
    return found - {""}


def secret_variables() -> frozenset[str]:
    """The names of the environment variables that hold keys. Never raises."""
    written = (value for table in _tables_with_keys() for value in table.credentials())
    presets = (name for preset in PRESETS.values() for name in preset.key_variables)
    return frozenset({*presets, *(name for value in written for name in variables_in(value))})


def secret_values() -> frozenset[str]:
    """The keys themselves, and the tokens of MCP servers. Never raises."""
    values = {os.environ.get(name, "").strip() for name in secret_variables()}
    values.update(*map(secrets_of, _tables_with_keys()), login_secrets())
    return frozenset(value for value in values if not is_placeholder(value))


def is_placeholder(key: str) -> bool:
    """Local servers take any key, such as "placeholder" or "not-needed". Hiding those would garble ordinary text."""
    return len(key) < _SHORTEST_SECRET or bool(re.fullmatch(_PLAIN_WORD, key) or re.fullmatch(_PLACEHOLDER_PHRASE, key))


class KeyMask:
    """Hides every key that is set up, also one that is added to `providers.toml` later, or that a login brings."""

    def __init__(self) -> None:
        self._paths = providers_path(), logins_path()
        self._stamp: object = ()
        self._keys: list[str] = []

    def __call__(self, text: str) -> str:
        stamp = [path.stat().st_mtime_ns for path in self._paths if os.path.exists(path)]
        if stamp != self._stamp:  # a key that was removed is still hidden, and one may be the start of another
            self._keys, self._stamp = sorted({*self._keys, *secret_values()}, key=len, reverse=True), stamp
        for key in self._keys:
            text = text.replace(key, KEY_MASK)
        return text


def _tables_with_keys() -> list[ProviderTable]:
    """Unchecked, so that a mistake in one setting does not expose the keys beside it."""
    try:
        providers = read_toml(providers_path()).get("providers")
    except Problem:  # `open_provider` reports it
        return []
    tables = []
    for raw in providers.values() if isinstance(providers, dict) else ():
        if isinstance(raw, dict):
            headers = raw["headers"] if isinstance(raw.get("headers"), dict) else {}
            texts = {name: str(value) for name, value in headers.items()}
            tables.append(ProviderTable(api_key=str(raw.get("api_key", "")), headers=texts))
    return tables
