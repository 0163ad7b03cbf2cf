"""What a client can ask of a live session about its changes."""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from typing import TypeVar

from evener_tui.changes.contents import Contents
from evener_tui.changes.patch import readable
from evener_tui.changes.project import Project
from evener_tui.features.rewind.diffs import patch_from
from evener_tui.features.rewind.planning import Planned, plan_rewind
from evener_tui.features.rewind.restoring import carry_out, secure
from evener_tui.features.rewind.timeline import RecordedCall, Timeline, timeline_of
from evener_tui.problem import Problem, failing_as
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import Diffs, RewindOutcome, RewindPoint, RewindPoints, RewindPreview
from evener_tui.protocol.items import title_of
from evener_tui.session.session import Conflict, Session
from evener_tui.session.turn import loop

T = TypeVar("T")


class Rewinder:
    def __init__(self, session: Session) -> None:
        self._session, self._runtime, self._store = session, session.runtime, session.runtime.store
        self._recorder, self._workspace = session.runtime.recorder, session.runtime.workspace

    async def points(self) -> RewindPoints:
        await self._recorder.settled()
        line = timeline_of(self._store.events)
        starts = [each.position for each in line.inputs]
        calls: list[list[RecordedCall]] = [[] for _ in range(len(starts) + 1)]
        for call in line.calls:
            calls[bisect_right(starts, call.position)].append(call)
        files = map(_files, calls[1:])
        return RewindPoints(
            tuple(
                RewindPoint(each.input_id, title_of(each.items), each.steering, count)
                for (_, each), count in zip(line.inputs, files, strict=True)
            )
        )

    async def diffs(self, *, whole_session: bool) -> Diffs:
        def work(line: Timeline, contents: Contents) -> Diffs:
            start = 0 if whole_session or not line.inputs else line.turns_back(1).position
            patch, gaps = patch_from(start, line, Project(self._workspace), contents, self._store.untimed)
            return readable(patch, gaps)

        return await self._with_records(work)

    async def preview(self, choice: wire.RewindChoice) -> RewindPreview:
        async with self._session.at_rest():
            await self._finish()
            return (await self._with_records(lambda line, contents: self._plan(choice, line, contents))).preview

    async def rewind(self, mutation_id: str, choice: wire.RewindChoice, digest: str) -> RewindOutcome:
        def prepare(line: Timeline, contents: Contents) -> ev.Rewind:
            planned = self._plan(choice, line, contents)
            if digest not in ("", planned.preview.digest):
                raise Conflict("Nothing was rewound: a file or the session has changed since the preview. Try again.")
            return secure(planned, mutation_id, Project(self._workspace), self._recorder.records, contents)

        if not self._session.applied(mutation_id) or self._store.state.rewinding:
            async with self._session.at_rest():
                await self._finish()
                if not self._session.applied(mutation_id):
                    started = ev.RewindStarted(await self._with_records(prepare))
                    # A paused session may have a turn that a crash left unfinished.
                    self._runtime.commit(ev.MutationApplied(mutation_id), *loop.interruption(self._runtime), started)
                    await self._finish()
        return self._outcome(mutation_id)

    def _plan(self, choice: wire.RewindChoice, line: Timeline, contents: Contents) -> Planned:
        return plan_rewind(line, choice, Project(self._workspace), contents, self._store.untimed)

    async def _finish(self) -> None:
        if rewind := self._store.state.rewinding:
            self._runtime.commit(*await asyncio.to_thread(carry_out, rewind, self._workspace, self._recorder.records))

    def _outcome(self, mutation_id: str) -> RewindOutcome:
        for event in reversed(self._store.events):
            if isinstance(event, ev.Rewound) and event.rewind.id == mutation_id:
                if event.failed:
                    raise Problem(event.message)
                return RewindOutcome(event.message, event.left, event.rewind.copies, event.rewind.stays)
        raise Conflict("That mutation id was used for something else.")

    async def _with_records(self, work: Callable[[Timeline, Contents], T]) -> T:
        await self._recorder.settled()
        events = list(self._store.events)

        def in_thread() -> T:
            records = self._recorder.records
            with failing_as("The records of this session's files cannot be used"), records.opened() as contents:
                return work(timeline_of(events), contents)

        return await asyncio.to_thread(in_thread)


def _files(calls: list[RecordedCall]) -> int:
    records = [each.recorded for each in calls]
    return len({name for each in records for name in each.files}) + sum(
        each.count - len(each.files) for each in records
    )
