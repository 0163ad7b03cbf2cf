"""What a plugin can run, in the form that a review lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from evener_tui.extensions.commands.discovery import spans_of
from evener_tui.extensions.hooks.files import HookSource, plugin_sources, read_hooks
from evener_tui.extensions.mcp.entries import ServerEntry
from evener_tui.extensions.mcp.sources import can_run, plugin_servers, server_runnable
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.review import Runnable


class Offer(Struct, frozen=True):
    """One line of a review, and what it stands for."""

    runnable: Runnable
    subject: object  # its type tells its users apart: a `Rule`, a `SpanOffered` and so on
    plugin_root: Path | None = None  # it counts only while that plugin is loaded


class SpanOffered(Struct, frozen=True):
    plugin_root: Path
    command: str


def span_offers(plugin: Plugin, source: str) -> Iterator[Offer]:
    for text, command in spans_of([plugin]):
        yield Offer(Runnable("span", source, text), SpanOffered(plugin.root, command), plugin.root)


def server_offers(entries: Iterable[ServerEntry], source_of: Callable[[Path], str]) -> list[Offer]:
    runnable = filter(can_run, entries)
    return [Offer(server_runnable(each, source_of(each.source)), each, each.plugin_root) for each in runnable]


def hook_offers(hooks: HookSource, source: str, cwd: Path | None) -> Iterator[Offer]:
    for hook in read_hooks(hooks, cwd, []):
        text = f"{hook.occasion}: {hook.line}"
        scripts = [(script.name, script.digest) for script in hook.scripts]
        content = digest_of(ascii((hook.args, hook.timeout, hook.background, scripts)))
        yield Offer(Runnable("hook", source, text, content=content), hook, hook.plugin_root)


def unattended_offers(plugin: Plugin, source: str, cwd: Path | None = None) -> Iterator[Offer]:
    """What runs without the user invoking it. The first release ran none of it, so none is confirmed unseen."""
    yield from server_offers(plugin_servers(plugin, []), lambda _: source)
    for each in plugin_sources(plugin):
        yield from hook_offers(each, source, cwd)


def plugin_offers(plugin: Plugin, source: str, cwd: Path | None = None) -> list[Offer]:
    return [*span_offers(plugin, source), *unattended_offers(plugin, source, cwd)]
