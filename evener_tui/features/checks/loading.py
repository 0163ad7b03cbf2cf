"""Reading a skill's checks as it is loaded. They are then kept in the journal, out of the model's reach."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.environment.loading import Environment
from evener_tui.extensions.skills.checks_file import checks_path, read_checks, resolved
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.extensions.skills.switches import lasting_name
from evener_tui.features.checks.record import LoadedChecks
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import SkillSource


def newly_loaded(
    owed: Sequence[ev.SkillOutcome], kept: Mapping[str, LoadedChecks], environment: Environment, delegate: str
) -> list[ev.ChecksLoaded]:
    """Only the user's own selection reads a skill's checks a second time. Blocks."""
    events = []
    for outcome in owed:
        before = kept[outcome.name].event if outcome.name in kept else None
        if outcome.skill and (before is None or outcome.route.startswith("user")):
            now = replace(checks_of(outcome.skill.source, environment), delegate=delegate)
            if now != before and (before or now.checks or now.problem):
                events.append(now)
    return events


def checks_of(skill: SkillSource, environment: Environment) -> ev.ChecksLoaded:
    """With any fault there are none: "all met" would otherwise hide the check that was lost."""
    loaded = ev.ChecksLoaded(skill.name, lasting_name(skill))
    if not (path := checks_path(skill, environment.cwd if environment.trusted else None, environment.catalog.carried)):
        return loaded
    findings = Findings(path)
    checks = read_checks(path, body_of(skill), findings)
    if findings.problems:
        return replace(loaded, problem=str(findings.problems[0]))
    folder, names = os.path.dirname(skill.path), environment.settings.check_names
    return replace(loaded, checks=tuple(resolved(each, folder, names) for each in checks))


def body_of(skill: SkillSource) -> str:
    markdown = read_skill(skill.path, needs_name=False).markdown
    return markdown.body if markdown else ""
