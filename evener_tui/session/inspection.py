"""Answers to a user's questions about a session. Nothing here changes it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from evener_tui.config.files import read_optional_text
from evener_tui.extensions.skill_file import SkillError, load_skill
from evener_tui.problem import Problem
from evener_tui.session.environment import Environment
from evener_tui.session.handoff import reloads
from evener_tui.session.inventory import loaded_skills
from evener_tui.session.reports import ContextPart, ContextReport, SkillReport
from evener_tui.session.runtime import Runtime


def all_skills(runtime: Runtime) -> tuple[SkillReport, ...]:
    """The loaded skills, then the rest of the catalog: hidden and broken ones too."""
    loaded = loaded_skills(runtime.state)
    names = {skill.name for skill in loaded}
    others = (
        SkillReport(name, skill.info.description, "never_loaded", detail=skill.problem)
        for name, skill in runtime.environment.catalog.skills.items()
        if name not in names
    )
    return (*loaded, *others)


def skill_text(runtime: Runtime, name: str) -> str:
    """The document that the model would get or, if it is broken, the file."""
    record, skill = runtime.state.loaded.get(name), runtime.environment.catalog.skills.get(name)
    source = record.skill.source if record else skill.source if skill else None
    if source is None:
        raise Problem(f"There is no skill called {name}.")
    try:
        return load_skill(source).document
    except SkillError as error:
        return f"{error}\n\n{read_optional_text(Path(source.path)) or ''}"


def context_report(runtime: Runtime, *, with_request: bool) -> ContextReport:
    state, budget = runtime.state, runtime.budget
    coming = reloads(state, [handoff.selection for handoff in state.handoffs]) if state.handoffs else []
    parts = budget.parts() + [
        ContextPart(f"skill {skill.name} (reloads next)", skill.tokens)
        for skill in loaded_skills(state)
        if skill.name in coming and skill.availability == "reloadable"
    ]
    request = ""
    if with_request:
        request = json.dumps(runtime.provider.payload(runtime.next_request()), indent=1, ensure_ascii=False)
    return ContextReport(budget.window, budget.reserve, tuple(parts), request)


def changes(before: Environment, after: Environment) -> Iterator[str]:
    """What a new discovery found different."""
    old, new = before.catalog, after.catalog
    yield from _differences("skill", old.skills, new.skills)
    yield from _differences("command", old.commands, new.commands)
    yield from _differences("role", old.roles, new.roles)
    if before.instructions != after.instructions:
        yield "AGENTS.md changed"
    if before.settings != after.settings:
        yield "settings changed"


def _differences(kind: str, old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield f"{kind} {name} {'added' if name not in old else 'removed' if name not in new else 'changed'}"
