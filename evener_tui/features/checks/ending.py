"""What the end of a turn brings: a reminder for the model, or receipts for the user."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes.ignoring import Ignoring
from evener_tui.changes.project import Project
from evener_tui.changes.records import load
from evener_tui.features.checks.judging import Deed, anchors, verdict_on
from evener_tui.features.checks.matching import Matcher
from evener_tui.features.checks.record import CheckRecord, LoadedChecks
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.checks import Check
from evener_tui.session.runtime import Runtime

_REMINDER = (
    "[Before you finish: the skill {name} says “{quote}”, and {seen}. "
    "Do that now. If you cannot, or you are waiting for the user, say so.]"
)


class Ending:
    def __init__(self, runtime: Runtime, delegate: str, deeds: list[Deed]) -> None:
        self._runtime, self._delegate, self._deeds = runtime, delegate, deeds
        self._record = runtime.root.store.slice(CheckRecord)
        delivered = {*runtime.state.loaded, *runtime.state.preloads}
        self._skills = [each for name, each in self._record.skills(delegate).items() if name in delivered]

    @classmethod
    async def of(cls, runtime: Runtime, delegate: str) -> Ending:
        session = runtime.root
        if session.has_recorder:
            await session.recorder.settled()
        record = session.store.slice(CheckRecord)
        return cls(runtime, delegate, await asyncio.to_thread(_deeds, session, record, record.calls(), delegate))

    def reminder(self) -> list[ev.Event]:
        """Once a turn, and only for a step that this turn made due and that the model has not so much as tried."""
        runtime = self._runtime
        subject = f"reminded in turn {runtime.state.turns}"
        if subject in runtime.state.told or not runtime.config.environment.settings.remind:
            return []
        due = [(skill, check) for skill in self._skills for check in skill.event.checks if self._is_due(skill, check)]
        events: list[ev.Event] = []
        for skill, check in due:
            seen = verdict_on(check, self._since(skill)).seen
            text = _REMINDER.format(name=skill.event.name, quote=check.quote, seen=seen)
            said = f"{skill.event.name} sends the model back: “{check.quote}”"
            events.append(ev.ContextAdded("notice", text, prolongs=check is due[0][1]))
            events.append(ev.Notice("check_reminder", said, "info", subject=subject))
        return events

    def _is_due(self, skill: LoadedChecks, check: Check) -> bool:
        deeds = self._since(skill)
        last = anchors(check, check.after, deeds)[-1:]
        if not (check.remind and last and last[0].position >= self._record.turn_began):
            return False
        was_tried = any(each.touches(check.did) for each in deeds if each.position >= last[0].position)
        return not was_tried and verdict_on(check, deeds).status == "unmet"

    def receipts(self, *, is_last: bool) -> Iterator[ev.SkillChecked]:
        """Those that are new. The last turn gets them all, and in it a check that is pending is unmet."""
        latest = self._record.verdicts()
        for skill in (each for each in self._skills if each.event.checks or each.event.problem or is_last):
            loaded, deeds = skill.event, self._since(skill)
            verdicts = [verdict_on(check, deeds) for check in loaded.checks]
            if is_last:
                verdicts = [replace(each, status="unmet") if each.status == "pending" else each for each in verdicts]
            now = ev.SkillChecked(loaded.name, tuple(verdicts), loaded.skill, loaded.problem, self._delegate)
            before = latest.get((loaded.name, self._delegate))
            if is_last or before is None or _gist(before) != _gist(now):
                yield now

    def _since(self, skill: LoadedChecks) -> list[Deed]:
        return [each for each in self._deeds if each.position > skill.position]


def _gist(receipt: ev.SkillChecked) -> object:
    return receipt.problem, [(each.quote, each.status) for each in receipt.checks]


def _deeds(
    session: Runtime, record: CheckRecord, calls: Sequence[tuple[int, ev.CallMatched | ev.FilesRecorded]], delegate: str
) -> list[Deed]:
    """All of them in order, or only one delegate's. Blocks."""
    workspace = session.workspace
    matcher = Matcher(record.rules, workspace.cwd, workspace.project)
    latest = {each.id: (at, each) for at, each in calls if isinstance(each, ev.CallMatched)}
    deeds, by_recording = [], {}
    for at, call in latest.values():
        matches = call.matches
        if (ended := record.job_endings.get(call.job_id)) and ended.parts:
            matches = matches | matcher.of_command("", ended.parts, "ran")
        by_recording.update(dict.fromkeys(call.recordings, replace(call, matches=matches)))
        if not delegate or delegate in call.delegates:
            deeds.append(Deed(at, call.label, matches))
    changed = [(at, name) for at, each in calls if isinstance(each, ev.FilesRecorded) for name in _names(session, each)]
    edits = {name: matcher.of_edit(workspace.project / name) for name in {name for _, name in changed}}
    ignored = _ignored(session, [name for name, rules in edits.items() if rules])
    for at, name in changed:
        maker = by_recording.get(at)
        if edits[name] and name not in ignored:
            label = f"`{record.commands.get(at, 'a command')}` changed {name}"
            output_of = maker.matches if maker and name not in maker.edited else {}
            deeds.append(Deed(at, label, dict.fromkeys(edits[name], "passed"), output_of))
    return sorted(deeds, key=lambda each: each.position)


def _names(session: Runtime, recorded: ev.FilesRecorded) -> Sequence[str]:
    """The event has only the first of them."""
    if recorded.count > len(recorded.files) and recorded.record:
        try:
            with session.recorder.records.opened() as contents:
                changes = load(recorded.record, Project(session.workspace), contents).changes
            return [os.fsdecode(each.path) for each in changes if each.concerns_file and each.may_be_agents]
        except (OSError, Problem):  # it has been pruned
            pass
    return recorded.files


def _ignored(session: Runtime, names: list[str]) -> set[str]:
    inside = [os.fsencode(name) for name in names if not Path(name).is_absolute()]
    if not inside:
        return set()
    project = Project(session.workspace)
    return set(map(os.fsdecode, Ignoring(project.git, project.root).among(inside)))
