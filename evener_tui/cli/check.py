"""`evener-tui check`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import msgspec

from evener_tui.cli.output import print_json, say
from evener_tui.config.folders import config_folder
from evener_tui.config.launch_file import project_launch_files
from evener_tui.config.options import Options
from evener_tui.extensions.catalog import discover
from evener_tui.extensions.diagnostics import Findings
from evener_tui.extensions.environment.loading import hook_findings, load_environment, project_folder
from evener_tui.extensions.lint.adopted import not_honoured
from evener_tui.extensions.lint.survey import Survey
from evener_tui.extensions.lint.targets import survey_path
from evener_tui.extensions.skill_store.writing import finish_interrupted
from evener_tui.extensions.skills.advertisement import DESCRIPTION_LIMIT
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.lock import lint_lock
from evener_tui.extensions.skills.shelves import shelves
from evener_tui.extensions.skills.skill_file import SkillError, load_skill
from evener_tui.problem import BadFile
from evener_tui.protocol.catalog import Diagnostic
from evener_tui.providers.tokens import estimate
from evener_tui.text import counted, one_line


class _Cost(msgspec.Struct, rename="camel"):
    name: str
    source: str
    catalog_tokens: int  # in every request
    loaded_tokens: int  # from its activation until a compaction drops it


def check(arguments: argparse.Namespace) -> int:
    cwd = project_folder(arguments.cwd)
    finish_interrupted()
    survey = Survey()
    for path in arguments.paths:
        survey_path(survey, Path(os.path.abspath(cwd / os.path.expanduser(path))))
    if not arguments.paths:
        _survey_session(survey, cwd, arguments.options)
    diagnostics = survey.diagnostics()
    costs = [cost for skill in survey.skills.values() if (cost := _cost(skill))]
    failed = any((arguments.strict and not each.suggestion) or not each.advisory for each in diagnostics)
    if arguments.json:
        commands = [command.info for command in survey.commands.values() if not command.problem]
        print_json({"ok": not failed, "diagnostics": diagnostics, "skills": costs, "commands": commands})
    else:
        _print(survey, diagnostics, costs)
    return int(failed)


def _survey_session(survey: Survey, cwd: Path, options: Options) -> None:
    """Nothing is run or sent, so the project is read as if it were trusted."""
    survey.cwd = cwd
    for shelf in shelves(cwd):
        lint_lock(shelf, Findings(shelf.lock, items=survey.found))
    for path in (config_folder() / "launch.toml", *project_launch_files(cwd)):
        survey.add_settings(path)
    if any(not each.advisory for each in survey.diagnostics()):
        survey.add_catalog(discover(cwd, trusted=True))  # no session would start, but the rest is worth hearing
        return
    try:
        environment = load_environment(cwd, msgspec.structs.replace(options, trust=True))
    except BadFile as error:
        _add_bad_file(survey, error, "No session starts until this is corrected.")
        survey.add_catalog(discover(cwd, trusted=True))
        return
    for file in environment.servers.bad_files:
        _add_bad_file(survey, file, "Its MCP servers are not loaded until this is corrected.")
    for entry in (each for each in environment.servers.entries if each.problem):
        message = f"The MCP server {entry.name} does not start. {entry.problem}"
        Findings(entry.source, items=survey.found).add("invalid_settings", message, "Correct it.")
    survey.add_catalog(environment.catalog)
    survey.found += hook_findings(environment)
    survey.found += not_honoured(environment.settings, environment.catalog)
    for folder in environment.settings.project_plugin_dirs:
        survey_path(survey, folder)


def _add_bad_file(survey: Survey, file: BadFile, fix: str) -> None:
    findings = Findings(file.path, items=survey.found)
    findings.add("invalid_settings", f"The file {file.fault.cause}.", fix, line=file.fault.line)


def _cost(skill: Skill) -> _Cost | None:
    try:
        document = load_skill(skill.source).document
    except SkillError:
        return None  # a diagnostic says why
    info = skill.info
    line = "" if info.disable_model_invocation else f"- {info.name}: {one_line(info.description, DESCRIPTION_LIMIT)}\n"
    return _Cost(info.name, skill.source.path, estimate(line), estimate(document))


def _print(survey: Survey, diagnostics: list[Diagnostic], costs: list[_Cost]) -> None:
    if costs:
        say("Estimated tokens\n  catalog   loaded")
        for cost in costs:
            say(f"  {cost.catalog_tokens:7,}  {cost.loaded_tokens:7,}  {cost.name}")
        say()
    for each in diagnostics:
        source = Path(each.source)
        source = source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source
        level = " (suggestion)" if each.suggestion else " (advisory)" if each.advisory else ""
        say(one_line(f"{source}:{each.line or 1}: {each.category}: {each.message}", 8192) + level)
        say(f"    fix: {one_line(each.fix, 8192)}")
    suggestions = sum(each.suggestion for each in diagnostics)
    advisories = sum(each.advisory for each in diagnostics) - suggestions
    checked = (counted(len(survey.skills), "skill"), counted(len(survey.commands), "command"))
    found = counted(len(diagnostics) - advisories - suggestions, "problem")
    found += f", {advisories} {'advisory' if advisories == 1 else 'advisories'}."
    if suggestions:
        found += f" {counted(suggestions, 'suggestion')}."
    say(f"Checked {' and '.join(checked)}: {found}")
