"""Standing files that are delivered when the model reads or changes a file that they are about.

Those are a sub-folder's AGENTS.md and, once adopted, its CLAUDE.md and the rules that have `paths`.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from evener_tui.config.folders import project_levels
from evener_tui.config.secrets import hide
from evener_tui.config.worktrees import checkout_of
from evener_tui.extensions.environment.standing import ScopedRule, Standing, StandingFile
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.messages import UserMessage
from evener_tui.session.configuration import Configuration
from evener_tui.session.instructions import ledger
from evener_tui.session.store.state import State
from evener_tui.system.paths import real
from evener_tui.text import printable
from evener_tui.tools.files.wildcards import matcher

_LEAD = "[Standing instructions for work in {place}. Follow them there.]\n"


def path_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://"), errors="surrogateescape"))


async def folder_instructions(state: State, config: Configuration, cause: str) -> list[ev.Event]:
    """What the files that were just touched call for, and the context does not hold yet."""
    environment = config.environment
    if not (state.touched_files and (environment.trusted or environment.scoped_rules)):
        return []
    held = [each.instruction for each in state.context.held() if each.instruction.kind == "standing_file"]
    standing = await asyncio.to_thread(environment.standing)
    standing.taken = {real(each.source) for each in (*held, *(file.instruction for file in environment.instructions))}
    project, touched = checkout_of(real(config.workspace.project)), sorted(map(path_of, state.touched_files))
    events: list[ev.Event] = []
    taken: list[UserMessage] = []
    for place, file in await asyncio.to_thread(_called_for, standing, touched, config):
        path = Path(file.instruction.source)
        name = str(path.relative_to(project) if path.is_relative_to(project) else path)
        text = _LEAD.format(place=place) + render_document("file", {"name": name}, hide(file.text))
        if await config.budget.fits([*taken, UserMessage(text)]):
            taken.append(UserMessage(text))
            events += ledger.added(f"{cause}/{name}", replace(file.instruction, name=name, lifetime="compaction"), text)
        else:
            standing.problems.append(f"{name} is larger than the room that the window has left.")
    for notice in standing.notices():
        if (subject := f"{notice.message} {state.turns}") not in state.told:
            events.append(replace(notice, subject=subject))
    return events


def _called_for(standing: Standing, touched: list[Path], config: Configuration) -> list[tuple[str, StandingFile]]:
    """Each file, after the place that it is about. Outer folders come first."""
    environment, project = config.environment, checkout_of(real(config.workspace.project))
    touched = list(map(checkout_of, touched))
    in_prompt = set(map(real, project_levels(environment.checkout)))
    folders = {folder for path in touched for folder in path.parents if folder.is_relative_to(project)} - in_prompt
    places: list[str] = []
    for folder in sorted(folders) if environment.trusted else ():
        if printable(str(folder)) == str(folder):
            standing.add_folder(folder)
            places += [f"{folder.relative_to(project)}/"] * (len(standing.files) - len(places))
    for rule in environment.scoped_rules:
        if _is_about(rule, touched, project):
            standing.add_adopted(rule.path, rule.setup)
            places += [", ".join(rule.patterns)] * (len(standing.files) - len(places))
    return list(zip(places, standing.files, strict=True))


def _is_about(rule: ScopedRule, touched: list[Path], project: Path) -> bool:
    """A pattern for a folder is about all that is in it."""
    base = real(rule.setup.base) if rule.setup.scope == "project" else project
    inside = [path.relative_to(base) for path in touched if path.is_relative_to(base)]
    names = [str(each) for path in inside for each in (path, *path.parents[:-1])]
    with suppress(Problem):
        return any(any(map(matcher(pattern), names)) for pattern in rule.patterns)
    return True  # a pattern that cannot be used must not lose its instructions
