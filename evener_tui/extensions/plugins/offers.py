"""What the marketplaces offer, beside what is installed. Nothing is fetched."""

from __future__ import annotations

from collections.abc import Iterable

from evener_tui.extensions.plugins.installed import Installation, installations, read_marketplaces
from evener_tui.extensions.plugins.listing import ListedPlugin, MarketplaceListing
from evener_tui.extensions.plugins.manifest import PluginFolder, load_plugin
from evener_tui.extensions.plugins.marketplaces import open_marketplace, source_of
from evener_tui.problem import Problem
from evener_tui.protocol.plugins import MarketplaceRow, PluginList, PluginRow


def plugin_list(markets: Iterable[str] | None = None) -> PluginList:
    """By default of all marketplaces, and then with the installed plugins that none of them offers."""
    installed, plugins, marketplaces = installations(), {}, []
    for market in read_marketplaces() if markets is None else markets:
        try:
            listing, source = open_marketplace(market), str(source_of(market))
        except (Problem, OSError) as error:
            marketplaces.append(MarketplaceRow(market, "", problem=str(error)))
            continue
        marketplaces.append(MarketplaceRow(market, source, len(listing.entries), "", tuple(map(str, listing.problems))))
        for name, entry in listing.entries.items():
            key = f"{name}@{market}"
            plugins[key] = _row(key, installed.get(key), *_described(listing, entry), str(entry.source))
    for key, each in installed.items() if markets is None else ():
        plugins.setdefault(key, _row(key, each, str((each.marketplace_entry or {}).get("description") or "")))
    return PluginList(tuple(plugins.values()), tuple(marketplaces))


def offered_key(name: str) -> str:
    """`name@market` for a name given with or without its marketplace."""
    if "@" in name:
        return name
    offers = [row.id for row in plugin_list().plugins if row.source and row.id.partition("@")[0] == name]
    if len(offers) > 1:
        raise Problem(f"`{name}` could mean {', '.join(offers)}. Give the whole name.")
    if not offers:
        raise Problem(f"No marketplace offers `{name}`. `evener-tui plugin marketplace browse` lists what they do.")
    return offers[0]


def _row(key: str, installed: Installation | None, description: str, keywords: str = "", source: str = "") -> PluginRow:
    if installed is None:
        return PluginRow(key, description, keywords, source)
    return PluginRow(key, description, keywords, source, installed.status, installed.version)


def _described(listing: MarketplaceListing, entry: ListedPlugin) -> tuple[str, str]:
    """Its description and its keywords. The files of one that lies in its marketplace fill in for the entry."""
    folder = PluginFolder(listing.root / entry.source.path, entry.written)
    plugin = None if entry.source.url else load_plugin(folder, [])
    fields = {**(plugin.manifest if plugin else {}), **entry.written}
    words = [fields.get(key) or [] for key in ("keywords", "tags", "category")]
    keywords = [str(word) for each in words for word in (each if isinstance(each, list) else [each])]
    for root in plugin.components["skills"] if plugin else ():
        keywords += (path.parent.name for path in (*root.glob("SKILL.md"), *sorted(root.glob("*/SKILL.md"))))
    return str(fields.get("description") or ""), " ".join(keywords)
