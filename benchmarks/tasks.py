"""Drawing the overview of 20 live and 2,000 stored sessions, against an empty one.

python -m benchmarks.tasks
"""

import asyncio
import subprocess
import time
from pathlib import Path

from benchmarks.sessions import write_session
from benchmarks.terminal_meter import launched, scratch_project
from evener_tui.appwire.server.connection import Connection
from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.protocol import methods as wire
from evener_tui.protocol.tasks import TaskProgress
from evener_tui.session.store.progress import forget_old_progress, save_progress
from tests.support.agent import calls
from tests.support.model_server import ModelStub
from tests.support.program import PROGRAM
from tests.support.tui import READY, model_flags

_LIVE, _STORED, _TRIES, _IDLE_SECONDS = 20, 2000, 7, 10


def _opening(project: Path, shown: str, idle_seconds: float = 0) -> tuple[float, int, float]:
    """In a new TUI: ms from Enter until `shown` is on the screen; then the bytes and CPU seconds of standing idle."""
    with launched(project) as terminal:
        terminal.wait_for(READY)
        terminal.send("/tasks")
        terminal.pump(1)
        began = time.perf_counter()
        terminal.send("\r")
        took = terminal.wait_for(shown) - began
        terminal.pump(1)
        written, cpu = len(terminal.output), terminal.usage()[0]
        terminal.pump(idle_seconds)
        return took * 1000, len(terminal.output) - written, terminal.usage()[0] - cpu


def _command() -> float:
    began = time.perf_counter()
    subprocess.run([*PROGRAM, "tasks"], capture_output=True, check=True)
    return (time.perf_counter() - began) * 1000


def _best(project: Path, shown: str) -> tuple[float, float]:
    return min(_opening(project, shown)[0] for _ in range(_TRIES)), min(_command() for _ in range(_TRIES))


async def _stop(started: list[str]) -> None:
    hub = Connection(None, lambda _: None)
    for session_id in started:
        await hub.call(wire.TURN_INTERRUPT, wire.Mutation(session_id))
    await hub.close()
    while live_sessions().intersection(started):
        await asyncio.sleep(0.1)


def main() -> None:
    with scratch_project() as project, ModelStub(lambda _: calls("shell", command="touch made")) as stub:
        empty = _best(project, "no recent tasks")
        for _ in range(_STORED):
            save_progress(write_session(project, 400), TaskProgress("done", "The loop now stops at its deadline."))
        forget_old_progress(())  # as each session does when it ends
        started: list[str] = []
        try:
            for number in range(_LIVE):
                flags = ("--detach", "--permissions", "ask", *model_flags(stub), f"Task {number}")
                started += subprocess.check_output(
                    [*PROGRAM, "run", *flags], cwd=project, input="", text=True, stderr=subprocess.DEVNULL
                ).split()
            full = _best(project, "touch made")
            _, written, cpu = _opening(project, "touch made", _IDLE_SECONDS)
            assert live_sessions().issuperset(started)
        finally:
            asyncio.run(_stop(started))
    for name, without, with_all in zip(("/tasks", "evener-tui tasks"), empty, full, strict=True):
        print(
            f"{name}: empty {without:.0f} ms, full {with_all:.0f} ms, {with_all / without:.1f} times (best of {_TRIES})"
        )
    print(f"open and idle for {_IDLE_SECONDS} s: {written} bytes, {cpu / _IDLE_SECONDS:.1%} of a core")


if __name__ == "__main__":
    main()
