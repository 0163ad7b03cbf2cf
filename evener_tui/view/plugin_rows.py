"""Plugins and marketplaces, as rows of a list and as pages to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evener_tui.protocol.plugins import Held, MarketplaceRow, PluginList, PluginReview, PluginRow
from evener_tui.text import counted, one_line, short_number
from evener_tui.view.parts import GAP, Clipped, Part, Text
from evener_tui.view.styled import Line, padded

ADD_ROW = "marketplace: add"
CONTENTS_HEADING = "It holds these, with their tokens when used:"
_STATUS_ROLES = {"enabled": "good", "disabled": "warning", "missing": "error"}


class ListRow(NamedTuple):
    value: str
    line: Line
    words: str  # searched, beside the value
    detail: Line


def plugin_rows(found: PluginList, width: int) -> Iterator[ListRow]:
    """The installed plugins, those on offer, then the marketplaces."""
    column = min(width * 9 // 20, max((len(each.id) for each in found.plugins), default=0))
    for plugin in sorted(found.plugins, key=lambda each: each.status == "available"):
        name, at, market = plugin.id.partition("@")
        role, description = _STATUS_ROLES.get(plugin.status), one_line(plugin.description, 400)
        status = ((f"{plugin.status} · ", role),) if role else ()
        line = (*padded([(name, ""), (at + market, "muted")], column), ("  ", ""), *status, (description, "muted"))
        words = f"{plugin.description} {plugin.keywords} " + (f"installed {plugin.status}" if role else "")
        yield ListRow(plugin.id, line, words, ((f"{plugin.id}  ", "bold"), (description, "muted")))
    for each in found.marketplaces:
        state = ("cannot be read", "error") if each.problem else (counted(each.plugins, "plugin"), "muted")
        left_out = f" · {len(each.warnings)} left out" if each.warnings else ""
        line = (("Marketplace ", "muted"), (f"{each.name}  ", ""), state, (left_out, "warning"))
        yield ListRow(f"marketplace:{each.name}", line, "", ((each.problem or each.source, "muted"),))
    about = "A marketplace is a git repository or a folder that lists plugins, such as anthropics/skills."
    yield ListRow(ADD_ROW, (("+ Add a marketplace", "accent"),), "", ((about, "muted"),))


def about_plugin(plugin: PluginRow) -> list[Part]:
    return [Text.of(one_line(plugin.description, 400))]


def about_marketplace(market: MarketplaceRow) -> list[Part]:
    held = f"{counted(market.plugins, 'plugin')} from {market.source}."
    lead = Text(((market.problem, "error") if market.problem else (held, ""),))
    after = Text.of("If you remove it, the plugins that you installed from it stay.", "muted")
    return [lead, *(Text.of(each, "warning") for each in market.warnings), after]


def review_parts(review: PluginReview, runnables: Iterable[Part]) -> list[Part]:
    """What it can run comes before what it holds, which may fill pages."""
    first, *rest = map(str.strip, review.lines)
    parts: list[Part] = [Text.of(first, "bold")]
    parts += [Text.of(line, "warning" if line.startswith("warning:") else "") for line in rest]
    parts += runnables
    if review.contents:
        parts += [GAP, Clipped(((CONTENTS_HEADING, "heading"),))]
    return parts + [
        Clipped(((held_row(each), ""), (f"  {one_line(each.description, 200)}", "muted"))) for each in review.contents
    ]


def held_row(held: Held) -> str:
    return f"  {f'~{short_number(held.tokens)}':>6}  {held.kind:8}{held.name.partition(':')[2] or held.name}"
