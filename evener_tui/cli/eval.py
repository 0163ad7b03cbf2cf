"""`evener-tui eval`."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.cli.output import print_json, say, tell
from evener_tui.config.options import Trial
from evener_tui.evals import files
from evener_tui.evals.drafting import draft_queries
from evener_tui.evals.report import SkillResult, described
from evener_tui.evals.runner import AT_ONCE, Outlook, Runner
from evener_tui.evals.tasks import measure_task
from evener_tui.evals.triggers import measure_query
from evener_tui.extensions.environment.loading import Environment, load_environment, project_folder
from evener_tui.extensions.skills.discovery import Skill
from evener_tui.extensions.skills.editing import is_own
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.providers.registry import default_model, set_up_advice
from evener_tui.text import counted, near_misses, short_number
from evener_tui.view.transcript.phrases import dollars


class _Guess(NamedTuple):
    """What one run is expected to take."""

    requests: float
    growth: int  # tokens that a request has beyond the permanent prompt
    output: int  # tokens for a request


_TRIGGER, _TASK, _DRAFT = _Guess(2, 200, 150), _Guess(8, 4000, 400), _Guess(1, 1000, 1000)


def eval(arguments: argparse.Namespace) -> int:
    if misuse := _misuse(arguments):
        tell(f"evener-tui eval: {misuse}")
        return 2
    environment = load_environment(project_folder(arguments.cwd), arguments.options)
    named = [_skill_called(name, environment) for name in arguments.skills]
    skills = list({skill.info.name: skill for skill in named or _own_skills(environment)}.values())
    return asyncio.run(_evaluate(arguments, skills))


def _misuse(arguments: argparse.Namespace) -> str:
    if arguments.ref is not None:
        return "its runs are new sessions, so --continue and --resume do not apply."
    if arguments.init and not arguments.skills:
        return "--init needs the name of a skill."
    if arguments.init and (arguments.tasks or arguments.runs or arguments.json):
        return "--init goes with none of --tasks, --runs and --json."
    return ""


def _folder(skill: Skill) -> Path:
    return Path(skill.source.path).parent


def _own_skills(environment: Environment) -> list[Skill]:
    skills = (skill for skill in environment.catalog.skills.values() if skill.switch != "off")
    return [skill for skill in skills if is_own(skill) and (_folder(skill) / files.FOLDER).is_dir()]


def _skill_called(name: str, environment: Environment) -> Skill:
    """By its name, its folder or its file."""
    catalog, path = environment.catalog, Path(os.path.realpath(os.path.expanduser(name)))
    found = catalog.skills_called(name.removeprefix("/")) or [
        skill
        for skill in catalog.skills.values()
        if path in (_folder(skill).resolve(), Path(skill.source.path).resolve())
    ]
    if len(found) == 1:
        return found[0]
    if os.path.isfile(path / "SKILL.md"):
        raise Problem(f"A session here does not find {name}. Add --skills-dir {path.parent}")
    near = [skill.info.name for skill in found] or near_misses(name, catalog.skills)
    advice = f"Did you mean {' or '.join(near)}?" if near else "`evener-tui catalog` lists them."
    raise Problem(f"{'Several skills are' if found else 'No skill is'} called `{name}`. {advice}")


async def _evaluate(arguments: argparse.Namespace, skills: list[Skill]) -> int:
    host = new_host()
    runner = Runner(partial(Connection, host), wire.Target(arguments.cwd, arguments.options))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, runner.stop, "It was interrupted.")
    try:
        return await _Evaluation(arguments, runner).main(skills)
    finally:
        await host.close()


class _Evaluation:
    def __init__(self, arguments: argparse.Namespace, runner: Runner) -> None:
        self._arguments, self._runner = arguments, runner
        self._done = self._runs = 0
        self._priced = False

    async def main(self, skills: list[Skill]) -> int:
        arguments, runner = self._arguments, self._runner
        outlook = await runner.outlook(
            Trial("plain" if arguments.init else "with_skill" if arguments.tasks else "trigger")
        )
        if outlook.model == "preview":
            advice = set_up_advice() if default_model() == outlook.model else "Pass --model, or choose one with /model."
            raise Problem(f"`eval` needs a real model, and `preview` is none. {advice}")
        for skill in skills:
            if skill.problem:
                raise Problem(f"{skill.info.name} is unavailable. {skill.problem}")
        if arguments.init:
            return await self._draft(skills, outlook)
        results = await (self._tasks if arguments.tasks else self._triggers)(skills, outlook)
        if sys.stderr.isatty():
            tell("\n" if self._done else "")  # the progress line is still open
        cost = runner.cost if outlook.prices or runner.cost else None
        if arguments.json:
            totals = {"tokens": runner.tokens, "cost_usd": cost, "stopped": runner.stopped or None}
            print_json({"model": outlook.model, "skills": results, **totals})
        else:
            for result in results:
                say("\n".join(described(result)) + "\n")
            say(f"{counted(self._done, 'run')} with {outlook.model} · {self._spent()}")
        if runner.stopped:
            tell(f"Stopped after {self._done} of {counted(self._runs, 'run')}. {runner.stopped}")
        return int(bool(runner.stopped) or any(result.failed for result in results))

    async def _triggers(self, skills: list[Skill], outlook: Outlook) -> list[SkillResult]:
        asked = {skill.info.name: queries for skill in skills if (queries := self._queries(skill))}
        if not asked:
            raise Problem("No skill here has trigger queries to run. `evener-tui eval SKILL --init` drafts some.")
        times = self._arguments.runs or 3
        self._announce(outlook, times * sum(map(len, asked.values())), _TRIGGER)
        for notice in outlook.notices:
            if notice.code in ("catalog_budget", "untrusted_project"):  # these change what the model chooses by
                tell(f"warning: {notice.message}")

        async def measure(name: str) -> SkillResult:
            each = (measure_query(self._runner, name, query, times, self._ended) for query in asked[name])
            return SkillResult(name, await asyncio.gather(*each))

        return await asyncio.gather(*map(measure, asked))

    def _queries(self, skill: Skill) -> list[files.TriggerQuery]:
        name, queries = skill.info.name, files.read_queries(_folder(skill))
        if skill.info.disable_model_invocation and (queries or self._arguments.skills):
            lack = f"{name} cannot trigger, since only you can select it."
        elif not queries and self._arguments.skills:
            lack = f"{name} has no trigger queries in {_folder(skill) / files.FOLDER}. `--init` drafts some."
        else:
            return queries
        if self._arguments.skills:
            raise Problem(lack)
        tell(f"warning: {lack}")
        return []

    async def _tasks(self, skills: list[Skill], outlook: Outlook) -> list[SkillResult]:
        asked = {skill.info: files.read_tasks(_folder(skill)) for skill in skills}
        if lacking := [skill for skill in skills if self._arguments.skills and not asked[skill.info]]:
            raise Problem(
                f"{lacking[0].info.name} has no tasks in {_folder(lacking[0]) / files.FOLDER / files.TASKS_FILE}."
            )
        if not any(asked.values()):
            raise Problem(f"No skill here has tasks in {files.FOLDER}/{files.TASKS_FILE}.")
        times = self._arguments.runs or 1
        self._announce(outlook, 2 * times * sum(map(len, asked.values())), _TASK)

        async def measure(skill: Skill) -> SkillResult:
            each = (measure_task(self._runner, skill.info, task, times, self._ended) for task in asked[skill.info])
            return SkillResult.of_tasks(skill.info.name, await asyncio.gather(*each))

        return await asyncio.gather(*(measure(skill) for skill in skills if asked[skill.info]))

    async def _draft(self, skills: list[Skill], outlook: Outlook) -> int:
        for skill in skills:
            if not is_own(skill):
                raise Problem(f"{skill.info.name} is bundled or installed, so an upgrade would lose its queries.")
            folder = _folder(skill) / files.FOLDER
            if files.read_queries(folder.parent) or os.path.lexists(folder / files.QUERIES_FILE):
                raise Problem(f"{skill.info.name} already has trigger queries in {folder}. They are left as they are.")
        self._announce(outlook, len(skills), _DRAFT)
        for skill in skills:
            path, queries = await draft_queries(self._runner, Path(skill.source.path))
            should = sum(each.should_trigger for each in queries)
            say(f"Wrote {path}: {should} that should trigger, and {len(queries) - should} that should not.")
        say("They are model-labelled. Correct them, then run `evener-tui eval` without --init.")
        return 0

    def _announce(self, outlook: Outlook, runs: int, guess: _Guess) -> None:
        self._runs, self._priced = runs, bool(outlook.prices)
        read = round(runs * guess.requests * (outlook.prompt_tokens + guess.growth))
        written = round(runs * guess.requests * guess.output)
        cost = "no price is known for it"
        if outlook.prices:
            cost = f"about {dollars((read * outlook.prices[0] + written * outlook.prices[1]) / 1e6)} without caching"
        pace = f", up to {AT_ONCE} at once" if runs > 1 and guess is not _DRAFT else ""
        tell(f"{counted(runs, 'run')} with {outlook.model}{pace}.")
        tell(f"Expected cost: roughly {short_number(read + written)} tokens; {cost}.")

    def _spent(self) -> str:
        runner = self._runner
        cost = f" · {dollars(runner.cost)}" if self._priced or runner.cost else ""
        return f"{short_number(runner.tokens)} tokens{cost}"

    def _ended(self) -> None:
        self._done += 1
        line = f"{self._done} of {counted(self._runs, 'run')} · {self._spent()}"
        print(f"\r{line:50}" if sys.stderr.isatty() else f"{line}\n", end="", file=sys.stderr, flush=True)
