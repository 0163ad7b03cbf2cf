"""The methods for a session's jobs, and for the user's own commands."""

from __future__ import annotations

from evener_tui.appwire.server.handlers import Handlers
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.features.jobs.own_commands import run_for_user
from evener_tui.protocol import methods as wire
from evener_tui.protocol.jobs import JobList, JobOutput

JOB_METHODS = Handlers[Hosted]()


@JOB_METHODS.answers(wire.JOB_LIST)
async def _list(hosted: Hosted, _: wire.OnThread) -> JobList:
    return JobList(tuple(hosted.runtime.jobs.reports()))


@JOB_METHODS.answers(wire.JOB_READ)
async def _read(hosted: Hosted, params: wire.OnJob) -> JobOutput:
    command = hosted.runtime.jobs.find(params.job_id)
    if command is None:
        ended = hosted.runtime.jobs.recorded[params.job_id][1]
        return (
            JobOutput(ended.output) if ended and ended.output else JobOutput("", "Output does not outlast a restart.")
        )
    text, file = command.output.latest(), command.output.file
    if command.output.size <= len(text.encode()):
        return JobOutput(text)
    return JobOutput(text, "This is its latest output." + (f" More is in {file.path}" if file and file.path else ""))


@JOB_METHODS.does(wire.JOB_STOP)
async def _stop(hosted: Hosted, params: wire.OnJob) -> None:
    if command := hosted.runtime.jobs.find(params.job_id):
        await command.stop("stopped")


@JOB_METHODS.does(wire.JOB_BACKGROUND)
async def _send_to_background(hosted: Hosted, params: wire.OnJob) -> None:
    hosted.runtime.jobs.send_to_background(params.job_id)


@JOB_METHODS.answers(wire.SHELL_RUN)
async def _run(hosted: Hosted, params: wire.RunShell) -> wire.Applied:
    await run_for_user(hosted.runtime, params.client_mutation_id, params.command, private=params.private)
    return wire.Applied(hosted.ref, params.client_mutation_id)
