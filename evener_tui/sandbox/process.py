"""Running a shell command: bounded in time and memory, confined, and gone when it is over."""

from __future__ import annotations

import asyncio
import errno
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from evener_tui.problem import Problem
from evener_tui.sandbox.bubblewrap import confinement
from evener_tui.sandbox.output import HeadAndTail
from evener_tui.sandbox.programs import environment, find_program
from evener_tui.sandbox.workspace import Workspace

_GRACE = 3.0  # seconds for the supervisor to clear up
_CHUNK = 1 << 20  # no pipe holds more

# Resolved, and isolated from the project's modules, so that a command may delete a virtual environment.
_SUPERVISOR = (
    *(os.path.realpath(sys.executable), "-I", "-S"),
    os.path.join(os.path.dirname(__file__), "supervisor.py"),
)
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


# Runs inside a sandbox, whose processes the supervisor cannot see. Signal 0 only asks whether any are left there.
_REPORTING = 'exec 2>/dev/null; (exec "$@" 2>&1 3>&-); code=$?; kill -0 -1 && echo >&3; exit $code'


@dataclass(frozen=True)
class Exit:
    code: int  # 126 if it could not start; 128 + N after signal N
    left_running: bool = False  # it had processes in the background, which were killed


@dataclass(frozen=True)
class Finished:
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
    command: str, workspace: Workspace, take: Callable[[bytes], None], variables: Mapping[str, str]
) -> Exit:
    """Runs `command` without asking. `take` gets stdout and stderr together. Cancelling kills all its processes."""
    try:
        prefix = await asyncio.to_thread(confinement, workspace)
        process, lifeline = _start(prefix, command, workspace, variables)
    except (Problem, OSError, ValueError) as error:
        too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
        reason = "it is too long; put it in a script file" if too_long else str(error).rstrip(".")
        take(f"The command could not start: {reason}.".encode(errors="replace"))
        return Exit(126)

    assert process.stdout is not None
    with lifeline, process.stdout:
        reader = _Reader(process.stdout.fileno(), take)
        report = None
        try:
            report = await _report_within(lifeline, None)
        finally:
            try:
                if report is None:
                    with suppress(OSError):
                        lifeline.shutdown(socket.SHUT_WR)
                    if await _report_within(lifeline, _GRACE) is None:
                        process.kill()
                process.wait()
            finally:
                reader.close()
    return Exit(report[0], bool(report[1])) if report else Exit(128 + abs(process.returncode))


def _start(
    prefix: list[str], command: str, workspace: Workspace, variables: Mapping[str, str]
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """The supervisor, and a socket that each side sees close when the other is gone."""
    shell = find_program("bash", workspace) or "/bin/sh"
    words = ["open", *prefix] if workspace.sandbox == "off" else ["contained", *prefix, shell, "-c", _REPORTING, "-"]
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            process = subprocess.Popen(
                [*_SUPERVISOR, *words, shell, "-c", "--", command],
                cwd=workspace.cwd,
                env={**environment(workspace), **_UNATTENDED, **variables},
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except BaseException:
            ours.close()
            raise
    ours.setblocking(False)
    return process, ours


async def _report_within(lifeline: socket.socket, seconds: float | None) -> bytes | None:
    """The supervisor's two bytes; empty if it was killed; `None` if it is still running."""
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.get_running_loop().sock_recv(lifeline, 2)
    except TimeoutError:
        return None


class _Reader:
    """Collects from a pipe as the loop runs. It never waits for the pipe's end, which others may hold."""

    def __init__(self, pipe: int, take: Callable[[bytes], None]) -> None:
        self._pipe, self._take = pipe, take
        self._loop = asyncio.get_running_loop()
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._pipe, _CHUNK):
                self._take(data)
            else:
                self._loop.remove_reader(self._pipe)

    def close(self) -> None:
        self._loop.remove_reader(self._pipe)
        self._read()
