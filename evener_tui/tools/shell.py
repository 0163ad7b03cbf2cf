"""The shell tool."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.protocol.results import Result
from evener_tui.sandbox.command import Command
from evener_tui.tools.commands.effect import running
from evener_tui.tools.job import job_result
from evener_tui.tools.long_output import read_output, with_notes
from evener_tui.tools.page import NOTE_ROOM
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_LONGEST_MS = 3_600_000
_FIRST_OUTPUT_SECONDS = 1.0
_SETTLING_SECONDS = 0.2  # after its first output, in which a job that cannot start usually ends
_LEFT_RUNNING = "What it left running in the background was killed. To keep a process, run it with background: true."


class Shell(Arguments):
    command: Annotated[str, Meta(description="A bash command line or script.")]
    timeout_ms: Annotated[int, Meta(ge=1, le=_LONGEST_MS, description="When to kill it.")] = 120_000
    background: Annotated[bool, Meta(description="Keep it running as a job, with no timeout.")] = False


def _prepare(arguments: Shell, call: Call) -> Plan:
    if not arguments.command.strip() or "\0" in arguments.command:
        raise ToolError("command must not be empty or hold a NUL character.")
    runs = running(call.workspace, arguments.command)
    run = _start_job if arguments.background else _run
    return Plan((replace(runs, background=arguments.background),), partial(run, arguments, call))


def _started(arguments: Shell, call: Call) -> Command:
    limit = max(call.output_limit - NOTE_ROOM, call.output_limit // 2)
    return Command(arguments.command, call.workspace, call.jobs.output(limit))


async def _start_job(arguments: Shell, call: Call) -> Result:
    job_id = call.jobs.announce(arguments.command)
    call.jobs.keep(job_id, command := _started(arguments, call))
    try:
        await command.wait(_FIRST_OUTPUT_SECONDS, until=command.has_printed)
        await command.wait(_SETTLING_SECONDS)
    except asyncio.CancelledError:
        call.progress(job_result(job_id, call, "Started. ").text)
        raise
    return job_result(job_id, call, "Started. ")


async def _run(arguments: Shell, call: Call) -> Result:
    workspace, seconds = call.workspace, arguments.timeout_ms / 1000
    command = _started(arguments, call)
    command.progress = call.progress
    with call.jobs.in_foreground(command) as released:
        try:
            await command.wait(seconds, until=released)
        except asyncio.CancelledError:
            if not released.is_set():
                await command.stop("interrupted")
            call.progress(with_notes(*read_output(command.output, workspace)))  # an interrupted call keeps its latest
            raise
    if released.is_set():
        return job_result(call.jobs.id_of(command), call, "The user sent this command to the background. ")
    timed_out = command.running and not command.stopped_because
    await command.stop("timed out")

    text, notes = read_output(command.output, workspace)
    code = command.exit.code if command.exit else None
    if command.exit and command.exit.left_running:
        notes.append(_LEFT_RUNNING)
    if code:
        notes.append(f"Exit code {code}.")
    elif code is None and timed_out:
        notes.append(f"Killed after {seconds:g} s. If it needs longer, raise timeout_ms or set background.")
    elif code is None:
        notes.append(f"It did not finish: {command.outcome}.")
    if code != 0 and (workspace.sandbox != "off" or not workspace.network):
        notes.append(f"Sandbox: {workspace.sandbox}. Network: {'on' if workspace.network else 'off'}.")
    return Result(with_notes(text, notes) or "[No output. Exit code 0.]", is_error=code != 0, brief=command.outcome)


SHELL = Tool(
    "shell",
    "Run a bash command in the working directory; get its output and exit code. Each call is a new shell "
    "with no input and no terminal, and whatever it starts with & ends with it. "
    "To read, search or edit files, prefer the other tools.",
    Shell,
    _prepare,
)
