"""An evaluation's results, as JSON and for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import msgspec

from evener_tui.evals.tasks import Attempt, TaskResult
from evener_tui.evals.triggers import QueryResult
from evener_tui.text import counted, duration, one_line, short_number

_LINE = 300


class Totals(msgspec.Struct):
    """Of one side of a skill's tasks. Tokens and seconds are means for a run."""

    pass_rate: float | None
    passed: int
    graded: int
    tokens: int
    seconds: float

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> Totals:
        grades = [each.passed for attempt in attempts for each in attempt.grades if each.passed is not None]
        runs = max(1, len(attempts))
        tokens, seconds = sum(each.tokens for each in attempts) // runs, sum(each.seconds for each in attempts) / runs
        return cls(sum(grades) / len(grades) if grades else None, sum(grades), len(grades), tokens, round(seconds, 1))


class SkillResult(msgspec.Struct, omit_defaults=True):
    name: str
    triggers: list[QueryResult]
    tasks: list[TaskResult] | None = None
    grades: str | None = None
    with_skill: Totals | None = None
    without_skill: Totals | None = None

    @classmethod
    def of_tasks(cls, name: str, tasks: list[TaskResult]) -> SkillResult:
        given = Totals.of([attempt for task in tasks for attempt in task.with_skill])
        withheld = Totals.of([attempt for task in tasks for attempt in task.without_skill])
        return cls(name, [], tasks, "model-labelled", given, withheld)

    @property
    def failed(self) -> bool:
        """A query is on the wrong side, or an expectation got no grade."""
        attempts = (each for task in self.tasks or () for each in (*task.with_skill, *task.without_skill))
        ungraded = any(grade.passed is None for attempt in attempts for grade in attempt.grades)
        return ungraded or any(each.passed is False for each in self.triggers)


def described(result: SkillResult) -> Iterator[str]:
    yield result.name
    yield from _tasks(result) if result.tasks else _triggers(result.triggers)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:4.0%} ({part} of {whole})" if whole else "none"


def _triggers(results: Sequence[QueryResult]) -> Iterator[str]:
    for should, label in ((True, "should trigger:"), (False, "should not trigger:")):
        if some := [each for each in results if each.should_trigger == should and each.runs]:
            rate = _share(sum(each.loaded for each in some), sum(each.runs for each in some))
            right = f"{sum(bool(each.passed) for each in some)} of {len(some)} queries right"
            yield f"  {label:19} {right} · runs that loaded it: {rate.lstrip()}"
    for each in results:
        if each.passed is False:
            what = "missed" if each.should_trigger else "unwanted"
            yield f"  ✗ {what}, loaded in {each.loaded} of {each.runs}: {one_line(each.query, _LINE)}"
            if each.should_trigger:
                others = ", ".join(f"{name} ({times})" for name, times in each.instead.items())
                yield f"      instead: {others or 'no skill'}"
            yield from (f"      {one_line(note, _LINE)}" for note in each.notes)
    if not_run := sum(not each.runs for each in results):
        yield f"  {not_run} of the {len(results)} queries did not run."


def _tasks(result: SkillResult) -> Iterator[str]:
    yield f"  {'':18}{'expectations met':20}{'tokens a run':>12}{'time a run':>14}"
    for label, totals in (("with the skill", result.with_skill), ("without it", result.without_skill)):
        assert totals
        time = f"{totals.seconds} s" if totals.seconds < 60 else duration(round(totals.seconds))
        yield f"  {label:18}{_share(totals.passed, totals.graded):20}{short_number(totals.tokens):>12}{time:>14}"
    yield "  The grades are model-labelled."
    for task in result.tasks or ():
        yield f"  Task {task.id}: {one_line(task.prompt, _LINE)}"
        for label, attempts in (("with the skill", task.with_skill), ("without it", task.without_skill)):
            if not attempts:
                yield f"    {label}: it did not run"
            for number, attempt in enumerate(attempts, 1):
                changed = counted(len(attempt.files), "file")
                yield f"    {label}{f', run {number}' if len(attempts) > 1 else ''} · {changed} changed"
                yield from (f"      {one_line(line, _LINE)}" for line in _attempt(attempt))


def _attempt(attempt: Attempt) -> Iterator[str]:
    for grade in attempt.grades:
        yield f"{'?' if grade.passed is None else '✓' if grade.passed else '✗'} {grade.expectation} · {grade.evidence}"
    for check in attempt.checks:
        mark = {"met": "✓", "not_applicable": "-"}.get(check.status, "✗")
        yield f"{mark} check: “{check.quote}” · {check.seen or check.call}"
    yield from (f"! denied: {call}" for call in attempt.denied)
    yield from (f"! {note}" for note in attempt.notes)
