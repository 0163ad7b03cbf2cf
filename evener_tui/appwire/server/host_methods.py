"""The methods that ask about the host, and need no session."""

from __future__ import annotations

import asyncio
import base64
import os
from pathlib import Path

from evener_tui import __version__
from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import page_of, setup_of
from evener_tui.appwire.server.paths import Paths
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment, project_folder
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Event
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.items import ImageItem
from evener_tui.providers.registry import list_models
from evener_tui.session.model import wanted_model
from evener_tui.session.store.journal import journal_path, read_events, read_header
from evener_tui.session.store.labels import labelled
from evener_tui.system.files import Unreadable, read_bytes
from evener_tui.text import printable

HOST_METHODS = Handlers[Paths]()


def read_catalog(folder: str, options: Options) -> wire.Preview:
    environment = load_environment(project_folder(folder), options)
    if options.worktree is not None:
        from evener_tui.features.worktrees.creating import check_name
        from evener_tui.features.worktrees.repository import Repository

        check_name(Repository(environment.cwd), options.worktree)
    model = wanted_model(options, environment.settings)[0]
    return wire.Preview(str(environment.cwd), model, setup_of(environment, options, environment.notices))


@HOST_METHODS.answers(wire.INITIALIZE)
async def _initialize(_: Paths, __: wire.Greeting) -> wire.Hello:
    return wire.Hello(wire.PROTOCOL_VERSION, __version__)


@HOST_METHODS.answers(wire.CATALOG_READ)
async def _read_catalog(_: Paths, params: wire.Target) -> wire.Preview:
    return await asyncio.to_thread(read_catalog, params.cwd, params.options)


@HOST_METHODS.answers(wire.MODEL_LIST)
async def _list_models(_: Paths, params: wire.Target) -> wire.Models:
    options = params.options
    environment = await asyncio.to_thread(load_environment, project_folder(params.cwd), options)
    found, problems = await list_models(options.model or "preview", options.base_urls(), environment.settings.gateway)
    return wire.Models(tuple(found), tuple(problems))


@HOST_METHODS.answers(wire.PROVIDER_FIND)
async def _find_providers(_: Paths, __: wire.Nothing) -> wire.LocalServers:
    from evener_tui.providers import setup

    return wire.LocalServers(tuple(await setup.find_local_servers(setup.USUAL_PORTS)))


@HOST_METHODS.answers(wire.PROVIDER_ADD)
async def _add_provider(_: Paths, params: wire.NewProvider) -> wire.Models:
    from evener_tui.providers.setup import add_provider

    return wire.Models(tuple(await add_provider(params.name, params.base, params.base_url, params.key)), ())


@HOST_METHODS.answers(wire.PATH_COMPLETE)
async def _complete_path(paths: Paths, params: wire.PathQuery) -> wire.Lines:
    return await paths.complete(params)


@HOST_METHODS.answers(wire.IMAGE_READ)
async def _read_image(_: Paths, params: wire.PathQuery) -> ImageItem:
    return await asyncio.to_thread(read_image, params)


class EndedThreads:
    """Reads sessions that no process owns. One parse of a journal serves all its pages."""

    def __init__(self) -> None:
        self._parsed: tuple[object, list[Event]] | None = None

    def read(self, session_id: str, params: wire.Read) -> wire.Page:
        path = journal_path(session_id)
        header, status = labelled(read_header(path)), path.stat()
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
