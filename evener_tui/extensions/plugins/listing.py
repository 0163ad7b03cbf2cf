"""A marketplace's own file, in which a bad entry costs only itself."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.plugins.installed import Json
from evener_tui.extensions.plugins.manifest import MARKETPLACE, NAME_RULE, is_plain_name, read_manifest
from evener_tui.extensions.plugins.sources import Source, folder_inside, parse_source
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic


@dataclass(frozen=True)
class ListedPlugin:
    name: str
    source: Source
    written: Json  # the manifest of a plugin that has none


@dataclass(frozen=True)
class MarketplaceListing:
    name: str
    root: Path
    entries: dict[str, ListedPlugin]
    problems: list[Diagnostic]  # one for each entry that is left out


def read_listing(root: Path, diagnostics: list[Diagnostic]) -> MarketplaceListing | None:
    """The marketplace in `root`, unless `diagnostics` says why there is none."""
    findings = Findings(root / MARKETPLACE, items=diagnostics)
    written = read_manifest(root / MARKETPLACE, findings)
    if written is None:
        return None
    if not is_plain_name(written.get("name")):
        findings.add("invalid_marketplace", "The marketplace has no usable name.", NAME_RULE, field="name")
        return None
    if not isinstance(written.get("plugins"), list):
        findings.add("invalid_marketplace", "`plugins` is not a list.", "List the plugins in it.", field="plugins")
        return None
    metadata = written.get("metadata")
    base = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
    listing = MarketplaceListing(written["name"], root, {}, [])
    for position, item in enumerate(written["plugins"], 1):
        name = item["name"] if isinstance(item, dict) and is_plain_name(item.get("name")) else None
        try:
            if name is None:
                raise Problem("It has no `name` of letters, digits, `.`, `_` and `-`.")
            if name in listing.entries:
                raise Problem("An earlier entry has its name.")
            listing.entries[name] = ListedPlugin(name, _source(item.get("source"), root, base), item)
        except Problem as error:
            message = f"Entry {position}{f' (`{name}`)' if name else ''} is left out. {error}"
            Findings(findings.source, name, listing.problems).add(
                "invalid_marketplace", message, "Correct the entry.", field="plugins"
            )
    return listing


def _source(written: object, root: Path, base: object) -> Source:
    source = parse_source(written)
    if not source.url:
        if isinstance(base, str) and not source.path.startswith("."):
            source = replace(source, path=parse_source(os.path.join(base, source.path)).path)
        folder_inside(root, source.path)
    return source
