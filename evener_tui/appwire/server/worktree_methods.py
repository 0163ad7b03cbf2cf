"""The methods for tasks' worktrees, and starting a session in a new one. It is imported when first used."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.config.options import Options
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.features.worktrees import applying, creating, removing
from evener_tui.protocol import methods as wire
from evener_tui.protocol.worktrees import ApplyOutcome, ApplyPreview, Worktrees
from evener_tui.session.configuration import Configuration
from evener_tui.session.store.store import Store

WORKTREE_METHODS = Handlers[None]()


async def start_in_worktree(
    start: Callable[[str, Options], Awaitable[tuple[Store, Configuration]]], target: wire.Target
) -> tuple[Store, Configuration]:
    """The session's options do not keep the name, so one that is started like it gets no second worktree."""
    cwd, name = project_folder(target.cwd), target.options.worktree
    assert name is not None
    folder, notices = await asyncio.to_thread(creating.create, cwd, name)
    try:
        store, config = await start(str(folder), replace(target.options, worktree=None))
    except BaseException:
        await asyncio.to_thread(removing.remove_if_empty, WorktreePlace.planned(cwd, name))
        raise
    config.environment.notices[:0] = notices
    return store, config


@WORKTREE_METHODS.answers(wire.WORKTREE_LIST)
async def _list(_: None, params: wire.InFolder) -> Worktrees:
    return await asyncio.to_thread(removing.listing, project_folder(params.cwd))


@WORKTREE_METHODS.answers(wire.WORKTREE_PREVIEW)
async def _preview(_: None, params: wire.ApplyWorktree) -> ApplyPreview:
    return await asyncio.to_thread(applying.preview, project_folder(params.cwd), params.name, undo=params.undo)


@WORKTREE_METHODS.answers(wire.WORKTREE_APPLY)
async def _apply(_: None, params: wire.ApplyWorktree) -> ApplyOutcome:
    cwd = project_folder(params.cwd)
    return await asyncio.to_thread(applying.apply, cwd, params.name, undo=params.undo, digest=params.digest)


@WORKTREE_METHODS.answers(wire.WORKTREE_REMOVE)
async def _remove(_: None, params: wire.RemoveWorktree) -> wire.Lines:
    said = await asyncio.to_thread(removing.remove, project_folder(params.cwd), params.name, discard=params.discard)
    return wire.Lines(tuple(said))
