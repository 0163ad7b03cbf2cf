"""What the end of a turn brings: a reminder for the model, or receipts for the user."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from evener_tui.features.checks.deeds import deeds_in
from evener_tui.features.checks.judging import Deed, anchors, verdict_on
from evener_tui.features.checks.record import CheckRecord, LoadedChecks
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
        return cls(runtime, delegate, await asyncio.to_thread(deeds_in, session, record, record.calls(), delegate))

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
        if not (check.remind and last and last[0].position[0] >= self._record.turn_began):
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
        return [each for each in self._deeds if each.position[0] > skill.position]


def _gist(receipt: ev.SkillChecked) -> object:
    return receipt.problem, [(each.quote, each.status) for each in receipt.checks]
