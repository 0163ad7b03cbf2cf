"""What a user can do to the plugin store, from the command line or from a client, and what they are told."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from evener_tui.extensions.plugins import marketplaces, offers, plugins
from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.installed import installations
from evener_tui.extensions.plugins.listing import MarketplaceListing
from evener_tui.extensions.plugins.sources import typed_source
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.protocol.methods import ChangePlugins
from evener_tui.text import counted


class StoreChange(NamedTuple):
    message: str
    needs_reload: bool = False  # for a running session to notice
    listing: MarketplaceListing | None = None  # of a marketplace that was fetched


def change_store(
    current: StoreTransaction,
    git: StoreGit,
    wanted: ChangePlugins,
    require_consent: Callable[[plugins.Candidate], None],
) -> StoreChange:
    """`require_consent` is shown exactly what an install has fetched, and raises unless the user agrees to that."""
    action, target = wanted.action, wanted.target
    match action:
        case "install":
            candidate = plugins.stage(current, git, key := offers.offered_key(target))
            require_consent(candidate)
            if candidate.is_installed:
                return StoreChange(f"{key} is up to date.")
            verb = "Upgraded" if key in installations() else "Installed"
            plugins.install(current, candidate)
            return StoreChange(f"{verb} {key}.", needs_reload=True)
        case "enable" | "disable":
            plugins.set_enabled(current, key := plugins.installed_key(target), enabled=action == "enable")
            return StoreChange(f"{action.capitalize()}d {key}.", needs_reload=True)
        case "remove":
            plugins.uninstall(current, key := plugins.installed_key(target))
            return StoreChange(f"Removed {key}.")
        case "marketplace remove":
            marketplaces.remove_marketplace(current, target)
            return StoreChange(f"Removed the marketplace {target}. Plugins installed from it stay.")
        case "marketplace add":
            listing = marketplaces.add_marketplace(current, git, typed_source(target, Path(wanted.cwd)))
            done = f"Added the marketplace {listing.name}"
        case "marketplace refresh":
            listing = marketplaces.refresh_marketplace(current, git, target)
            done = f"Refreshed the marketplace {target}"
    return StoreChange(f"{done}, with {counted(len(listing.entries), 'plugin')}.", listing=listing)
