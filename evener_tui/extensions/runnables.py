"""What a plugin can run, in the form that a review lists."""

from __future__ import annotations

from evener_tui.extensions.commands import describe_spans
from evener_tui.extensions.manifest import Plugin
from evener_tui.protocol.review import Runnable


def runnables_of(plugin: Plugin, source: str) -> list[Runnable]:
    return [Runnable("span", source, text) for text in describe_spans([plugin])]
