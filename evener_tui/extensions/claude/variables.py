"""The `env` and `pluginConfigs` of Claude Code's settings. Each is reviewed, since `PATH` can decide what runs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from evener_tui.extensions.claude.setup import SettingsFile
from evener_tui.extensions.mcp.entries import Definition
from evener_tui.extensions.mcp.secrets import hide_secrets_of
from evener_tui.extensions.plugins.manifest import option_text
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.review import Runnable


class Variable(Struct, frozen=True):
    name: str
    value: str
    source: Path
    plugin: str = ""  # it is one of that plugin's options, and no part of the environment


def environment_of(file: SettingsFile) -> list[Variable]:
    return [Variable(name, value, file.path) for name, value in file.variables.items()]


def plugin_options_of(file: SettingsFile) -> Iterator[Variable]:
    for key, config in _items(file.table.get("pluginConfigs")):
        for name, value in _items(config.get("options") if isinstance(config, dict) else None):
            yield Variable(name, option_text(value), file.path, key.partition("@")[0])


def _items(table: Any) -> list[tuple[str, Any]]:
    return list(table.items()) if isinstance(table, dict) else []


def variable_runnable(variable: Variable, source: str, *, is_personal: bool) -> Runnable:
    """A key in a personal file is not shown. What others wrote is shown whole."""
    value = variable.value
    if is_personal:
        value = hide_secrets_of(Definition(env={variable.name: value}), value)
    name = f"{variable.plugin}'s option {variable.name}" if variable.plugin else variable.name
    text = f"{name}={value}"
    return Runnable(
        "variable", source, text if text.isprintable() else json.dumps(text), content=digest_of(variable.value)
    )
