"""The methods that ask about the host, and need no session."""

from __future__ import annotations

import asyncio
import base64
import os
import time
from pathlib import Path

from evener_tui import fuzzy
from evener_tui.appwire.server.hosted import page_of, setup_of
from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.config.files import Unreadable, read_bytes
from evener_tui.config.keys import secret_variables
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Event
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.items import ImageItem
from evener_tui.providers.registry import list_models
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.environment import load_environment, project_folder
from evener_tui.session.model import wanted_model
from evener_tui.session.store.journal import journal_path, read_events, read_header
from evener_tui.session.store.listing import list_sessions
from evener_tui.text import printable
from evener_tui.tools.files.listing import list_files
from evener_tui.tools.files.places import locate

_PATHS_SHOWN = 50
_LISTING_SECONDS = 20


def read_catalog(folder: str, options: Options) -> wire.Preview:
    environment = load_environment(project_folder(folder), options)
    model = wanted_model(options, environment.settings)[0]
    return wire.Preview(str(environment.cwd), model, setup_of(environment, options, environment.notices))


async def models(options: Options) -> wire.Models:
    found, problems = await list_models(options.model or "preview", options.base_urls())
    return wire.Models(tuple(found), tuple(problems))


def threads() -> wire.Threads:
    """A listed thread claims no capability: that is only ever learned from the session itself."""
    live = live_sessions()
    return wire.Threads(
        tuple(
            wire.Thread(wire.ref_of(s.id), s.id, s.cwd, s.title, s.created, s.updated, s.id in live, s.problem)
            for s in list_sessions()
        )
    )


class EndedThreads:
    """Reads sessions that no process owns. One parse of a journal serves all its pages."""

    def __init__(self) -> None:
        self._parsed: tuple[object, list[Event]] | None = None

    def read(self, session_id: str, params: wire.Read) -> wire.Page:
        path = journal_path(session_id)
        header, status = read_header(path), path.stat()
        state = (path, status.st_size, status.st_mtime_ns)
        events = self._parsed[1] if self._parsed and self._parsed[0] == state else read_events(path)
        thread = wire.Thread(wire.ref_of(session_id), session_id, header.cwd, header.title, header.created)
        page = page_of(thread, events, params)
        self._parsed = (state, events) if page.more else None
        return page


def read_image(query: wire.PathQuery) -> ImageItem:
    path = Path(query.cwd, os.path.expanduser(query.path))
    try:
        data = read_bytes(path, IMAGE_LIMIT)
    except (FileNotFoundError, ValueError):
        raise Problem(f"The image {printable(query.path)} does not exist.") from None
    except Unreadable as error:
        raise Problem(f"The image {query.path} {error}.") from None
    media_type = media_type_of(data)
    if media_type is None:
        raise Problem(f"{query.path} is not a PNG, JPEG, GIF or WebP image.")
    return ImageItem(media_type, base64.b64encode(data).decode(), printable(query.path))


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
    names = sorted(entry.name + "/" * os.path.isdir(entry) for entry in entries if entry.name.isprintable())
    return tuple(folder + slash + name for name in _best(start, names))
