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

PROGRESS_SIZE = 4096
PROGRESS_INTERVAL = 0.1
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


@dataclass(frozen=True)
class Finished:
    output: str  # stdout and stderr together
    exit_code: int | None  # None after a timeout; 126 if it could not start; 128 + N after signal N
    timed_out: bool
    cut: bool


async def run_shell(
    command: str,
    workspace: Workspace,
    *,
    timeout: float,
    limit: int,
    progress: Callable[[str], None] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Finished:
    """Runs `command` without asking. `progress` gets the latest output, each time in place of the last."""
    try:
        prefix = await asyncio.to_thread(confinement, workspace)
        process, lifeline = _start(prefix, command, workspace, variables or {})
    except (Problem, OSError, ValueError) as error:
        too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
        reason = "it is too long; put it in a script file" if too_long else str(error).rstrip(".")
        return Finished(f"The command could not start: {reason}.", 126, timed_out=False, cut=False)

    assert process.stdout is not None
    with lifeline, process.stdout:
        reader = _Reader(process.stdout.fileno(), limit, progress)
        report = None
        try:
            report = await _report_within(lifeline, timeout)
        finally:
            try:
                if report is None:  # timed out, or cancelled
                    with suppress(OSError):
                        lifeline.shutdown(socket.SHUT_WR)
                    if await _report_within(lifeline, _GRACE) is None:
                        process.kill()
                process.wait()
            finally:
                reader.close()
    code = None if report is None else report[0] if report else 128 + abs(process.returncode)
    return Finished(reader.output.text(), code, report is None, reader.output.cut)


def _start(
    prefix: list[str], command: str, workspace: Workspace, variables: Mapping[str, str]
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """The supervisor, and a socket that each side sees close when the other is gone."""
    shell = find_program("bash", workspace) or "/bin/sh"
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            process = subprocess.Popen(
                [*_SUPERVISOR, *prefix, shell, "-c", "--", command],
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


async def _report_within(lifeline: socket.socket, seconds: float) -> bytes | None:
    """The exit code as one byte; empty if the supervisor was killed; `None` if it is still running."""
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.get_running_loop().sock_recv(lifeline, 1)
    except TimeoutError:
        return None


class _Reader:
    """Collects from a pipe as the loop runs. It never waits for the pipe's end, which others may hold."""

    def __init__(self, pipe: int, limit: int, progress: Callable[[str], None] | None) -> None:
        self.output = HeadAndTail(limit)
        self._pipe = pipe
        self._progress = progress
        self._due: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._pipe, _CHUNK):
                self.output.add(data)
                self._due = self._due or self._loop.call_later(PROGRESS_INTERVAL, self._report)
            else:
                self._loop.remove_reader(self._pipe)

    def _report(self) -> None:
        self._due = None
        if self._progress is not None:
            self._progress(self.output.latest(PROGRESS_SIZE))

    def close(self) -> None:
        self._read()
        self._loop.remove_reader(self._pipe)
        if self._due is not None:
            self._due.cancel()
