"""Where a session's calls and jobs meet the recorder. Until the model calls a tool, nothing is opened or scanned."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import reduce

from msgspec.structs import replace

from evener_tui.changes.writers import Writing, tidy
from evener_tui.config.folders import under_way_path
from evener_tui.config.secrets import hide
from evener_tui.protocol import events as ev
from evener_tui.protocol.results import Result
from evener_tui.rules.effects import Calls, Effect, Footprint, Runs, Writes
from evener_tui.sandbox.command import Command
from evener_tui.sandbox.running import Running
from evener_tui.session.feature import CallWatcher, Feature
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import OpenCall
from evener_tui.text import one_line


class RewindFeature(Feature[Runtime]):
    async def opened(self, source: str) -> None:
        """Finishes the rewind or the record that a kill cut short."""
        session = self.session
        session.jobs.on_kept = self._job_began
        if rewind := session.state.rewinding:
            from evener_tui.features.rewind.restoring import carry_out

            session.commit(*await asyncio.to_thread(carry_out, rewind, session.workspace, session.recorder.records))
        if under_way_path(session.store.header.session_id).exists():
            session.recorder.recover()

    async def closed(self) -> None:
        if self.session.has_recorder:
            await self.session.recorder.close()
        tidy()

    def watch_call(self, runtime: Runtime, call: OpenCall) -> CallWatcher | None:
        return _RecordedCall(self.session) if self.session.store.kept else None

    def _job_began(self, job: ev.JobStarted, command: Running) -> None:
        if not isinstance(command, Command):  # a delegate's calls are recorded one by one
            return
        from evener_tui.tools.commands.effect import running

        session, name = self.session, _name_of(job.command)
        runs = running(replace(session.workspace, rules=()), command.line)  # a deny rule would have it ask git
        if runs.only_reads:
            return
        label = "a command of yours" if job.private else f"your `!{name}`" if job.by_user else f"job {job.job_id}"
        session_id, project = session.store.header.session_id, session.workspace.project
        writing = Writing(session_id, project, runs.footprint, label=label, job_id=job.job_id)
        command.pid.add_done_callback(lambda pid: writing.change(pid=pid.result()))
        command.task.add_done_callback(lambda _: writing.close())
        if not job.by_user and session.store.kept:
            session.recorder.job_began(job.job_id, name, runs.footprint, command.task)


class _RecordedCall(CallWatcher):
    def __init__(self, session: Runtime) -> None:
        self._session = session

    async def around(self, effects: Sequence[Effect], run: Callable[[], Awaitable[Result]]) -> Result:
        session = self._session
        runs = [each for each in effects if isinstance(each, Runs) and not each.only_reads]
        tools = [each.tool for each in effects if isinstance(each, Calls) and each.is_local]
        if runs or tools:
            footprint = reduce(Footprint.joined, [each.footprint for each in runs] or [Footprint()])
            name = _name_of("; ".join([*(each.command for each in runs), *tools]))
            return await session.recorder.command(name, footprint, run)
        if writes := [each for each in effects if isinstance(each, Writes)]:
            return await session.recorder.write(writes, run)
        if not session.has_recorder and session.workspace.permissions != "plan":
            session.recorder.start_early()
        return await run()


def _name_of(command: str) -> str:
    return one_line(hide(command), 60)
