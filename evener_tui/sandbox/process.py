"""Running a shell command: bounded in time and memory, confined, and gone when it is over."""

from __future__ import annotations

import asyncio
import errno
import shlex
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack

from msgspec import Struct

from evener_tui.problem import Problem
from evener_tui.sandbox.bubblewrap import confinement
from evener_tui.sandbox.output import HeadAndTail
from evener_tui.sandbox.placeholders import placeholders
from evener_tui.sandbox.programs import environment, find_program, without_keys
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Exit, Program, supervised

_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}

# Runs inside a sandbox, whose processes the supervisor cannot see. Signal 0 only asks whether any are left there.
# Added variables are set only here: one such as LD_PRELOAD would otherwise act on bubblewrap itself.
_INSIDE = (
    'exec 2>/dev/null; (eval "$EVENER_EXPORTS"; unset EVENER_EXPORTS; exec "$@" 2>&1 3>&-); '
    "code=$?; kill -0 -1 && echo >&3; exit $code"
)


class Finished(Struct, frozen=True):
    output: str  # stdout and stderr together
    exit_code: int | None  # None after a timeout
    timed_out: bool
    cut: bool


async def run_shell(
    command: str, workspace: Workspace, *, timeout: float, limit: int, variables: Mapping[str, str] | None = None
) -> Finished:
    """Runs `command` without asking, and gives the two ends of its output as it was written."""
    output = HeadAndTail(limit)
    code: int | None
    try:
        async with asyncio.timeout(timeout):
            code = (await run_process(command, workspace, output.add, variables or {})).code
    except TimeoutError:
        code = None
    return Finished(output.text(), code, code is None, output.cut)


async def run_process(
    command: str,
    workspace: Workspace,
    take: Callable[[bytes], None],
    variables: Mapping[str, str],
    started: Callable[[int], None] = lambda pid: None,
) -> Exit:
    """Runs `command` without asking. `take` gets stdout and stderr together. Cancelling kills all its processes.

    The exit code is 126 if it could not start.
    """
    async with AsyncExitStack() as closing:
        try:
            closing.enter_context(placeholders(workspace))
            program = _program(await asyncio.to_thread(confinement, workspace), command, workspace, variables)
            child = await closing.enter_async_context(supervised(program))
            started(child.pid)
            child.read(child.stdout, take)
            return await child.exit()
        except (Problem, OSError, ValueError) as error:
            too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
            reason = "it is too long; put it in a script file" if too_long else str(error).rstrip(".")
            take(f"The command could not start: {reason}.".encode(errors="replace"))
            return Exit(126)


def _program(prefix: list[str], command: str, workspace: Workspace, variables: Mapping[str, str]) -> Program:
    shell = find_program("bash", workspace) or "/bin/sh"
    words = [shell, "-c", "--", command]
    added = without_keys({**workspace.variables, **workspace.exported}, workspace) | _UNATTENDED | dict(variables)
    if workspace.sandbox == "off":
        return Program([*prefix, *words], workspace.cwd, environment(workspace) | added)
    exports = shlex.join(["export", *(f"{name}={value}" for name, value in added.items())])
    outside = environment(workspace) | {"EVENER_EXPORTS": exports}
    return Program([*prefix, shell, "-c", _INSIDE, "-", *words], workspace.cwd, outside, contained=True)
