"""Listing and editing the standing files. A change reaches the model after `thread/reload`."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.config.folders import config_folder, project_levels
from evener_tui.extensions.editable import open_for_editing, save_edited
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.environment.standing import STANDING_FILE
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import MemoryFile, MemoryFiles, SkillText

MEMORY_METHODS = Handlers[Hosted]()


def _files(environment: Environment) -> MemoryFiles:
    """The project's and the user's are there even if they do not exist yet."""
    root, *deeper = (level / STANDING_FILE for level in project_levels(environment.checkout))
    own = config_folder() / STANDING_FILE
    given = {each.source: each.tokens for each, _ in environment.instructions}
    scoped = [str(each.path) for each in environment.scoped_rules]

    def described(path: str) -> MemoryFile:
        if path in given:
            return MemoryFile(path, path == str(own), "given", given[path])
        if path in scoped:
            return MemoryFile(path, False, "scoped")
        if not os.path.lexists(path):
            return MemoryFile(path, path == str(own), "new")
        return MemoryFile(path, path == str(own), "unused" if environment.trusted or path == str(own) else "untrusted")

    paths = map(str, (root, *filter(os.path.lexists, deeper), own, *given, *scoped))
    return MemoryFiles(tuple(map(described, dict.fromkeys(paths))))


def _open(environment: Environment, path: str, *, with_text: bool) -> SkillText:
    if all(each.path != path for each in _files(environment).files):
        raise Problem(f"{path} is not one of this session's standing files.")
    with suppress(OSError):  # saving will report it
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    return open_for_editing(path, with_text=with_text, may_be_new=True)


@MEMORY_METHODS.answers(wire.MEMORY_LIST)
async def _list(hosted: Hosted, _: wire.OnThread) -> MemoryFiles:
    return await asyncio.to_thread(_files, hosted.runtime.config.environment)


@MEMORY_METHODS.answers(wire.MEMORY_OPEN)
async def _read(hosted: Hosted, params: wire.OpenSkill) -> SkillText:
    return await asyncio.to_thread(_open, hosted.runtime.config.environment, params.name, with_text=params.with_text)


@MEMORY_METHODS.does(wire.MEMORY_SAVE)
async def _save(hosted: Hosted, params: wire.SaveSkill) -> None:
    now = await asyncio.to_thread(_open, hosted.runtime.config.environment, params.name, with_text=True)
    await asyncio.to_thread(save_edited, now, params.text, params.digest)
