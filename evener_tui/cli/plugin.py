"""`evener-tui plugin`."""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

from evener_tui.appwire.server.plugin_pruning import prune
from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import print_json, say, tell
from evener_tui.config.keys import secret_variables
from evener_tui.extensions.plugins import marketplaces, offers, plugins
from evener_tui.extensions.plugins.actions import change_store
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.installed import Json, installations, read_marketplaces
from evener_tui.extensions.plugins.review import review
from evener_tui.extensions.plugins.transaction import StoreTransaction, transaction
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.protocol.methods import ChangePlugins, PluginAction
from evener_tui.protocol.plugins import matching
from evener_tui.providers.tokens import estimate
from evener_tui.text import counted, one_line
from evener_tui.view.plugin_rows import CONTENTS_HEADING, held_row


def plugin(arguments: argparse.Namespace) -> int:
    action = arguments.action if arguments.action != "marketplace" else f"marketplace {arguments.market_action}"
    target = getattr(arguments, "target", None)
    match action:
        case "list":
            return _list_plugins(as_json=arguments.json)
        case "marketplace list":
            return _list_marketplaces(as_json=arguments.json)
        case "marketplace browse":
            return _browse(target, "", as_json=arguments.json)
        case "search":
            return _browse(None, " ".join(arguments.text), as_json=arguments.json)
    with transaction(tell) as current:
        code = _change(action, target or "", arguments, current)
        if removed := prune(current):
            tell(f"Removed {counted(len(removed), 'old revision')} that no session needs.")
        return code


def _change(action: str, target: str, arguments: argparse.Namespace, current: StoreTransaction) -> int:
    git = StoreGit(secret_variables(), tell, _show_progress, interactive=sys.stderr.isatty())

    def act(action: PluginAction, target: str) -> None:
        wanted = ChangePlugins(action, target, cwd=arguments.cwd)
        done = change_store(current, git, wanted, lambda candidate: _ask_consent(candidate, agreed=arguments.yes))
        if done.listing:
            _warn(done.listing.problems)
        say(f"{done.message} A running session notices after /reload." if done.needs_reload else done.message)
        if done.listing and action == "marketplace add":
            say(f"`evener-tui plugin marketplace browse {done.listing.name}` lists them.")

    if action == "upgrade":
        return _upgrade(current, git, target, partial(act, "install"))
    if action == "marketplace refresh":
        return _each(_marketplace_names(target), partial(act, "marketplace refresh"))
    act(cast(PluginAction, action), target)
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


def _ask_consent(candidate: plugins.Candidate, *, agreed: bool) -> None:
    if candidate.is_installed:
        return
    shown = review(candidate, estimate)
    contents = [CONTENTS_HEADING, *map(held_row, shown.contents)] if shown.contents else []
    for line in (*shown.lines, *contents, *shown.runnables):
        say(line)
    if not (agreed or confirm("Upgrade it?" if candidate.key in installations() else "Install it?")):
        raise Problem("Nothing was installed. Answer y, or pass --yes, to agree.")


def _upgrade(current: StoreTransaction, git: StoreGit, target: str, install: Callable[[str], None]) -> int:
    keys = [plugins.installed_key(target)] if target else list(installations())
    refreshed = set()

    def upgrade(key: str) -> None:
        if (market := key.partition("@")[2]) not in refreshed:
            marketplaces.refresh_marketplace(current, git, market)
            refreshed.add(market)
        install(key)

    if not keys:
        tell("No plugin is installed.")
    return _each(keys, upgrade)


def _warn(problems: Iterable[Diagnostic | str]) -> None:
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
        row = {"id": key, "version": each.version, "gitCommitSha": each.git_commit_sha, "enabled": each.enabled}
        rows.append(row | {"status": each.status, "installPath": each.install_path})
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


def _browse(target: str | None, text: str, *, as_json: bool) -> int:
    found = offers.plugin_list(_marketplace_names(target))
    for market in found.marketplaces:
        _warn(market.warnings)
        if market.problem:
            tell(f"evener-tui: {market.name}: {market.problem}")
    rows: list[Json] = []
    for at in matching(text, ((each.id, f"{each.description} {each.keywords}") for each in found.plugins)):
        each = found.plugins[at]
        name, _, market_name = each.id.partition("@")
        row = {"id": each.id, "name": name, "marketplace": market_name, "description": each.description}
        rows.append(row | {"source": each.source, "status": "available" if each.status == "available" else "installed"})
    if text and found.plugins and not rows:
        tell(f"None of the {counted(len(found.plugins), 'plugin')} on offer has all of those words.")
    _print(rows, ("id", "status", "description"), as_json=as_json)
    return int(any(market.problem for market in found.marketplaces))


def _print(rows: list[Json], columns: tuple[str, ...], *, as_json: bool) -> None:
    if as_json:
        print_json(rows)
        return
    table = [[one_line(row[column], 160) for column in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        say("  ".join(map(str.ljust, cells, widths)).rstrip())
