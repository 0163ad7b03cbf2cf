"""Which projects the user trusts, and which of their plugins the user has confirmed."""

from __future__ import annotations

from pathlib import Path

import msgspec

from evener_tui.config.files import Record, load_record, save_record
from evener_tui.config.folders import project_levels, state_folder


class Trust(msgspec.Struct, frozen=True):
    plugins_digest: str = ""  # of the project's `plugin_dirs` and all that they can run


class _TrustFile(Record):
    projects: dict[str, Trust] = {}


def _key(cwd: Path) -> str:
    return str(project_levels(cwd)[0].resolve())


def trust_of(cwd: Path) -> Trust | None:
    return load_record(state_folder() / "trust.json", _TrustFile).projects.get(_key(cwd))


def set_trust(cwd: Path, trust: Trust | None) -> None:
    path = state_folder() / "trust.json"
    record = load_record(path, _TrustFile)
    if trust is None:
        record.projects.pop(_key(cwd), None)
    else:
        record.projects[_key(cwd)] = trust
    save_record(path, record)
