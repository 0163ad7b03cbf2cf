"""Telling the model of the commands that ended beside its work."""

from __future__ import annotations

import shutil

from evener_tui.config.folders import outputs_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.session.feature import Feature
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.slices import Slice
from evener_tui.session.store.state import PendingInput
from evener_tui.text import one_line


class JobsTold(Slice):
    is_conversation = True

    def __init__(self) -> None:
        self.of_its_end: dict[str, bool] = {}  # by the id of each job that the model knows

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.ContextAdded):
            self.of_its_end |= dict.fromkeys(event.jobs, True)
        elif isinstance(event, ev.ToolFinished) and event.result.details and "job" in event.result.details:
            self.of_its_end[event.result.details["job"]] = event.result.details["ended"]


class JobsFeature(Feature[Runtime]):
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
        await jobs.close()
        if jobs.files.kept_in and not self.session.store.journal.exists:
            shutil.rmtree(jobs.files.kept_in, ignore_errors=True)

    async def before_request(self, runtime: Runtime) -> list[ev.Event]:
        """The jobs that have ended without the model's knowing. A delegate hears only of those that it used."""
        jobs, lines = runtime.jobs, {}
        jobs.record_endings()
        for job_id, (started, ended) in jobs.recorded.items():
            is_told = runtime.store.slice(JobsTold).of_its_end.get(job_id, runtime.depth > 0)
            if ended and not (started.by_user or is_told):
                rest = "Its last output is there to read." if job_id in jobs.commands else "It was not restarted."
                command = one_line(started.command, 80)
                lines[job_id] = f"[Job {job_id} (`{command}`) has ended: {ended.outcome}. {rest}]"
        return [ev.ContextAdded("notice", "\n".join(lines.values()), jobs=tuple(lines))] if lines else []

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
