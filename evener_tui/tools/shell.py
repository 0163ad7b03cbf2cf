"""The shell tool."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from msgspec import Meta

from evener_tui.permissions.effects import Runs
from evener_tui.protocol.results import Result
from evener_tui.sandbox.process import run_shell
from evener_tui.tools.command_effect import running
from evener_tui.tools.page import NOTE_ROOM
from evener_tui.tools.tool import Arguments, Call, Plan, Tool, ToolError

_LONGEST_MS = 3_600_000


class Shell(Arguments):
    command: Annotated[str, Meta(description="A bash command line or script.")]
    timeout_ms: Annotated[int, Meta(ge=1, le=_LONGEST_MS, description="When to kill it.")] = 120_000


def _prepare(arguments: Shell, call: Call) -> Plan:
    if not arguments.command.strip() or "\0" in arguments.command:
        raise ToolError("command must not be empty or hold a NUL character.")
    workspace = call.workspace
    anything_goes = workspace.permissions == "allow-all" and not workspace.rules
    runs = Runs(arguments.command) if anything_goes else running(workspace, arguments.command)
    return Plan((runs,), partial(_run, arguments, call))


async def _run(arguments: Shell, call: Call) -> Result:
    workspace, seconds = call.workspace, arguments.timeout_ms / 1000
    limit = max(call.output_limit - NOTE_ROOM, call.output_limit // 2)
    finished = await run_shell(arguments.command, workspace, timeout=seconds, limit=limit, progress=call.progress)

    notes = []
    if finished.cut:
        notes.append("To see what was left out, send the output to a file and use grep or read_file.")
    if finished.timed_out:
        notes.append(f"Killed after {seconds:g} s. If it needs longer, raise timeout_ms.")
    elif finished.exit_code:
        notes.append(f"Exit code {finished.exit_code}.")
    if finished.exit_code != 0 and (workspace.sandbox != "off" or not workspace.network):
        notes.append(f"Sandbox: {workspace.sandbox}. Network: {'on' if workspace.network else 'off'}.")
    parts = [finished.output.removesuffix("\n"), *(f"[{note}]" for note in notes)]
    return Result(
        "\n".join(filter(None, parts)) or "[No output. Exit code 0.]",
        is_error=finished.exit_code != 0,
        brief="timed out" if finished.timed_out else f"exit {finished.exit_code}",
    )


SHELL = Tool(
    "shell",
    "Run a bash command in the working directory; get its output and exit code. Each call is a new shell "
    "with no input and no terminal, and whatever it starts in the background ends with it. "
    "To read, search or edit files, prefer the other tools.",
    Shell,
    _prepare,
)
