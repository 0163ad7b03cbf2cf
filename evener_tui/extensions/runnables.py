"""What a plugin can run, in the form that a review lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evener_tui.config.servers import ServerEntry
from evener_tui.extensions.commands import spans_of
from evener_tui.extensions.manifest import Plugin
from evener_tui.extensions.servers import can_run, plugin_servers, server_runnable
from evener_tui.protocol.review import Runnable


@dataclass(frozen=True)
class Offer:
    """One line of a review, and what it stands for."""

    runnable: Runnable
    subject: object  # its type tells its users apart: a `Rule`, a `SpanOffered` and so on
    plugin_root: Path | None = None  # it counts only while that plugin is loaded


@dataclass(frozen=True)
class SpanOffered:
    plugin_root: Path
    command: str


def span_offers(plugin: Plugin, source: str) -> Iterator[Offer]:
    for text, command in spans_of([plugin]):
        yield Offer(Runnable("span", source, text), SpanOffered(plugin.root, command), plugin.root)


def server_offers(entries: Iterable[ServerEntry], source_of: Callable[[Path], str]) -> list[Offer]:
    runnable = filter(can_run, entries)
    return [Offer(server_runnable(each, source_of(each.source)), each, each.plugin_root) for each in runnable]


def unattended_offers(plugin: Plugin, source: str, cwd: Path | None = None) -> Iterator[Offer]:
    """What runs without the user invoking it. The first release ran none of it, so none is confirmed unseen."""
    yield from server_offers(plugin_servers(plugin, []), lambda _: source)


def plugin_offers(plugin: Plugin, source: str, cwd: Path | None = None) -> list[Offer]:
    return [*span_offers(plugin, source), *unattended_offers(plugin, source, cwd)]
