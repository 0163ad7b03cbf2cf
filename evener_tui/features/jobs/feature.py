"""Telling the model of the commands that ended beside its work, and waking it for them."""

from __future__ import annotations

import asyncio
import shutil
from contextlib import suppress

from msgspec.structs import replace

from evener_tui.config.folders import outputs_folder
from evener_tui.features.jobs.aliases import Aliases
from evener_tui.features.jobs.waking import SinceTheUser, may_wake, shared_limit
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.session.delegates.work import resume_in_background
from evener_tui.session.feature import Feature
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.slices import Slice
from evener_tui.session.store.state import PendingInput
from evener_tui.text import one_line

_LAST_OUTPUT = 1500  # bytes: enough for a traceback or a summary of tests, which saves the model a request


class JobsTold(Slice):
    is_conversation = True

    def __init__(self) -> None:
        self.of_its_end: dict[str, bool] = {}  # by the id of each job that the model knows

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.ContextAdded):
            self.of_its_end |= dict.fromkeys(event.jobs, True)
        elif isinstance(event, ev.ToolFinished) and event.result.details and "job" in event.result.details:
            self.of_its_end[event.result.details["job"]] = event.result.details["ended"]


def _untold(runtime: Runtime) -> dict[str, ev.JobEnded]:
    """The jobs that have ended without the model's knowing. A delegate hears only of those that it used."""
    return {
        job_id: ended
        for job_id, (started, ended) in runtime.jobs.recorded.items()
        if ended and not (started.by_user or runtime.store.slice(JobsTold).of_its_end.get(job_id, runtime.depth > 0))
    }


def _notice(runtime: Runtime, endings: dict[str, ev.JobEnded]) -> ev.ContextAdded:
    lines = []
    for job_id, ended in endings.items():
        started = runtime.jobs.recorded[job_id][0]
        if started.delegate:
            report = render_document("file", {"name": "report"}, ended.output)
            lines.append(f"[Job {job_id} ({one_line(started.command, 80)}) has ended: {ended.outcome}.]\n{report}")
            continue
        ending = f"Job {job_id} (`{one_line(started.command, 80)}`) has ended: {ended.outcome}."
        command = runtime.jobs.commands.get(job_id)
        if command is None:
            lines.append(f"[{ending} It was not restarted.]")
        elif last := command.output.latest(_LAST_OUTPUT):
            rest = " This is only the end of its output: job reads more." if command.output.size > _LAST_OUTPUT else ""
            lines.append(f"[{ending}{rest}]\n{render_document('file', {'name': 'output'}, last)}")
        else:
            lines.append(f"[{ending} It printed nothing.]")
    return ev.ContextAdded("notice", "\n".join(lines), jobs=tuple(endings))


class JobsFeature(Feature[Runtime]):
    def __init__(self, session: Runtime) -> None:
        super().__init__(session)
        self.aliases = Aliases()

    async def opened(self, source: str) -> None:
        self.session.jobs.record_endings()  # of those that an earlier run left
        self.reloaded()

    def reloaded(self) -> None:
        session = self.session
        if session.store.kept:
            session.jobs.files.kept_in = folder = outputs_folder(session.store.header.session_id)
            session.workspace.readable_roots += (folder,)

    async def closed(self) -> None:
        jobs = self.session.jobs
        await asyncio.gather(jobs.close(), self.aliases.close())
        if jobs.files.kept_in and not self.session.store.journal.exists:
            shutil.rmtree(jobs.files.kept_in, ignore_errors=True)

    def woken(self) -> None:
        """Starts a turn for a job that has exited in this run. A daemon has no exit code, and so starts none."""
        with suppress(Problem):  # the disk is full, and this comes again
            resume_in_background(self.session)
        session, untold = self.session, _untold(self.session)
        is_news = any(each.exit_code is not None and each.job_id in session.jobs.commands for each in untold.values())
        if is_news and may_wake(session):
            with suppress(Problem):  # the model is told with the next message
                session.commit(replace(_notice(session, untold), prolongs=True), ev.TurnStarted(None))

    async def interrupted(self) -> None:
        """No agent goes on working after the user has said stop. The model can resume it."""
        await asyncio.gather(*(each.stop("stopped by the user") for each in self.session.jobs.delegates))

    async def turn_ending(self, runtime: Runtime) -> list[ev.Event]:
        """Where a job's end cannot wake the session, the turn lasts until its delegates have reported."""
        jobs = runtime.jobs
        if runtime.depth or (runtime.can_be_woken and runtime.config.environment.settings.jobs_wake):
            return []

        def has_report() -> bool:
            return any(jobs.recorded[job_id][0].delegate for job_id in _untold(runtime))

        if jobs.delegates and not has_report():
            with runtime.showing("waiting for a delegate"):
                await asyncio.wait([each.task for each in jobs.delegates], return_when=asyncio.FIRST_COMPLETED)
        return [replace(_notice(runtime, _untold(runtime)), prolongs=True)] if has_report() else []

    def reason_to_stop(self) -> ev.TurnFinished | None:
        has_jobs = bool(self.session.state.jobs)
        return shared_limit(self.session) if has_jobs and self.session.store.slice(SinceTheUser).wakings else None

    async def before_request(self, runtime: Runtime) -> list[ev.Event]:
        runtime.jobs.record_endings()
        return [_notice(runtime, untold)] if (untold := _untold(runtime)) else []

    async def input(self, runtime: Runtime, pending: PendingInput) -> list[ev.Event]:
        """What the user's own commands have printed since the last message goes with this one."""
        events: list[ev.Event] = []
        for job_id, (started, ended) in runtime.state.jobs.items():
            if not started.by_user or started.private or runtime.store.slice(JobsTold).of_its_end.get(job_id):
                continue
            name = f"!{one_line(started.command, 60)}"
            if ended is None:
                why = "so its output is not in this message. It goes with one after its end."
                events.append(ev.Notice("command_running", f"{name} is still running, {why}"))
                continue
            document = render_document("file", {"name": "output", "command": started.command}, ended.output)
            text = f"[The user ran this command themselves: {ended.outcome}.]\n{document}"
            entry = Instruction("output", name, "turn", "", digest_of(ended.output), estimate(text), cut=ended.cut)
            events += ledger.added(f"{pending.id}/output/{job_id}", entry, text, pending.id, jobs=(job_id,))
        return events
