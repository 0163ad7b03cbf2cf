"""Installing, switching and removing plugins. Writing the index is the one step that a session can notice."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from evener_tui.config.folders import plugin_store
from evener_tui.config.trust import confirm_users, users_trust
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.installed import Json, installations, read_installed, write_installed
from evener_tui.extensions.plugins.listing import ListedPlugin
from evener_tui.extensions.plugins.manifest import Plugin, PluginFolder, is_plain_name, load_plugin
from evener_tui.extensions.plugins.marketplaces import open_marketplace, source_of
from evener_tui.extensions.plugins.snapshot import copy_plugin, digest_of
from evener_tui.extensions.plugins.sources import Source, folder_inside
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.extensions.runnables import unattended_offers
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.system.safe_write import make_private
from evener_tui.text import did_you_mean

_REVISION = re.compile(r"[0-9a-f]{40,64}(-\d+)?")  # any other folder is not of our making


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
    submodules: list[Path]  # from its root

    @property
    def digest(self) -> str:
        """Of all that a review is made from."""
        return hashlib.sha256(ascii((self.key, self.entry.written, digest_of(self.plugin.root))).encode()).hexdigest()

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
        place = Path(current.install_path)
        if any(_is_empty(place / each) and not _is_empty(self.plugin.root / each) for each in self.submodules):
            return False
        return place.name.startswith(self.revision) and os.path.isdir(place)


def stage(transaction: StoreTransaction, git: StoreGit, key: str) -> Candidate:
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
    folder = folder_inside(tree, entry.source.path)
    left_out = copy_plugin(folder, tree, copy)
    submodules = [each.relative_to(folder) for each in git.submodules(tree.resolve()) if each.is_relative_to(folder)]
    cause = "git could not fetch it" if commit else "run `git submodule update --init --recursive` in the marketplace"
    left_out += [f"The submodule {each} is empty: {cause}." for each in submodules if _is_empty(copy / each)]
    diagnostics: list[Diagnostic] = []
    plugin = load_plugin(PluginFolder(copy, entry.written, key), diagnostics)
    if plugin is None:
        problem = diagnostics[0]
        raise Problem(f"{os.path.relpath(problem.source, copy)}: {problem.message} {problem.fix}")
    return Candidate(key, entry, plugin, origin, commit, commit or digest_of(copy), diagnostics, left_out, submodules)


def as_installed(key: str) -> Candidate:
    """For reading what is installed. Nothing is fetched or copied."""
    current, diagnostics = installations().get(key), list[Diagnostic]()
    if current is None:
        raise Problem(f"The record of {key} is damaged. Remove the plugin, and install it again.")
    root, written = Path(current.install_path), current.marketplace_entry
    if (plugin := load_plugin(PluginFolder(root, written, key), diagnostics)) is None:
        raise Problem(str(diagnostics[0]))
    entry = ListedPlugin(plugin.name, Source(), written or {})
    return Candidate(key, entry, plugin, str(root), current.git_commit_sha, root.name, diagnostics, [], [])


def _is_empty(folder: Path) -> bool:
    return not any(folder.glob("*"))


def _entry(name: str, market: str) -> tuple[ListedPlugin, Path]:
    listing = open_marketplace(market)
    if not is_plain_name(market):
        raise Problem(f"{market!r} cannot name a folder. Remove that marketplace and add it again.")
    if name in listing.entries:
        return listing.entries[name], listing.root
    if problem := next((each for each in listing.problems if each.name == name), None):
        raise Problem(str(problem))
    guess = did_you_mean(name, listing.entries)
    raise Problem(f"`{market}` has no plugin `{name}`.{guess} `evener-tui plugin marketplace browse` lists them.")


def install(transaction: StoreTransaction, candidate: Candidate) -> None:
    """Also confirms what it can run. Earlier revisions stay for the sessions that read them."""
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
    os.utime(place)  # `old_revisions` tells from this when the others were replaced
    return place


def installed_key(name: str) -> str:
    """`name@market` for a name given with or without its marketplace."""
    keys = list(read_installed()["plugins"])
    found = [key for key in keys if name in (key, key.partition("@")[0])]
    if len(found) > 1:
        raise Problem(f"`{name}` could mean {', '.join(found)}. Give the whole name.")
    if not found:
        guess = did_you_mean(name, keys)
        raise Problem(f"`{name}` is not installed.{guess} `evener-tui plugin list` shows what is.")
    return str(found[0])


def set_enabled(transaction: StoreTransaction, key: str, *, enabled: bool) -> None:
    index = read_installed()
    for record in index["plugins"][key]:
        record["enabled"] = enabled
    write_installed(index)


def uninstall(transaction: StoreTransaction, key: str) -> None:
    """Deletes only from the store's cache, wherever the record says that the plugin is."""
    index = read_installed()
    del index["plugins"][key]
    write_installed(index)
    name, _, market = key.partition("@")
    if is_plain_name(name) and is_plain_name(market):
        transaction.discard(transaction.store / "cache" / market / name)


def old_revisions() -> dict[Path, float]:
    """The folders that upgrades have left behind, each with a time by which it was no longer the installed one."""
    old: dict[Path, float] = {}
    for key, records in read_installed()["plugins"].items():
        name, _, market = key.partition("@")
        versions = plugin_store() / "cache" / market / name
        kept = {os.path.realpath(str(record.get("installPath")).replace("\0", "")) for record in records}
        folders = list(versions.glob("*/")) if is_plain_name(name) and is_plain_name(market) else []
        if current := [each for each in folders if os.path.realpath(each) in kept]:
            replaced = max(each.stat().st_ctime for each in current)
            old |= {each: replaced for each in folders if each not in current and _REVISION.fullmatch(each.name)}
    return old
