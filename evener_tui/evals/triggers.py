"""Does it trigger? Whether the model loads a skill, unasked, in its first steps."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable

import msgspec

from evener_tui.config.options import Trial
from evener_tui.evals.files import TriggerQuery
from evener_tui.evals.runner import Run, Runner, as_prose
from evener_tui.protocol import events as ev

THRESHOLD = 0.5  # a query triggers if its rate is at least this


class QueryResult(msgspec.Struct):
    query: str
    should_trigger: bool
    rate: float | None  # none if no run of it ended
    passed: bool | None
    runs: int
    loaded: int
    instead: dict[str, int]  # in the runs that did not load the skill: how many loaded each other one
    notes: list[str]  # why a load or a run failed


async def measure_query(
    runner: Runner, skill: str, query: TriggerQuery, times: int, ended: Callable[[], None]
) -> QueryResult:
    async def once() -> Run | None:
        async with runner.place():
            if run := await runner.run(Trial("trigger", skill), as_prose(query.query)):
                ended()
        return run

    runs = [run for run in await asyncio.gather(*(once() for _ in range(times))) if run]
    missed = [run for run in runs if skill not in skills_loaded(run)]
    loaded = len(runs) - len(missed)
    rate = loaded / len(runs) if runs else None
    return QueryResult(
        query.query,
        query.should_trigger,
        rate,
        None if rate is None else (rate >= THRESHOLD) == query.should_trigger,
        len(runs),
        loaded,
        dict(Counter(name for run in missed for name in skills_loaded(run)).most_common()),
        list(dict.fromkeys(note for run in missed for note in _notes(run))),
    )


def skills_loaded(run: Run) -> list[str]:
    """Template skills too, since they compete for the same requests."""
    names = []
    for event in run.events:
        if isinstance(event, ev.SkillOutcome) and event.status != "failed":
            names.append(event.name)
        elif isinstance(event, ev.InstructionOutcome) and event.instruction.kind == "template":
            names.append(event.instruction.name)
    return list(dict.fromkeys(names))


def _notes(run: Run) -> list[str]:
    failed = (each for each in run.events if isinstance(each, ev.SkillOutcome) and each.status == "failed")
    notes = [f"The model asked for a skill `{each.name}`, but did not get it. {each.message}" for each in failed]
    if run.failure and run.ending and run.ending.error_code != "step_limit":
        notes.append(run.failure)
    return notes
