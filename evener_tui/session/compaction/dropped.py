"""Naming what a compaction takes from the model, beyond the conversation itself."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator

from evener_tui.protocol.instructions import Instruction
from evener_tui.sandbox.policy import real
from evener_tui.session.compaction.cut import Cut
from evener_tui.session.instructions.folders import path_of
from evener_tui.session.store.context import ContextItem
from evener_tui.session.store.state import State
from evener_tui.text import printable


def dropped_instructions(state: State, where: Cut, reloading: Collection[str]) -> tuple[Instruction, ...]:
    """Each once. One that is still owed, is reloading, or has a copy in what is kept, is not lost."""
    kept = {_identity(each) for each in _instructions(state, where.kept.values())}
    owed = {_identity(held.instruction) for held in state.context.held() if held.invocation in state.obligations}
    lost = (each for each in _instructions(state, where.dropped) if _identity(each) not in kept | owed)
    named = {_identity(each): each for each in lost if not (each.kind == "skill" and each.name in reloading)}
    return tuple(named.values())


def _identity(instruction: Instruction) -> tuple[str, str, str, int]:
    """Two expansions of one command have the same file, so their sizes tell them apart."""
    return instruction.kind, instruction.name, instruction.digest, instruction.tokens


def _instructions(state: State, entries: Iterable[ContextItem]) -> Iterator[Instruction]:
    folders = {name: real(os.path.dirname(each.skill.source.path)) for name, each in state.loaded.items()}
    for entry in entries:
        yield from (held.instruction for held in entry.holds)
        for path in map(path_of, entry.files):
            for name, folder in folders.items():
                if path.is_relative_to(folder) and path.name.lower() != "skill.md":
                    label = printable(f"{name}/{path.relative_to(folder)}")
                    yield Instruction("supporting_file", label, "compaction", printable(str(path)))
