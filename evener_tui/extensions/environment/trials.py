"""How the environment differs for one run of an evaluation. See `Trial`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.folders import project_levels
from evener_tui.config.options import Options, Trial
from evener_tui.extensions.environment.loading import Environment, project_folder
from evener_tui.extensions.hooks.files import Hook
from evener_tui.rules.language.rule import Rule

_STEPS = {"trigger": 3, "plain": 2, "with_skill": 40, "without_skill": 40}  # unless `--max-steps` says otherwise
_GUARD_EVENTS = ("PreToolUse", "PostToolUse")  # one can refuse a call, and the other redact its result


def fit_environment(environment: Environment, trial: Trial, options: Options) -> None:
    settings, catalog = environment.settings, environment.catalog
    events = _GUARD_EVENTS if trial.folder else ()  # in the other kinds, no call has an effect
    for offers in environment.reviewed.offers.values():
        offers[:] = [each for each in offers if isinstance(each.subject, Hook) and each.subject.event in events]
    environment.servers.entries.clear()
    if options.max_steps is None:
        settings.max_steps = _STEPS[trial.kind]
    if trial.kind == "plain":
        environment.instructions.clear()
    if trial.kind == "without_skill":
        catalog.skills.pop(trial.skill, None)
        catalog.skill_roots = []  # or `use_skill` would say that it is on disk
    if trial.folder:
        settings.rules += [fixed for rule in settings.rules for fixed in _fixed_to(environment.cwd, rule)]
        environment.cwd = project_folder(trial.folder)
        settings.readable_roots += [  # they were free to read in the project, and now lie outside it
            Path(skill.source.path).parent for skill in catalog.skills.values() if skill.root.scope == "project"
        ]


def _fixed_to(cwd: Path, rule: Rule) -> Iterator[Rule]:
    """Copies of a deny or ask rule that go on meaning the project, once its own path starts at a scratch folder."""
    if rule.action == "allow" or rule.path is None or rule.path.start in ("root", "home"):
        return
    project = project_levels(cwd)[0]
    for base in dict.fromkeys((cwd, project) if rule.path.start == "cwd" else (rule.base or project,)):
        yield replace(rule, base=base, path=replace(rule.path, start="base"))
