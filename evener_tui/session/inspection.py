"""Answers to a user's questions about a session. Nothing here changes it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.skills.skill_file import SkillError, load_skill
from evener_tui.problem import Problem
from evener_tui.protocol.instructions import LedgerRow
from evener_tui.protocol.reports import ContextPart, ContextReport, SkillReport
from evener_tui.session.compaction import reloads
from evener_tui.session.configuration import Configuration
from evener_tui.session.instructions.inventory import loaded_skills
from evener_tui.session.store.items import skill_instruction
from evener_tui.session.store.state import State
from evener_tui.system.files import read_optional_text


def _loaded(state: State) -> list[SkillReport]:
    coming = reloads.coming(state)
    return [
        replace(skill, reloading=skill.name in coming and skill.availability == "reloadable")
        for skill in loaded_skills(state)
    ]


def all_skills(state: State, catalog: Catalog) -> tuple[SkillReport, ...]:
    """The loaded skills, then the rest of the catalog: hidden and broken ones too."""
    loaded = _loaded(state)
    names = {skill.name for skill in loaded}
    others = (
        SkillReport(name, skill.info.description, "never_loaded", detail=skill.problem)
        for name, skill in catalog.skills.items()
        if name not in names
    )
    switches = {name: skill.switch for name, skill in catalog.skills.items()}
    return tuple(replace(each, switch=switches.get(each.name, "on")) for each in (*loaded, *others))


def skill_text(state: State, catalog: Catalog, name: str) -> str:
    """The document that the model would get or, if it is broken, the file."""
    record, skill = state.loaded.get(name), catalog.skills.get(name)
    source = record.skill.source if record else skill.source if skill else None
    if source is None:
        raise Problem(f"There is no skill called {name}.")
    try:
        return load_skill(source).document
    except SkillError as error:
        return f"{error}\n\n{read_optional_text(Path(source.path)) or ''}"


def context_report(state: State, config: Configuration, *, with_request: bool) -> ContextReport:
    budget = config.budget
    parts = budget.parts() + [
        ContextPart(f"skill {skill.name} (reloads next)", skill.tokens) for skill in _loaded(state) if skill.reloading
    ]
    request = ""
    if with_request:
        request = json.dumps(config.provider.payload(config.next_request()), indent=1, ensure_ascii=False)
    return ContextReport(budget.window, budget.reserve, tuple(parts), request, tuple(_ledger(state, config)))


def _ledger(state: State, config: Configuration) -> Iterator[LedgerRow]:
    """What is in the system prompt, then in the context, then what was there once."""
    yield from (LedgerRow(each.instruction, "present") for each in config.environment.instructions)
    for preload in state.role.preloads if state.role else ():
        yield LedgerRow(
            skill_instruction(preload.skill, config.budget.tokens(preload.document), "permanent"), "present"
        )
    held, coming = state.context.held(), reloads.coming(state)
    rows = [(each.instruction, "pending" if each.invocation in state.obligations else "present") for each in held]
    present = {(instruction.kind, instruction.name) for instruction, _ in (*rows, *config.environment.instructions)}
    rows += [(instruction, "dropped") for key, instruction in state.instructions.items() if key not in present]
    for instruction, where in rows:
        if instruction.kind == "skill" and instruction.name in state.pinned:
            instruction = replace(instruction, lifetime="pinned")
        yield LedgerRow(
            instruction, "reloading" if instruction.kind == "skill" and instruction.name in coming else where
        )
