"""Naming what a compaction takes from the model, beyond the conversation itself."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator

from evener_tui.protocol.instructions import Instruction
from evener_tui.session.compaction.cut import Cut
from evener_tui.session.instructions.folders import path_of
from evener_tui.session.store.context import ContextItem
from evener_tui.session.store.state import State
from evener_tui.system.paths import real
from evener_tui.text import printable


def dropped_instructions(state: State, where: Cut, reloading: Collection[str]) -> tuple[Instruction, ...]:
    """Each name once. What is owed or reloading comes back, so it is not lost."""
    held = (each for entry in where.dropped for each in entry.holds if each.invocation not in state.obligations)
    lost = [
        each.instruction
        for each in held
        if not (each.instruction.kind == "skill" and each.instruction.name in reloading)
    ]
    still_shown = set(_supporting_files(state, where.kept.values()))
    lost += [each for each in _supporting_files(state, where.dropped) if each not in still_shown]
    return tuple({(each.kind, each.name): each for each in lost}.values())


def _supporting_files(state: State, entries: Iterable[ContextItem]) -> Iterator[Instruction]:
    """The files of loaded skills that these results show."""
    folders = {name: real(os.path.dirname(each.skill.source.path)) for name, each in state.loaded.items()}
    for path in (path_of(uri) for entry in entries for uri in entry.files):
        for name, folder in folders.items():
            if path.is_relative_to(folder) and path.name.lower() != "skill.md":
                label = printable(f"{name}/{path.relative_to(folder)}")
                yield Instruction("supporting_file", label, "compaction", printable(str(path)))
