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
from evener_tui.sandbox.network.contacts import Contacts
from evener_tui.sandbox.output import HeadAndTail
from evener_tui.sandbox.parts import NOTES, SCRIPT, PartsTrace, tracing_script
from evener_tui.sandbox.programs import environment, find_program, without_keys
from evener_tui.sandbox.unattended import UNATTENDED
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Child, Exit, Program, supervised

CLEARING_SECONDS = 2.0  # between SIGTERM and SIGKILL
_TEARDOWN_SECONDS = 1.0  # bubblewrap exits a moment before the first process of its sandbox has ended
_LEFT_RUNNING = "left "  # starts a note, which ends in the exit code

# Added variables are set only here: one such as LD_PRELOAD would otherwise act on bubblewrap itself.
_START = 'eval "$EVENER_START"; unset EVENER_START; exec "$@" 2>&1 3>&-'
# All in a sandbox ends with its first process, so that one stays while there are others. Signal 0 only asks.
_START_INSIDE = (
    f"exec 2>/dev/null; pause=1; trap pause=0.02 TERM; ({_START}); code=$?; "
    f"kill -0 -1 && printf '{_LEFT_RUNNING}%s\\0' $code >&3; while kill -0 -1; do sleep $pause; done; exit $code"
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


class Following(Struct, frozen=True):
    """For a caller that follows a command more closely than by its output."""

    trace: PartsTrace
    contacts: Contacts
    started: Callable[[int], None]  # gets the id of the process above all of its own
    left_running: Callable[[Exit], None]  # it has ended, and the run lasts until what it started has too
    folder: str = ""  # to run in, in place of the working directory


async def run_process(
    command: str,
    workspace: Workspace,
    take: Callable[[bytes], None],
    variables: Mapping[str, str],
    following: Following | None = None,
) -> Exit:
    """Runs `command` without asking. `take` gets stdout and stderr together. Cancelling ends all its processes.

    The exit code is 126 if it could not start.
    """
    async with AsyncExitStack() as closing:
        try:
            into_network: list[str] = []
            if workspace.has_private_network and workspace.enter_network:
                contacts = following.contacts if following else Contacts()
                entered = workspace.enter_network(command, workspace, contacts)
                into_network, for_proxy = await closing.enter_async_context(entered)
                variables = {**variables, **for_proxy}
            prefix = await asyncio.to_thread(confinement, workspace, into_network)
            child = await closing.enter_async_context(
                supervised(_program(prefix, command, workspace, variables, following))
            )
            if following:
                following.started(child.pid)
            ended = await _exit_of(child, take, following)
            if following and ended.left_running:
                following.left_running(ended)
                await child.all_gone()
            return ended
        except (Problem, OSError, ValueError) as error:
            too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
            reason = "it is too long; put it in a script file" if too_long else str(error).rstrip(".")
            take(f"The command could not start: {reason}.".encode(errors="replace"))
            return Exit(126)


async def _exit_of(child: Child, take: Callable[[bytes], None], following: Following | None) -> Exit:
    """Of the command itself. All that it wrote has been handed on by then."""
    told: asyncio.Future[Exit] = asyncio.get_running_loop().create_future()
    unfinished = b""

    def take_notes(data: bytes) -> None:
        nonlocal unfinished
        *notes, unfinished = (unfinished[-4096:] + data).split(b"\0")
        for note in (each.decode(errors="replace") for each in notes):
            if (code := note.removeprefix(_LEFT_RUNNING)).isdecimal() and not told.done():
                told.set_result(Exit(int(code), left_running=True))
            elif following:
                following.trace.add(note)

    readers = (child.read(child.stdout, take), child.read(child.notes, take_notes))
    seen = asyncio.ensure_future(child.exit())
    try:
        await asyncio.wait([told, seen], return_when=asyncio.FIRST_COMPLETED)
    finally:
        seen.cancel()
    for read in readers:
        read()
    return told.result() if told.done() else seen.result()


def _program(
    prefix: list[str], command: str, workspace: Workspace, variables: Mapping[str, str], following: Following | None
) -> Program:
    bash = find_program("bash", workspace)
    shell = bash or "/bin/sh"
    added = without_keys({**workspace.variables, **workspace.exported}, workspace) | UNATTENDED | dict(variables)
    steps = [shlex.join(["export", *(f"{name}={value}" for name, value in added.items())])]
    if following and following.folder:
        steps.append(f"cd {shlex.quote(following.folder)} 2>&1 || exit 126")
    if bash and following and (script := tracing_script(command)):
        steps.append(f"exec {NOTES}>&3 {SCRIPT}<<<{shlex.quote(script)}")
        steps.append(f"export EVENER_BASH_ENV=$BASH_ENV BASH_ENV=/dev/fd/{SCRIPT}")
    start = _START_INSIDE if workspace.is_confined else _START
    options = "-pc" if bash else "-c"  # with -p, only the command's own shell reads BASH_ENV
    return Program(
        [*prefix, shell, options, start, "-", shell, "-c", "--", command],
        workspace.cwd,
        environment(workspace) | {"EVENER_START": "\n".join(steps)},
        has_notes=True,
        lingers=True,
        settling=_TEARDOWN_SECONDS if workspace.is_confined else 0,
        clearing=CLEARING_SECONDS,
    )
