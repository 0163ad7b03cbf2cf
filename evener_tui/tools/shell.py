"""The shell tool."""

from __future__ import annotations

import asyncio
import copy
import os
from collections.abc import Callable
from functools import partial
from typing import Annotated

from msgspec import Meta, structs

from evener_tui.problem import Problem
from evener_tui.protocol.results import Result
from evener_tui.sandbox.command import SETTLING_SECONDS, Command, in_folder
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.paths import real
from evener_tui.tools.job import exit_notes, job_result
from evener_tui.tools.long_output import read_output, with_notes
from evener_tui.tools.page import NOTE_ROOM
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_LONGEST_MS = 3_600_000
_FIRST_OUTPUT_SECONDS = 1.0


class Shell(Arguments):
    command: Annotated[str, Meta(description="A bash command line or script.")]
    workdir: str = ""
    timeout_ms: Annotated[int, Meta(ge=1, le=_LONGEST_MS, description="When it becomes a job.")] = 120_000
    background: Annotated[bool, Meta(description="Make it a job at once.")] = False
    outside_sandbox: bool = False
    reason: str = ""


def _prepare(arguments: Shell, call: Call) -> Plan:
    from evener_tui.tools.commands.effect import running
    from evener_tui.tools.commands.interactive import why_it_needs_a_terminal

    if not arguments.command.strip() or "\0" in arguments.command + arguments.workdir:
        raise ToolError("command must not be empty or hold a NUL character.")
    if reason := why_it_needs_a_terminal(arguments.command):
        raise ToolError(f"Nothing was run. {reason}")
    folder = _folder(arguments.workdir, call.workspace)
    judged = call.workspace.outside_auto() if arguments.outside_sandbox else copy.copy(call.workspace)
    runs = running(judged, in_folder(folder, arguments.command))

    async def run() -> Result:
        """Where it was judged to run, even if the mode has changed since."""
        workspace = structs.replace(call.workspace, permissions=judged.permissions)
        if workspace.is_auto:
            workspace.uncovered, workspace.writes_git = await call.uncovered(), runs.writes_git
        limit = max(call.output_limit - NOTE_ROOM, call.output_limit // 2)
        start = partial(Command, arguments.command, workspace, call.jobs.output(limit), folder)
        if arguments.background:
            return await _start_job(runs.command, start, call)
        return await _run(start(), arguments.timeout_ms / 1000, call)

    return Plan((structs.replace(runs, background=arguments.background, reason=arguments.reason),), run)


def _folder(workdir: str, workspace: Workspace) -> str:
    """As an argument for `cd`, or empty for the working directory. The command itself finds out if it is missing."""
    start = real(workspace.cwd)
    path = real(start / os.path.expanduser(workdir))
    if path == start:
        return ""
    return f"./{path.relative_to(start)}" if path.is_relative_to(start) else str(path)


async def _start_job(line: str, start: Callable[[], Command], call: Call) -> Result:
    job_id = call.jobs.announce(line)
    call.jobs.keep(job_id, command := start())
    try:
        await command.wait(_FIRST_OUTPUT_SECONDS, command.has_printed)
        await command.wait(SETTLING_SECONDS)
    except asyncio.CancelledError:
        call.progress(job_result(job_id, call, "Started. ").text)
        raise
    return job_result(job_id, call, "Started. ")


async def _run(command: Command, seconds: float, call: Call) -> Result:
    command.progress = call.progress
    with call.jobs.in_foreground(command) as released:
        try:
            await command.wait(seconds, released, command.has_exited)
            while command.contacts.undecided and not (released.is_set() or command.has_exited.is_set()):
                await command.wait(seconds, released, command.has_exited)
            if command.exit and command.running:
                await command.wait(SETTLING_SECONDS)
            if command.stopped_because:
                await command.wait(None)
        except asyncio.CancelledError:
            if not released.is_set():
                await command.stop("interrupted")
            call.progress(with_notes(*read_output(command.output, call.workspace)))  # the call keeps its latest
            raise
    if released.is_set():
        return job_result(call.jobs.id_of(command), call, "The user sent this command to the background. ")
    if not command.running:
        return _result(command, call.workspace)
    try:
        job_id = call.jobs.adopt(command)
    except Problem as problem:
        await command.stop("timed out")
        return _result(command, call.workspace, f"What was still running was stopped. {problem}")
    if command.exit:
        return _result(command, call.workspace, f"What it left running goes on as job {job_id}.", job_id)
    return job_result(job_id, call, f"It has not ended after {seconds:g} s, and goes on in the background. ")


def _result(command: Command, workspace: Workspace, remark: str = "", job_id: str = "") -> Result:
    from evener_tui.tools.commands.installed import installed_notes
    from evener_tui.tools.commands.interactive import terminal_notes

    text, notes = read_output(command.output, workspace)
    code = command.exit.code if command.exit else None
    failures = exit_notes(command)
    notes += [*command.contacts.new_notes(), *failures]
    if code is None:
        notes.append(f"It did not finish: {command.outcome}.")
    elif code or failures:
        notes.append(f"Exit code {code}.")
    if remark:
        notes.append(remark)
    if code or failures:
        notes += terminal_notes(text) + installed_notes(command.line, text, workspace.cwd)
    if (code != 0 or failures) and (workspace.sandbox != "off" or not workspace.network):
        notes.append(f"Sandbox: {workspace.sandbox}. Network: {'on' if workspace.network else 'off'}.")
    return Result(
        with_notes(text, notes) or "[No output. Exit code 0.]",
        is_error=code != 0,
        brief=command.exit_brief + (f", left job {job_id}" if job_id else ""),
        details={"job": job_id, "ended": False} if job_id else None,
        parts=command.parts,
    )


SHELL = Tool(
    "shell",
    "Run a bash command in the working directory, or in workdir; get its output and the exit code of each part that "
    "fails. Each call is a new shell with no input, terminal or editor. What it leaves running becomes a job. "
    "To read, search or edit files, prefer the other tools.",
    Shell,
    _prepare,
)
