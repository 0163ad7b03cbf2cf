"""Adding, reading, refreshing and forgetting marketplaces. A folder is read in place; a repository is copied."""

from __future__ import annotations

import os
from pathlib import Path

from evener_tui.extensions.plugins.git import StoreGit
from evener_tui.extensions.plugins.installed import Json, read_marketplaces, write_marketplaces
from evener_tui.extensions.plugins.listing import MarketplaceListing, read_listing
from evener_tui.extensions.plugins.manifest import MARKETPLACE, is_plain_name
from evener_tui.extensions.plugins.sources import Source, folder_inside, parse_source
from evener_tui.extensions.plugins.transaction import StoreTransaction
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.text import did_you_mean


def add_marketplace(transaction: StoreTransaction, git: StoreGit, written: Json) -> MarketplaceListing:
    """Adding one again from the same source refreshes it."""
    index = read_marketplaces()
    source = parse_source(written)
    checkout, listing = _fetch(transaction, git, source)
    if listing.name in index and (known := source_of(listing.name)) != source:
        raise Problem(
            f"The marketplace `{listing.name}` already comes from {known}. "
            f"To replace it, first run `evener-tui plugin marketplace remove {listing.name}`."
        )
    return _keep(transaction, listing.name, written, checkout, listing)


def refresh_marketplace(transaction: StoreTransaction, git: StoreGit, name: str) -> MarketplaceListing:
    checkout, listing = _fetch(transaction, git, source_of(name))
    return _keep(transaction, name, _known(name)["source"], checkout, listing)


def remove_marketplace(transaction: StoreTransaction, name: str) -> None:
    _known(name)
    write_marketplaces({key: record for key, record in read_marketplaces().items() if key != name})
    if is_plain_name(name):
        transaction.discard(transaction.store / "marketplaces" / name)


def open_marketplace(name: str) -> MarketplaceListing:
    """The marketplace as it was last fetched."""
    root = Path(_known(name)["installLocation"])
    if not os.path.isdir(root):
        raise Problem(f"{root} is gone. Run `evener-tui plugin marketplace refresh {name}`, or remove the marketplace.")
    return _listing(root, str(root))


def source_of(name: str) -> Source:
    return parse_source(_known(name)["source"])


def _known(name: str) -> Json:
    index = read_marketplaces()
    if name not in index:
        guess = did_you_mean(name, index)
        raise Problem(f"No marketplace is called `{name}`.{guess} `evener-tui plugin marketplace add SOURCE` adds one.")
    record: Json = index[name]
    return record


def _fetch(transaction: StoreTransaction, git: StoreGit, source: Source) -> tuple[Path | None, MarketplaceListing]:
    if not source.url:
        return None, _listing(Path(source.path), source.path)
    checkout = transaction.scratch().resolve() / "checkout"
    git.check_out(source, checkout)
    return checkout, _listing(folder_inside(checkout, source.path), str(source))


def _listing(root: Path, label: str) -> MarketplaceListing:
    if not os.path.lexists(root / MARKETPLACE):
        raise Problem(f"{label} is not a marketplace: it has no {MARKETPLACE}. A lone plugin loads with --plugin-dir.")
    problems: list[Diagnostic] = []
    listing = read_listing(root, problems)
    if listing is None:
        raise Problem(f"{label}: {MARKETPLACE}: {problems[0].message} {problems[0].fix}")
    return listing


def _keep(
    transaction: StoreTransaction, name: str, written: Json, checkout: Path | None, listing: MarketplaceListing
) -> MarketplaceListing:
    root = listing.root
    if checkout:
        if not is_plain_name(name):
            raise Problem(f"{name!r} cannot name a folder. Remove that marketplace and add it again.")
        root = transaction.replace_marketplace(name, checkout) / root.relative_to(checkout)
    index = read_marketplaces()
    index[name] = {"source": written} | index.get(name, {}) | {"installLocation": str(root)}
    write_marketplaces(index)
    return open_marketplace(name)
