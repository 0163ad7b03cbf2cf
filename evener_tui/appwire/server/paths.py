"""Completing the path after an `@`."""

from __future__ import annotations

import asyncio
import os
import time
from pathlib import Path

from evener_tui import fuzzy
from evener_tui.config.keys import secret_variables
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.protocol import methods as wire
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.files.listing import list_files
from evener_tui.tools.files.places import locate

_PATHS_SHOWN = 50
_LISTING_SECONDS = 20


class Paths:
    """Completes `@` paths. One listing of the project serves a burst of keys."""

    def __init__(self) -> None:
        self._listing: tuple[str, float, asyncio.Task[list[str]]] | None = None

    async def complete(self, query: wire.PathQuery) -> wire.Lines:
        if query.path.startswith(("/", "~", "../", "./")):
            return wire.Lines(await asyncio.to_thread(_beside, query))
        now = time.monotonic()
        if self._listing is None or self._listing[0] != query.cwd or now - self._listing[1] > _LISTING_SECONDS:
            self._listing = (query.cwd, now, asyncio.create_task(_project_files(query.cwd)))
        files = await asyncio.shield(self._listing[2])
        return wire.Lines(await asyncio.to_thread(_best, query.path, files))


async def _project_files(folder: str) -> list[str]:
    cwd = project_folder(folder)
    workspace = Workspace(cwd, cwd, hidden_variables=secret_variables())
    listing = await list_files(workspace, await asyncio.to_thread(locate, workspace, "."), str.isprintable)
    return sorted(listing.files, key=len)


def _best(query: str, names: list[str]) -> tuple[str, ...]:
    return tuple(names[at] for _, at in fuzzy.ranked(query, names)[:_PATHS_SHOWN])


def _beside(query: wire.PathQuery) -> tuple[str, ...]:
    """A spelt-out path may lead anywhere, so only its last part is completed."""
    folder, slash, start = query.path.rpartition("/")
    try:
        entries = list(os.scandir(Path(query.cwd, os.path.expanduser(folder + slash))))
    except (OSError, ValueError):
        return ()
    names = sorted(entry.name + ("/" if os.path.isdir(entry) else "") for entry in entries if entry.name.isprintable())
    return tuple(folder + slash + name for name in _best(start, names))
