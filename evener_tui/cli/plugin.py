"""`evener-tui plugin`."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import print_json, say, tell
from evener_tui.config.keys import secret_variables
from evener_tui.extensions.installed import Json, installations, read_marketplaces
from evener_tui.extensions.store import marketplaces, plugins
from evener_tui.extensions.store.git import Git
from evener_tui.extensions.store.listing import Listing
from evener_tui.extensions.store.review import review
from evener_tui.extensions.store.sources import typed_source
from evener_tui.extensions.store.transaction import Transaction, transaction
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.text import counted, one_line


def plugin(arguments: argparse.Namespace) -> int:
    action = arguments.action if arguments.action != "marketplace" else f"marketplace {arguments.market_action}"
    target = getattr(arguments, "target", None)
    match action:
        case "list":
            return _list_plugins(as_json=arguments.json)
        case "marketplace list":
            return _list_marketplaces(as_json=arguments.json)
        case "marketplace browse":
            return _browse(target, as_json=arguments.json)
    with transaction(tell) as current:
        return _change(action, target or "", arguments, current)


def _change(action: str, target: str, arguments: argparse.Namespace, current: Transaction) -> int:
    git = Git(secret_variables(), tell, _show_progress, interactive=sys.stderr.isatty())
    match action:
        case "install":
            _install(current, git, _with_marketplace(target), agreed=arguments.yes)
        case "upgrade":
            return _upgrade(current, git, target, agreed=arguments.yes)
        case "remove":
            plugins.uninstall(current, key := plugins.installed_key(target))
            say(f"Removed {key}.")
        case "enable" | "disable":
            plugins.set_enabled(current, key := plugins.installed_key(target), enabled=action == "enable")
            say(f"{action.capitalize()}d {key}. A running session notices after /reload.")
        case "marketplace add":
            listing = marketplaces.add_marketplace(current, git, typed_source(target, Path(arguments.cwd)))
            _report("Added", listing.name, listing)
            say(f"`evener-tui plugin marketplace browse {listing.name}` lists them.")
        case "marketplace refresh":
            return _each(
                _marketplace_names(target),
                lambda name: _report("Refreshed", name, marketplaces.refresh_marketplace(current, git, name)),
            )
        case "marketplace remove":
            marketplaces.remove_marketplace(current, target)
            say(f"Removed the marketplace {target}. Plugins installed from it stay.")
    return 0


def _each(names: Iterable[str], act: Callable[[str], None]) -> int:
    """One that fails does not stop the rest."""
    code = 0
    for name in names:
        try:
            act(name)
        except (Problem, OSError) as error:
            tell(f"evener-tui: {name}: {error}")
            code = 1
    return code


def _show_progress(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{one_line(line, shutil.get_terminal_size().columns - 1)}\x1b[K", end="", file=sys.stderr, flush=True)


def _with_marketplace(target: str) -> str:
    if "@" in target:
        return target
    offers = [row["id"] for row in _offers(read_marketplaces())[0] if row["name"] == target]
    if len(offers) > 1:
        raise Problem(f"`{target}` could mean {', '.join(offers)}. Give the whole name.")
    if not offers:
        raise Problem(f"No marketplace offers `{target}`. `evener-tui plugin marketplace browse` lists what they do.")
    return str(offers[0])


def _install(current: Transaction, git: Git, key: str, *, agreed: bool) -> None:
    candidate = plugins.stage(current, git, key)
    if candidate.is_installed:
        say(f"{key} is up to date.")
        return
    for line in review(candidate):
        say(line)
    upgrading = key in installations()
    if not (agreed or confirm("Upgrade it?" if upgrading else "Install it?")):
        raise Problem("Nothing was installed. Answer y, or pass --yes, to agree.")
    plugins.install(current, candidate)
    say(f"{'Upgraded' if upgrading else 'Installed'} {key}. A running session notices after /reload.")


def _upgrade(current: Transaction, git: Git, target: str, *, agreed: bool) -> int:
    keys = [plugins.installed_key(target)] if target else list(installations())
    refreshed = set()

    def upgrade(key: str) -> None:
        if (market := key.partition("@")[2]) not in refreshed:
            marketplaces.refresh_marketplace(current, git, market)
            refreshed.add(market)
        _install(current, git, key, agreed=agreed)

    if not keys:
        tell("No plugin is installed.")
    return _each(keys, upgrade)


def _report(verb: str, name: str, listing: Listing) -> None:
    _warn(listing.problems)
    say(f"{verb} the marketplace {name}, with {counted(len(listing.entries), 'plugin')}.")


def _warn(problems: Iterable[Diagnostic]) -> None:
    for problem in problems:
        tell(f"warning: {problem}")


def _marketplace_names(target: str | None) -> list[str]:
    names = [target] if target else list(read_marketplaces())
    if not names:
        tell("There is no marketplace yet. `evener-tui plugin marketplace add SOURCE` adds one.")
    return names


def _list_plugins(*, as_json: bool) -> int:
    problems: list[Diagnostic] = []
    rows: list[Json] = []
    for key, each in installations(problems).items():
        status = "missing" if not os.path.isdir(each.install_path) else "enabled" if each.enabled else "disabled"
        row = {"id": key, "version": each.version, "gitCommitSha": each.git_commit_sha, "enabled": each.enabled}
        rows.append(row | {"status": status, "installPath": each.install_path})
    _warn(problems)
    if not rows:
        tell("No plugin is installed. `evener-tui plugin marketplace browse` lists what can be.")
    _print(rows, ("id", "status", "version", "gitCommitSha"), as_json=as_json)
    return 0


def _list_marketplaces(*, as_json: bool) -> int:
    rows: list[Json] = []

    def add(name: str) -> None:
        location = read_marketplaces()[name]["installLocation"]
        rows.append({"name": name, "source": str(marketplaces.source_of(name)), "installLocation": location})

    code = _each(_marketplace_names(None), add)
    _print(rows, ("name", "source"), as_json=as_json)
    return code


def _browse(target: str | None, *, as_json: bool) -> int:
    rows, code = _offers(_marketplace_names(target))
    _print(rows, ("id", "status", "description"), as_json=as_json)
    return code


def _offers(markets: Iterable[str]) -> tuple[list[Json], int]:
    rows: list[Json] = []
    installed = installations()

    def add(market: str) -> None:
        listing = marketplaces.open_marketplace(market)
        _warn(listing.problems)
        for name, entry in listing.entries.items():
            key, description = f"{name}@{market}", str(entry.written.get("description") or "")
            row = {"id": key, "name": name, "marketplace": market, "description": description}
            rows.append(row | {"source": str(entry.source), "status": "installed" if key in installed else "available"})

    return rows, _each(markets, add)


def _print(rows: list[Json], columns: tuple[str, ...], *, as_json: bool) -> None:
    if as_json:
        print_json(rows)
        return
    table = [[one_line(row[column], 160) for column in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        say("  ".join(map(str.ljust, cells, widths)).rstrip())
