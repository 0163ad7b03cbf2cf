"""Running a shell command: bounded in time and memory, confined, and gone when it is over."""

from __future__ import annotations

import asyncio
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from msgspec import Struct

from evener_tui.problem import Problem
from evener_tui.sandbox.bubblewrap import confinement
from evener_tui.sandbox.output import HeadAndTail
from evener_tui.sandbox.placeholders import placeholders
from evener_tui.sandbox.programs import command_environment, environment, find_program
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


class Exit(Struct, frozen=True):
    code: int  # 126 if it could not start; 128 + N after signal N
    left_running: bool = False  # it had processes in the background, which were killed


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
    """Runs `command` without asking. `take` gets stdout and stderr together. Cancelling kills all its processes."""
    with ExitStack() as closing:
        try:
            closing.enter_context(placeholders(workspace))
            order = _order(await asyncio.to_thread(confinement, workspace), command, workspace, variables)
            supervisor = _Supervisor.idle_or_new(workspace)
            closing.callback(supervisor.release)
            lifeline, output = supervisor.connect()
        except (Problem, OSError, ValueError) as error:
            take(f"The command could not start: {str(error).rstrip('.')}.".encode(errors="replace"))
            return Exit(126)
        started(supervisor.process.pid)
        closing.enter_context(lifeline)
        closing.callback(_Reader(output, take).close)
        report = None
        try:
            with suppress(OSError):  # it was killed, as the empty report will say
                await asyncio.get_running_loop().sock_sendall(lifeline, order)
            report = await _report_within(lifeline, None)
        finally:
            if report is None:
                with suppress(OSError):
                    lifeline.shutdown(socket.SHUT_WR)
                await _report_within(lifeline, _GRACE)
        supervisor.is_reusable = bool(report and not report[1])
        return Exit(report[0], bool(report[1])) if report else Exit(128 + abs(supervisor.process.wait()))


def _order(prefix: list[str], command: str, workspace: Workspace, variables: Mapping[str, str]) -> bytes:
    """What the supervisor needs to know of a command."""
    shell, contained = find_program("bash", workspace) or "/bin/sh", workspace.sandbox != "off"
    words = [*prefix, *[shell, "-c", _REPORTING, "-"] * contained, shell, "-c", "--", command]
    everything = {**command_environment(workspace), **_UNATTENDED, **variables}
    encoded = {os.fsencode(name): os.fsencode(value) for name, value in everything.items()}
    return marshal.dumps(([*map(os.fsencode, words)], str(workspace.cwd), encoded, contained))


class _Supervisor:
    """A process of `supervisor.py`. Starting one takes longer than most commands, so one is kept for the next."""

    _idle: list[_Supervisor] = []

    def __init__(self, workspace: Workspace) -> None:
        self.is_reusable = False
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                _SUPERVISOR,
                env=environment(workspace),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @classmethod
    def idle_or_new(cls, workspace: Workspace) -> _Supervisor:
        idle = cls._idle.pop() if cls._idle else None
        return idle if idle and idle.process.poll() is None else cls(workspace)

    def connect(self) -> tuple[socket.socket, int]:
        """For one command: a socket that each side sees close when the other is gone, and the pipe of its output."""
        self.is_reusable = False
        (lifeline, theirs), (output, written) = socket.socketpair(), os.pipe()
        with theirs, open(written, "wb"), suppress(OSError):  # if it has just died, the lifeline ends at once
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), written])
        lifeline.setblocking(False)
        return lifeline, output

    def release(self) -> None:
        if self.is_reusable and not self._idle:
            self._idle.append(self)
        else:
            self._socket.close()
            self.process.kill()
            self.process.wait()


async def _report_within(lifeline: socket.socket, seconds: float | None) -> bytes | None:
    """The supervisor's two bytes; empty if it was killed; `None` if it is still running."""
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.get_running_loop().sock_recv(lifeline, 2)
    except TimeoutError:
        return None
    except ConnectionResetError:  # it had not read the order yet
        return b""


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
        try:
            self._read()
        finally:
            os.close(self._pipe)
