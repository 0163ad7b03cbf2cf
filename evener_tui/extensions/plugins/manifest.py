"""A plugin's manifest, and the rule that the first valid one reserves its name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.mcp.entries import as_text
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.system.files import Unreadable, read_json
from evener_tui.system.json_text import BadJson

MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
MARKETPLACE = ".claude-plugin/marketplace.json"
NAME_RULE = "Give it a `name` of letters, digits, `.`, `_` and `-`."

_NAME = lazy_regex(r"[^\W_][\w.-]{0,127}")
_NOT_LOADED = {"lspServers": (".lsp.json", "Language servers"), "outputStyles": ("output-styles", "Output styles")}


class PluginFolder(Struct, frozen=True):
    path: Path
    entry: Mapping[str, Any] | None = None  # its marketplace entry, which stands in for a missing manifest
    key: str = ""  # `name@market`, if it is installed
    of_project: bool = False  # the project named it, and not the user


class Plugin(Struct, frozen=True):
    name: str
    root: Path
    version: str
    description: str
    components: dict[str, dict[Path, bool]]  # kind, then path, then whether the manifest names it
    manifest: Mapping[str, Any] = {}
    key: str = ""  # as in `PluginFolder`
    of_project: bool = False  # likewise
    adopted: bool = False  # it stands for the commands of a Claude Code set-up

    @property
    def options(self) -> dict[str, str]:
        """The default of each option in its `userConfig`. One that has none is empty, or left out if it is required."""
        declared = self.manifest.get("userConfig")
        options = {}
        for key, option in declared.items() if isinstance(declared, dict) else ():
            if isinstance(option, dict) and (option.get("default") is not None or not option.get("required")):
                options[key] = option_text(option.get("default"))
        return options


def option_text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(option_text, value))
    return "" if value is None else str(as_text(value))


def is_plain_name(name: object) -> bool:
    """Whether it is safe before a colon, as a folder's name and on a command line."""
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def load_plugins(folders: Iterable[PluginFolder], diagnostics: list[Diagnostic]) -> list[Plugin]:
    plugins: dict[str, Plugin] = {}
    for folder in folders:
        found: list[Diagnostic] = []
        plugin = load_plugin(folder, found)
        if plugin is None or plugins.setdefault(plugin.name, plugin) is plugin:
            diagnostics += found
            continue
        winner = plugins[plugin.name]
        Findings(winner.root, plugin.name, diagnostics).add(
            "collision",
            f"The plugin `{plugin.name}` in {plugin.root} is skipped: this one has its name.",
            "Remove or disable one of them.",
            other_source=str(plugin.root),
            advisory=os.path.realpath(winner.root) == os.path.realpath(plugin.root),
        )
    return list(plugins.values())


def load_plugin(folder: PluginFolder, diagnostics: list[Diagnostic]) -> Plugin | None:
    root = folder.path
    path = next((root / name for name in MANIFESTS if os.path.lexists(root / name)), None)
    findings = Findings(path or root, items=diagnostics)
    manifest = read_manifest(path, findings) if path else _stand_in(folder, findings)
    if manifest is None:
        return None
    if not is_plain_name(manifest.get("name")):
        findings.add("invalid_manifest", "The manifest has no usable name.", NAME_RULE, field="name")
        return None
    findings.name = manifest["name"]
    components = {}
    for kind in ("skills", "commands", "agents"):
        # Several entries may share one repository, each listing its own skills.
        only_listed = path is None and kind == "skills" and kind in manifest
        usual = {} if only_listed else {root / kind: False}
        components[kind] = _without_repeats(usual | _listed(root, kind, manifest, findings))
    if os.path.isfile(root / "SKILL.md") and not ("skills" in manifest or os.path.lexists(root / "skills")):
        components["skills"] = {root: True}
    for key, (file, label) in _NOT_LOADED.items():
        if key in manifest or os.path.lexists(root / file):
            message = f"{label} of the plugin `{findings.name}` are not loaded."
            findings.add("component_not_loaded", message, "The rest of it is.", field=key)
    version, description = (str(manifest.get(key) or "") for key in ("version", "description"))
    return Plugin(manifest["name"], root, version, description, components, manifest, folder.key, folder.of_project)


def read_manifest(path: Path, findings: Findings) -> Mapping[str, Any] | None:
    try:
        path.stat()  # unlike a file of settings, it must exist
        return read_json(path)
    except BadJson as error:
        findings.add("invalid_manifest", f"The manifest {error.cause}.", "Correct it.", line=error.line)
    except (OSError, Unreadable) as error:
        findings.unreadable(error)
    return None


def _stand_in(folder: PluginFolder, findings: Findings) -> Mapping[str, Any] | None:
    if not os.path.isdir(folder.path):
        findings.unreadable(FileNotFoundError())
        return None
    if folder.entry is None:
        fix = f"Add {MANIFESTS[0]} with a `name`."
        if os.path.exists(folder.path / MARKETPLACE):
            fix = "It is a marketplace: add it with `evener-tui plugin marketplace add`."
        findings.add("invalid_manifest", "This plugin folder has no manifest.", fix)
    return folder.entry


def _listed(root: Path, kind: str, manifest: Mapping[str, Any], findings: Findings) -> dict[Path, bool]:
    places = {}
    named = manifest.get(kind) or []
    for name in named if isinstance(named, list) else [named]:
        place = Path(os.path.normpath(root / name)) if isinstance(name, str) and "\0" not in name else None
        if place is None or not place.is_relative_to(root):
            message = f"`{kind}` holds {name!r}, which is not a path inside the plugin."
            findings.add("invalid_manifest", message, f'Write a relative path such as "./{kind}".', field=kind)
            continue
        places[place.parent if kind == "skills" and place.name == "SKILL.md" else place] = True
    return places


def _without_repeats(places: dict[Path, bool]) -> dict[Path, bool]:
    """An item that one of the roots already holds would collide with itself."""

    def is_item(path: Path) -> bool:
        return os.path.isfile(path) or os.path.isfile(path / "SKILL.md")

    return {path: named for path, named in places.items() if not (path.parent in places and is_item(path))}
