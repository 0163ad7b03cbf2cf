"""Where a session's calls, jobs and hooks meet the recorder. One serves a session and all its delegates."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

from msgspec.structs import replace

from evener_tui.changes.writers import Writing, tidy
from evener_tui.config.folders import under_way_path
from evener_tui.config.secrets import hide
from evener_tui.extensions.hook_files import Hook
from evener_tui.permissions.effects import Calls, Effect, Footprint, Runs, Writes
from evener_tui.protocol import events as ev
from evener_tui.protocol.results import Result
from evener_tui.sandbox.command import Command
from evener_tui.sandbox.jobs import Jobs
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.equipment import Equipment
from evener_tui.session.store.journal import session_exists
from evener_tui.session.store.store import Store
from evener_tui.text import one_line
from evener_tui.tools.command_effect import running
from evener_tui.tools.tool import Plan

if TYPE_CHECKING:
    from evener_tui.changes.recorder import Recorder

T = TypeVar("T")


class _Session(Protocol):
    store: Store
    equipment: Equipment
    jobs: Jobs

    def commit(self, *events: ev.Event) -> None: ...

    def meanwhile(self, activity: str) -> AbstractContextManager[None]: ...


class Recording:
    """Until the model calls a tool, nothing is imported, opened or scanned."""

    def __init__(self, runtime: _Session) -> None:
        self._runtime, self._session_id = runtime, runtime.store.header.session_id
        self.has_changed_files = False
        runtime.jobs.on_kept = self._job_began
        if under_way_path(self._session_id).exists():
            self.recorder.recover()

    @cached_property
    def recorder(self) -> Recorder:
        from evener_tui.changes.recorder import Recorder
        from evener_tui.changes.records import Records

        return Recorder(self, Records(self._runtime.store.first_line, session_exists))

    @property
    def workspace(self) -> Workspace:
        return self._runtime.equipment.workspace

    @property
    def events(self) -> Sequence[ev.Event]:
        return self._runtime.store.events

    def commit(self, *events: ev.Event) -> None:
        self._runtime.commit(*events)

    def showing(self, activity: str) -> AbstractContextManager[None]:
        return self._runtime.meanwhile(activity)

    def _name(self, command: str) -> str:
        return one_line(hide(command), 60)

    async def run(self, plan: Plan) -> Result:
        if not self._runtime.store.kept:
            return await plan.run()
        runs = [each for each in plan.effects if isinstance(each, Runs) and not each.only_reads]
        tools = [each.tool for each in plan.effects if isinstance(each, Calls) and each.is_local]
        writes = [each for each in plan.effects if isinstance(each, Writes)]
        self.has_changed_files |= bool(runs or tools or writes)
        if runs or tools:
            footprint = reduce(Footprint.joined, [each.footprint for each in runs] or [Footprint()])
            name = self._name("; ".join([*(each.command for each in runs), *tools]))
            return await self.recorder.command(name, footprint, plan.run)
        if writes:
            return await self.recorder.write(writes, plan.run)
        if "recorder" not in vars(self) and self.workspace.permissions != "plan":
            self.recorder.start_early()
        return await plan.run()

    async def hooks(self, name: str, after: Sequence[Effect], run: Callable[[], Awaitable[T]]) -> T:
        """For hooks that go on with the agent's work, as a formatter does with the files that a call wrote."""
        footprint = Footprint(frozenset(bytes(each.path) for each in after if isinstance(each, Writes)))
        return await self.recorder.command(self._name(name), footprint, run)

    def hook_running(self, hook: Hook) -> AbstractContextManager[object]:
        if hook.event in ("PostToolUse", "Stop") and not hook.background:
            return nullcontext()
        return closing(Writing(self._session_id, self.workspace.project, Footprint(), label=f"the hook {hook.name}"))

    def _job_began(self, job: ev.JobStarted, command: Command) -> None:
        runs, name = running(replace(self.workspace, rules=()), command.line), self._name(command.line)
        if runs.only_reads:
            return
        label = "a command of yours" if job.private else f"your `!{name}`" if job.by_user else f"job {job.job_id}"
        writing = Writing(self._session_id, self.workspace.project, runs.footprint, label=label, job_id=job.job_id)
        command.pid.add_done_callback(lambda pid: writing.change(pid=pid.result()))
        command.task.add_done_callback(lambda _: writing.close())
        if not job.by_user and self._runtime.store.kept:
            self.recorder.job_began(job.job_id, name, runs.footprint, command.task)

    async def close(self) -> None:
        if "recorder" in vars(self):
            await self.recorder.close()
        tidy()
