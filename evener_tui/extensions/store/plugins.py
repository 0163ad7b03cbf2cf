"""Installing, switching and removing plugins. Writing the index is the one step that a session can notice."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from evener_tui.config.folders import make_private
from evener_tui.config.trust import confirm_users, users_trust
from evener_tui.extensions.installed import Json, installations, read_installed, write_installed
from evener_tui.extensions.manifest import Plugin, PluginFolder, is_plain_name, load_plugin
from evener_tui.extensions.runnables import unattended_offers
from evener_tui.extensions.store.git import Git
from evener_tui.extensions.store.listing import ListedPlugin
from evener_tui.extensions.store.marketplaces import open_marketplace, source_of
from evener_tui.extensions.store.snapshot import copy_plugin, digest_of
from evener_tui.extensions.store.sources import folder_inside
from evener_tui.extensions.store.transaction import Transaction
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.text import near_misses


@dataclass(frozen=True)
class Candidate:
    """A plugin in the staging folder. What the user reviews is what gets installed."""

    key: str
    entry: ListedPlugin
    plugin: Plugin
    origin: str
    commit: str  # empty for a folder's files
    revision: str  # the commit, or else the files' digest
    diagnostics: list[Diagnostic]
    left_out: list[str]

    @property
    def unattended(self) -> set[str]:
        """The digests of what it would run by itself."""
        return {each.runnable.digest for each in unattended_offers(self.plugin, self.key)}

    @property
    def is_installed(self) -> bool:
        """With nothing left to confirm."""
        current = installations().get(self.key)
        if current is None or current.marketplace_entry != self.entry.written:
            return False
        if not self.unattended <= set(users_trust().confirmed):
            return False
        return Path(current.install_path).name.startswith(self.revision) and os.path.isdir(current.install_path)


def stage(transaction: Transaction, git: Git, key: str) -> Candidate:
    name, _, market = key.partition("@")
    entry, tree = _entry(name, market)
    scratch = transaction.scratch()
    if entry.source.url:
        tree = scratch / "checkout"
        origin, commit = str(entry.source), git.check_out(entry.source, tree)
    else:
        market_source = source_of(market)
        origin = f"{market_source} ({entry.source.path})"
        commit = git.head(tree) if market_source.url else ""
    copy = scratch / "plugin"
    left_out = copy_plugin(folder_inside(tree, entry.source.path), tree, copy)
    if os.path.lexists(copy / ".gitmodules"):
        left_out.append("Its git submodules are not fetched.")
    diagnostics: list[Diagnostic] = []
    plugin = load_plugin(PluginFolder(copy, entry.written, key), diagnostics)
    if plugin is None:
        problem = diagnostics[0]
        raise Problem(f"{os.path.relpath(problem.source, copy)}: {problem.message} {problem.fix}")
    return Candidate(key, entry, plugin, origin, commit, commit or digest_of(copy), diagnostics, left_out)


def _entry(name: str, market: str) -> tuple[ListedPlugin, Path]:
    listing = open_marketplace(market)
    if not is_plain_name(market):
        raise Problem(f"{market!r} cannot name a folder. Remove that marketplace and add it again.")
    if name in listing.entries:
        return listing.entries[name], listing.root
    if problem := next((each for each in listing.problems if each.name == name), None):
        raise Problem(str(problem))
    guess = "".join(f" Did you mean `{near}`?" for near in near_misses(name, listing.entries)[:1])
    raise Problem(f"`{market}` has no plugin `{name}`.{guess} `evener-tui plugin marketplace browse` lists them.")


def install(transaction: Transaction, candidate: Candidate) -> None:
    """Also confirms what it can run. Earlier versions stay, because a running session reads its skills there."""
    index = read_installed()
    confirm_users(candidate.unattended)
    name, _, market = candidate.key.partition("@")
    place = _settle(candidate, make_private(transaction.store / "cache" / market / name))
    records: list[Json] = index["plugins"].get(candidate.key) or [{"enabled": True}]
    written = candidate.entry.written
    source = written["source"]
    records[0] |= {
        "installPath": str(place),
        "version": candidate.plugin.version or str(written.get("version") or ""),
        "gitCommitSha": candidate.commit,
        "source": {"source": "directory", "path": source} if isinstance(source, str) else source,
        "marketplaceEntry": written,
    }
    index["plugins"][candidate.key] = records
    write_installed(index)


def _settle(candidate: Candidate, versions: Path) -> Path:
    """One commit gives other files when the entry's path changes, and a folder in use is never written to."""
    place = versions / candidate.revision
    for number in count(2):
        if not os.path.lexists(place):
            candidate.plugin.root.rename(place)
            break
        if digest_of(place) == digest_of(candidate.plugin.root):
            break
        place = versions / f"{candidate.revision}-{number}"
    return place


def installed_key(name: str) -> str:
    """`name@market` for a name given with or without its marketplace."""
    keys = list(read_installed()["plugins"])
    found = [key for key in keys if name in (key, key.partition("@")[0])]
    if len(found) > 1:
        raise Problem(f"`{name}` could mean {', '.join(found)}. Give the whole name.")
    if not found:
        guess = "".join(f" Did you mean `{near}`?" for near in near_misses(name, keys)[:1])
        raise Problem(f"`{name}` is not installed.{guess} `evener-tui plugin list` shows what is.")
    return str(found[0])


def set_enabled(transaction: Transaction, key: str, *, enabled: bool) -> None:
    index = read_installed()
    for record in index["plugins"][key]:
        record["enabled"] = enabled
    write_installed(index)


def uninstall(transaction: Transaction, key: str) -> None:
    """Deletes only from the store's cache, wherever the record says that the plugin is."""
    index = read_installed()
    del index["plugins"][key]
    write_installed(index)
    name, _, market = key.partition("@")
    if is_plain_name(name) and is_plain_name(market):
        transaction.discard(transaction.store / "cache" / market / name)
