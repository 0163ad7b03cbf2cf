"""Changing the user's own `mcp.json`. All else in it stays."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evener_tui.extensions.mcp.entries import Definition, plain_name, servers_table, user_servers_path
from evener_tui.problem import Problem
from evener_tui.system.files import naming, read_json
from evener_tui.system.safe_write import save_file


@contextmanager
def _changing() -> Iterator[dict[str, Any]]:
    path = user_servers_path()
    with naming(path):
        document = read_json(path) or {"mcpServers": {}}
        table = servers_table(document)
    yield table
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    save_file(Path(os.path.realpath(path)), text.encode())  # it may be a link into a repository of dotfiles


def add_server(name: str, definition: Definition) -> None:
    with _changing() as table:
        if name in map(plain_name, table):
            raise Problem(f"You have a server called {name} already. `evener-tui mcp remove {name}` removes it.")
        table[name] = {key: value for key, value in msgspec.to_builtins(definition).items() if value}


def remove_server(name: str) -> None:
    with _changing() as table:
        for written in [each for each in table if plain_name(each) == name]:
            del table[written]
