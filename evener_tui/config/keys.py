"""Which keys are set up, so that they can be kept out of output and child processes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from evener_tui.config.folders import accounts_path, logins_path
from evener_tui.config.gateway import AUTH_TOKEN, CUSTOM_HEADERS
from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import ProviderTable, providers_path, variables_in
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.system.files import read_toml
from evener_tui.system.secret_patterns import Secret, is_plain
from evener_tui.system.secrets import Secrets

_LOGIN_SECRET = lazy_regex(
    r'"(?:(?:access|refresh|id)(?:_t|T)oken|client_secret|registration_access_token)\\?":\s*\\?"([^"\\]+)'
)


def secrets_of(table: ProviderTable) -> set[str]:
    """The keys in `table`, written there or named, without a scheme such as `Bearer`."""
    found = set()
    for value in table.credentials():
        named = [os.environ.get(name, "").strip() for name in variables_in(value)]
        found.update(named or value.split()[-1:])
    return found - {""}


def header_secrets(lines: str) -> set[str]:
    """The keys in `Name: Value` lines, without a scheme."""
    table = ProviderTable(headers=dict(line.partition(":")[::2] for line in lines.splitlines()))
    return {word for value in table.credentials() for word in value.split()[-1:]}


def keys_in_variable(name: str, value: str) -> list[Secret]:
    """For one of `secret_variables`."""
    values = sorted(header_secrets(value)) if name == CUSTOM_HEADERS else [value.strip()]
    return [Secret(name, each) for each in values if not is_plain(each)]


def secret_variables() -> frozenset[str]:
    """The names of the environment variables that hold keys. Never raises."""
    written = (value for table in _tables_with_keys() for value in table.credentials())
    presets = (name for preset in PRESETS.values() for name in preset.key_variables)
    named = (name for value in written for name in variables_in(value))
    return frozenset({*presets, AUTH_TOKEN, CUSTOM_HEADERS, *named})


def without_keys_in(variables: Mapping[str, str]) -> dict[str, str]:
    """An environment for a child process that belongs to no workspace."""
    hidden = secret_variables()
    return {name: value for name, value in variables.items() if name not in hidden}


def key_files() -> tuple[Path, ...]:
    return providers_path(), logins_path(), accounts_path()


def configured_keys() -> list[Secret]:
    """The keys themselves, and the tokens of logins. Never raises."""
    keys = [key for name in sorted(secret_variables()) for key in keys_in_variable(name, os.environ.get(name, ""))]
    keys += [Secret("api_key", value) for table in _tables_with_keys() for value in sorted(secrets_of(table))]
    keys += [
        Secret("login token", value)
        for value in sorted(_login_secrets(logins_path()) | _login_secrets(accounts_path()))
    ]
    return [each for each in keys if not is_plain(each.value)]  # local servers take any key, such as "not-needed"


def secret_values() -> frozenset[str]:
    return frozenset(key.value for key in configured_keys())


def holds_key(text: str) -> bool:
    return any(key.value in text for key in configured_keys())


def hide_keys(text: str) -> str:
    """Hides no other secret. In a review, a project's own `.env` could otherwise hide a part of a command."""
    return Secrets(configured_keys()).hide(text)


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


def _login_secrets(path: Path) -> set[str]:
    """Found in the file's text, so that damage to it exposes none. Never raises."""
    try:
        return set(_LOGIN_SECRET.findall(path.read_text(errors="replace")))
    except OSError:
        return set()
