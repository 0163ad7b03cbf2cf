"""What the plugin store holds and offers, as clients see it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from evener_tui.protocol.reports import Report


class PluginRow(Report, frozen=True):
    id: str  # `name@market`
    description: str = ""
    keywords: str = ""  # with its category and the names of its skills, where those are known
    source: str = ""  # empty if it is installed, and no marketplace offers it any more
    status: Literal["available", "enabled", "disabled", "missing"] = "available"
    version: str = ""  # of the installed copy


class MarketplaceRow(Report, frozen=True):
    name: str
    source: str
    plugins: int = 0
    problem: str = ""  # why it cannot be read
    warnings: tuple[str, ...] = ()  # one for each entry that is left out


class PluginList(Report, frozen=True):
    plugins: tuple[PluginRow, ...] = ()
    marketplaces: tuple[MarketplaceRow, ...] = ()


class Held(Report, frozen=True):
    kind: str  # skill, command or role
    name: str
    description: str
    tokens: int  # an estimate, of what using it sends


class PluginReview(Report, frozen=True):
    id: str
    lines: tuple[str, ...]  # what it is, what it adds to every request, and its warnings
    runnables: tuple[str, ...]  # what it can run: an item starts with a space, and any other line is a heading
    contents: tuple[Held, ...] = ()
    digest: str = ""  # sent back to install exactly this; empty if it is installed as it is


def matching(text: str, rows: Iterable[tuple[str, str]]) -> list[int]:
    """The positions of the rows, each a name and more text, that hold every word. Those with it in the name lead."""
    words, found = text.casefold().split(), []
    for position, (name, more) in enumerate(rows):
        name, whole = name.casefold(), f"{name} {more}".casefold()
        if all(word in whole for word in words):
            found.append((-sum(word in name.partition("@")[0] for word in words), position))
    return [position for _, position in sorted(found)]
