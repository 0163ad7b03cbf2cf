"""Which MCP servers the user has turned on or off, in each project."""

from __future__ import annotations

from pathlib import Path

from evener_tui.config.folders import state_folder
from evener_tui.config.trust import repository_of
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.system.record_lock import changing_record


class _Switches(StoredRecord):
    on: dict[str, dict[str, bool]] = {}  # by repository, then by server


def _path() -> Path:
    return state_folder() / "mcp-switches.json"


def server_switches(project: Path) -> dict[str, bool]:
    return load_record(_path(), _Switches).on.get(str(repository_of(project)), {})


def switch_server(project: Path, name: str, on: bool) -> None:
    with changing_record(_path(), _Switches) as record:
        record.on.setdefault(str(repository_of(project)), {})[name] = on
