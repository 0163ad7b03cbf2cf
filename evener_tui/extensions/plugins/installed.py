"""The plugin store's two index files. Evener writes them too, so keys that we do not know are kept."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from evener_tui.config.folders import plugin_store
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.plugins.manifest import PluginFolder
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.system.files import Unreadable, read_json
from evener_tui.system.safe_write import write_atomically

INSTALLED_VERSION = 2
Json = dict[str, Any]
_INSTALLED = "installed_plugins.json"


class Installation(msgspec.Struct, rename="camel"):
    install_path: Annotated[str, msgspec.Meta(pattern=r"^/[^\x00]*$")]
    version: str = ""
    git_commit_sha: str = ""
    enabled: bool = True
    marketplace_entry: Json | None = None

    @property
    def status(self) -> Literal["enabled", "disabled", "missing"]:
        return "missing" if not os.path.isdir(self.install_path) else "enabled" if self.enabled else "disabled"


class _Installed(msgspec.Struct):
    version: int = INSTALLED_VERSION
    plugins: dict[str, list[Json]] = {}


class KnownMarketplace(msgspec.Struct, rename="camel"):
    source: Json
    install_location: str


def _read(name: str, shape: Any) -> Json:
    path = plugin_store() / name
    try:
        index = read_json(path)
        msgspec.convert(index, shape)
    except (Unreadable, ValueError) as error:
        raise Problem(f"{path} cannot be understood ({error}). Repair it or delete it.") from None
    return index


def _write(name: str, index: Json) -> None:
    write_atomically(plugin_store() / name, json.dumps(index, indent=2).encode() + b"\n")


def read_installed() -> Json:
    index = {"version": INSTALLED_VERSION, "plugins": {}} | _read(_INSTALLED, _Installed)
    if msgspec.convert(index, _Installed).version > INSTALLED_VERSION:
        raise Problem(f"{plugin_store() / _INSTALLED} is from a newer version. Upgrade to use it.")
    return index


def write_installed(index: Json) -> None:
    _write(_INSTALLED, index)


def read_marketplaces() -> Json:
    return _read("known_marketplaces.json", dict[str, KnownMarketplace])


def write_marketplaces(index: Json) -> None:
    _write("known_marketplaces.json", index)


def installations(diagnostics: list[Diagnostic] | None = None) -> dict[str, Installation]:
    """By `name@market`, in the order of installation. A damaged record costs only its own plugin."""
    found = {}
    findings = Findings(plugin_store() / _INSTALLED, items=[] if diagnostics is None else diagnostics)
    for key, records in read_installed()["plugins"].items():
        try:
            if records:
                found[key] = msgspec.convert(records[0], Installation)
        except ValueError as error:
            fix = f"Run `evener-tui plugin remove {key}` and install it again."
            findings.add("invalid_manifest", f"The record of `{key}` is damaged ({error}).", fix)
    return found


def enabled_plugin_folders(diagnostics: list[Diagnostic]) -> list[PluginFolder]:
    try:
        records = installations(diagnostics).items()
    except Problem as error:
        Findings(plugin_store(), items=diagnostics).add(
            "invalid_manifest", "No installed plugin is loaded.", str(error)
        )
        return []
    return [PluginFolder(Path(each.install_path), each.marketplace_entry, key) for key, each in records if each.enabled]
