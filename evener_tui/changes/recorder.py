"""Recording what a session's calls and jobs change. What cannot be recorded is said at once, and never stops a call."""

from __future__ import annotations

import asyncio
import copy
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from evener_tui.changes import under_way
from evener_tui.changes.bookkeeper import Bookkeeper, warning
from evener_tui.changes.ownership import Work
from evener_tui.changes.project import Project
from evener_tui.changes.records import Records
from evener_tui.changes.versions import Change
from evener_tui.changes.writers import Writing
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol import events as ev
from evener_tui.rules.effects import Footprint, Writes
from evener_tui.sandbox.workspace import Workspace
from evener_tui.text import listed

T = TypeVar("T")

_SCANS_ARE_OFF = "`[rewind] commands = false` turns the scans off."


class Recorded(Protocol):
    """What a recorder needs of its session."""

    @property
    def workspace(self) -> Workspace: ...

    @property
    def events(self) -> Sequence[ev.Event]: ...

    def commit(self, *events: ev.Event) -> None: ...

    def showing(self, activity: str) -> AbstractContextManager[None]: ...


def _cause(error: Exception) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


class Recorder:
    """One serves a session and all its delegates. Commands that overlap share a record; a write overlaps nothing."""

    def __init__(self, session: Recorded, records: Records) -> None:
        self._session, self.records, self._books = session, records, Bookkeeper(records)
        self._turn = asyncio.Lock()  # to use the bookkeeper, in the order asked
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = threading.Event()
        self._warned: set[str] = set()
        self._project: Project | None = None
        self.has_recorded = False  # a write or a command, in this run
        self._command: Work | None = None
        self._running = 0
        self._none_running = asyncio.Event()
        self._none_running.set()
        self._jobs: list[Work] = []
        of_commands = (each for each in session.events if isinstance(each, ev.FilesRecorded) and each.began is not None)
        self._earlier_records = [each.record for each in of_commands if each.record]
        self._heartbeat: asyncio.TimerHandle | None = None

    def start_early(self) -> None:
        """Makes the first scan while the model is still reading, so that its first command need not wait."""

        async def scan() -> None:
            with suppress(OSError, Problem):  # the first command tries again, and says why it cannot
                await self._blocking(lambda project: self._books.catch_up(project, self._closing))

        if self._session.workspace.scans_commands:
            self._later(scan())

    def recover(self) -> None:
        """Records what the commands and jobs did that ran when the session was killed."""

        async def finish() -> None:
            if note := await asyncio.to_thread(under_way.load, self.records.session_id):
                later = self._session.events[note.events :]
                recorded = {each.began for each in later if isinstance(each, ev.FilesRecorded)}
                if recorded.isdisjoint(work.position for work in note.works):
                    self._jobs = [work for work in note.works if work.job_id]
                    with suppress(OSError, Problem):
                        await self._blocking(lambda project: self._books.take_up(note.aside, project))
                    await self._observe(next((work for work in note.works if not work.job_id), None))
                under_way.forget(self.records.session_id)  # only now, since this run may be killed too

        self._later(finish())

    async def settled(self) -> None:
        """Returns once all that has been changed so far is in the journal, but for a command that is running."""
        await asyncio.shield(self._later(self._record_jobs()))

    async def close(self) -> None:
        """Lets the scan after the last command end, so that what it did can be undone in a later run."""
        self._closing.set()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._heartbeat:
            self._heartbeat.cancel()
        await asyncio.to_thread(self._books.close)

    def _writing(self, footprint: Footprint, *, is_exact: bool = False) -> closing[Writing]:
        project = self._session.workspace.project
        return closing(Writing(self.records.session_id, project, footprint, is_exact=is_exact))

    async def write(self, writes: Sequence[Writes], run: Callable[[], Awaitable[T]]) -> T:
        """The record comes first, so no crash can part a write from it. A write that fails is recorded as reversed."""
        self.has_recorded = True
        await self.settled()
        while self._running or self._command or self._turn.locked():
            await self._none_running.wait()
            await self.settled()
        async with self._turn:
            changes = await self._record_write(writes)
            try:
                with self._writing(Footprint(frozenset(bytes(each.path) for each in writes)), is_exact=True):
                    result = await run()
            except Exception:
                with suppress(OSError, Problem):  # a restore leaves a file that is as it was in any case
                    self._commit(await self._blocking(lambda project: self._books.not_written(changes, project)))
                raise
            self._books.written(changes)
            return result

    async def _record_write(self, writes: Sequence[Writes]) -> list[Change]:
        try:
            changes, recorded = await self._blocking(lambda project: self._books.about_to_write(writes, project))
        except (OSError, Problem) as error:
            gap = f"The change to {listed([each.name for each in writes])} was not recorded: {_cause(error)}"
            self._commit(ev.FilesRecorded(gap=gap), warning(f"{gap} /undo cannot restore it."))
            return []
        self._commit(recorded)
        return changes

    async def command(self, name: str, footprint: Footprint, run: Callable[[], Awaitable[T]]) -> T:
        """Scans before it, so that what changed until then is not its doing. The scan after it goes on by itself."""
        self._running, self.has_recorded = self._running + 1, True
        self._none_running.clear()
        try:
            await asyncio.shield(self._later(self._join(name, footprint)))
            with self._writing(footprint):
                return await run()
        finally:
            self._running -= 1
            if not self._running:
                self._none_running.set()
                self._later(self._scan_after(time.time_ns()))

    async def uncovered(self) -> tuple[Path, ...] | None:
        """For a command that is being recorded: where its changes could not be undone. None if it is not recorded."""

        async def find() -> tuple[Path, ...] | None:
            async with self._turn:
                if not self._command:
                    return None
                if earlier := self._earlier_records:
                    self._earlier_records = []
                    await self._blocking(lambda project: self._books.recall(earlier, project))
                return await self._blocking(self._books.uncovered)

        return await asyncio.shield(find())  # an interrupt must not free the bookkeeper while its thread works

    async def _join(self, name: str, footprint: Footprint) -> None:
        if self._command:
            self._command.footprint = self._command.footprint.joined(footprint)
            with suppress(OSError, Problem):
                await self._follow(self._command)
            return
        label, obstacle = f"`{name}`", await self._scan_before()
        work = Work(len(self._session.events), label, footprint, time.time_ns())
        self._commit(ev.RecordingStarted(name))
        try:
            if not obstacle:
                await self._follow(work)
        except (OSError, Problem) as error:
            obstacle = _cause(error)
        if obstacle:
            self._give_up(work, obstacle)
        else:
            self._command = work

    async def _scan_before(self) -> str:
        """Returns why it could not."""
        if not self._session.workspace.scans_commands:
            return _SCANS_ARE_OFF
        if self._jobs and await self._observe(None):
            return ""
        first = "recording the project's files for /undo"
        try:
            with nullcontext() if self._books.has_scanned else self._session.showing(first):
                warnings = await self._blocking(lambda project: self._books.catch_up(project, self._closing))
        except (OSError, Problem) as error:
            return _cause(error)
        self._commit(*warnings)
        return ""

    async def _scan_after(self, ended: int) -> None:
        if work := self._command:
            work.ended, self._command = ended, None
            await self._observe(work)
            if self._books.needs_preparing and not self._closing.is_set():
                await self._blocking(self._books.prepare_next)

    def job_began(self, job_id: str, name: str, footprint: Footprint, task: asyncio.Task[Any]) -> None:
        """For a job that a recorded command has become. All that it changes is recorded as unsure."""
        if self._command is None:
            return
        work = Work(len(self._session.events), f"job {job_id} (`{name}`)", footprint, self._command.began, 0, job_id)
        self._commit(ev.RecordingStarted(name, job_id))
        self._jobs.append(work)

        def ended(_: object) -> None:
            work.ended = time.time_ns()
            self._later(self._record_jobs())

        task.add_done_callback(ended)

    async def _record_jobs(self) -> None:
        """While a command runs, the scan after that one does it."""
        if not self._jobs or self._command:
            return
        if any(job.ended for job in self._jobs) or await asyncio.to_thread(self._books.have_jobs_run):
            await self._observe(None)

    async def _observe(self, command: Work | None) -> bool:
        """Returns whether it succeeded."""
        jobs = [copy.copy(job) for job in self._jobs]
        self._jobs = [job for job in self._jobs if not job.ended]
        with suppress(SaveFailed):  # the turn will report the disk, and a preview the missing record
            try:
                events = await self._blocking(lambda project: self._books.observe(command, jobs, project))
            except (OSError, Problem) as error:
                for work in filter(None, (command, *jobs)):
                    self._give_up(work, _cause(error))
                self._jobs = []
                return False
            self._commit(*events)
            if jobs or not self._running:  # or the next command is waiting, and will do it
                with suppress(OSError, Problem):  # the next scan finds the store as broken, and says so
                    await self._follow(None)
        return True

    async def _follow(self, command: Work | None) -> None:
        works, events = [*filter(None, [command]), *self._jobs], len(self._session.events)
        await self._blocking(lambda project: self._books.follow(works, project, events))
        if works and not self._heartbeat:
            self._beat()

    def _beat(self) -> None:
        under_way.beat(self.records.session_id)
        self._heartbeat = asyncio.get_running_loop().call_later(under_way.HEARTBEAT_SECONDS, self._beat_if_busy)

    def _beat_if_busy(self) -> None:
        self._heartbeat = None
        if self._command or self._jobs:
            self._beat()

    def _give_up(self, work: Work, cause: str) -> None:
        gap = ev.FilesRecorded(began=work.position, gap=f"What {work.label} changed was not recorded. {cause}")
        said = warning(f"/undo cannot restore what commands change. {cause}")
        self._commit(*([gap] if cause == _SCANS_ARE_OFF else [gap, said]))

    def _commit(self, *events: ev.Event) -> None:
        """Each warning is given once in a run."""
        new = [each for each in events if not (isinstance(each, ev.Notice) and each.subject in self._warned)]
        self._session.commit(*new)
        self._warned.update(each.subject for each in new if isinstance(each, ev.Notice))

    def _later(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """It runs after all that was asked for earlier, and no interrupt cuts it short."""

        async def in_turn() -> None:
            async with self._turn:
                await work

        task = asyncio.create_task(in_turn())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _blocking(self, work: Callable[[Project], T]) -> T:
        def with_project(workspace: Workspace) -> T:
            if self._project is None or not self._project.is_of(workspace):
                self._project = Project(workspace)
            return work(self._project)

        return await asyncio.to_thread(with_project, self._session.workspace)
