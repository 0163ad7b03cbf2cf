"""A sub-folder's own AGENTS.md, delivered when the model reads or changes a file there."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from evener_tui.config.folders import project_levels
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.messages import UserMessage
from evener_tui.sandbox.policy import real
from evener_tui.session.environment import STANDING_FILE, read_standing_file
from evener_tui.session.equipment import Equipment
from evener_tui.session.instructions import ledger
from evener_tui.session.store.state import State
from evener_tui.text import printable
from evener_tui.tools.files.access import may_read

_LEAD = "[Standing instructions for work in {folder}/. Follow them there.]\n"


def path_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://"), errors="surrogateescape"))


async def folder_instructions(state: State, equipment: Equipment, cause: str) -> list[ev.Event]:
    """What the files that were just touched call for, and the context does not hold yet."""
    if not (state.touched_files and equipment.environment.trusted):
        return []
    project = real(equipment.workspace.project)
    events: list[ev.Event] = []
    taken: list[UserMessage] = []
    for path in _missing(state, equipment, project):
        name = str(path.relative_to(project))
        try:
            standing = read_standing_file(path)
            if standing is None:
                continue
            body = equipment.without_keys(standing.text)
            text = _LEAD.format(folder=os.path.dirname(name)) + render_document("file", {"name": name}, body)
            if not await equipment.budget.fits([*taken, UserMessage(text)]):
                raise Problem(f"{name} is larger than the room that the window has left.")
        except Problem as error:
            if (subject := f"{error} {state.turns}") not in state.told:
                events.append(ev.Notice("instructions", f"{error} The model is not given it.", subject=subject))
            continue
        taken.append(UserMessage(text))
        instruction = replace(standing.instruction, name=name, lifetime="compaction")
        events += ledger.added(f"{cause}/{name}", instruction, text)
    return events


def _missing(state: State, equipment: Equipment, project: Path) -> Iterator[Path]:
    """Outer folders first. Those from the project's root to the working directory are in the system prompt."""
    in_prompt = set(map(real, project_levels(equipment.environment.cwd)))
    folders = {folder for uri in state.touched_files for folder in path_of(uri).parents}
    held = {each.instruction.source for each in state.context.held() if each.instruction.kind == "standing_file"}
    for folder in sorted(folders - in_prompt):
        path = folder / STANDING_FILE
        if not folder.is_relative_to(project) or str(path) in held or printable(str(path)) != str(path):
            continue
        if os.path.lexists(path) and may_read(equipment.workspace, path):
            yield path
