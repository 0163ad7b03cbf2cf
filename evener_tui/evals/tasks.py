"""Does it help? A task is done with the skill and without it, each in a scratch folder, and both are graded."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from evener_tui.config.options import Trial
from evener_tui.evals.files import Task
from evener_tui.evals.grading import Grade, files_in, grade
from evener_tui.evals.runner import Run, Runner, as_prose
from evener_tui.evals.triggers import skills_loaded
from evener_tui.protocol import events as ev
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.catalog import SkillInfo
from evener_tui.protocol.checks import CheckVerdict
from evener_tui.protocol.items import Item, SkillItem


class Attempt(msgspec.Struct):
    grades: list[Grade]
    tokens: int  # without those of the grading
    seconds: float
    denied: list[str]
    files: list[str]  # those that it made or changed
    answer: str
    notes: list[str]
    checks: list[CheckVerdict]  # the skill's own


class TaskResult(msgspec.Struct):
    id: int | str
    prompt: str
    with_skill: list[Attempt]
    without_skill: list[Attempt]


async def measure_task(
    runner: Runner, skill: SkillInfo, task: Task, times: int, ended: Callable[[], None]
) -> TaskResult:
    async def attempts(given: bool) -> list[Attempt]:
        made = await asyncio.gather(*(_attempt(runner, skill, task, ended, given=given) for _ in range(times)))
        return [each for each in made if each]

    return TaskResult(task.id, task.prompt, *await asyncio.gather(attempts(True), attempts(False)))


async def _attempt(
    runner: Runner, skill: SkillInfo, task: Task, ended: Callable[[], None], *, given: bool
) -> Attempt | None:
    async with runner.place():
        if runner.stopped:
            return None
        with tempfile.TemporaryDirectory(prefix="evener-eval-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch).resolve()
            before = await asyncio.to_thread(_furnish, folder, task)
            trial = Trial("with_skill" if given else "without_skill", skill.name, str(folder))
            if (run := await runner.run(trial, *_request(task, skill if given else None))) is None:
                return None
            files = await asyncio.to_thread(files_in, folder)
        changed = {name: text for name, text in files.items() if before.get(name) != text}
        changed |= {name: "[deleted]" for name in before if name not in files}
        if (grades := await grade(runner, task, run, changed)) is None:
            return None
    ended()
    notes = [run.failure] if run.failure else []
    if given and skill.name not in skills_loaded(run):
        notes.append("The model did not load the skill, and only it can.")
    receipts = [each for each in run.events if isinstance(each, ev.SkillChecked) and each.name == skill.name]
    checks = [check for each in receipts for check in each.checks]
    notes += [f"Its checks could not be read. {each.problem}" for each in receipts if each.problem]
    assert run.ending
    return Attempt(grades, run.tokens, run.ending.seconds, _denied(run), list(changed), run.answer, notes, checks)


def _furnish(folder: Path, task: Task) -> dict[str, str]:
    for name, source in task.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, folder / name, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder / name)
    return files_in(folder)


def _request(task: Task, skill: SkillInfo | None) -> list[Item]:
    """The skill is selected, so that whether it triggers plays no part."""
    text = task.prompt + (f"\n\nThe files for this are: {', '.join(task.files)}" if task.files else "")
    if skill and not skill.user_invocable:
        return [as_prose(f"{text}\n\nUse /{skill.name} for this.")]
    return [as_prose(text), *([SkillItem(skill.name)] if skill else [])]


def _denied(run: Run) -> list[str]:
    calls, refused, denied = {}, set(), []
    for event in run.events:
        if isinstance(event, ev.ModelReplied):
            calls.update({call.id: call for call in event.message.calls})
        elif isinstance(event, ev.ApprovalAnswered) and event.decision == "deny":
            refused.add(event.call_id)
        elif isinstance(event, ev.ToolFinished) and event.result.is_error:
            if event.call_id in refused or event.result.brief.startswith(("denied", "refused")):
                denied.append(f"{event.name} {call_subject(calls[event.call_id])}")
            refused.discard(event.call_id)  # an id is unique only within its reply
    return denied + run.denied_in_delegates
