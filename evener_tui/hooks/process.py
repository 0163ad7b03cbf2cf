"""One hook's process.

It is not run as the model's commands are: it has an input and two outputs, no sandbox, and what it leaves in the
background, such as a sound or a notification, goes on after it has ended well.
"""

from __future__ import annotations

import asyncio
import os
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from evener_tui.extensions.hook_files import Hook
from evener_tui.sandbox.output import HeadAndTail

OUTPUT_LIMIT = 1 << 20  # bytes, of each stream

_LAST_WORDS_SECONDS = 0.1  # a process in the background may hold the pipes for ever
# Kills the hook's process group if the pipe closes without a line: after Esc, a time-out or the session's death.
_GUARDED = '( (read _ <"/dev/fd/$0" || kill -KILL 0) >/dev/null 2>&1 & ); exec "$@"'


class Ran(Struct, frozen=True):
    code: int | None  # None after a time-out
    stdout: str
    stderr: str


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.outputs = {1: HeadAndTail(OUTPUT_LIMIT), 2: HeadAndTail(OUTPUT_LIMIT)}
        self.exited, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.outputs[fd].add(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def words_of(hook: Hook, shell: str, variables: Mapping[str, str]) -> list[str]:
    """A value that a shell could misread is left for it to take from the exported variable."""

    def filled(text: str) -> str:
        for name, value in variables.items():
            if hook.args is not None or shlex.quote(value) == value:
                text = text.replace(f"${{{name}}}", value)
        return text

    return [shell, "-c", filled(hook.command)] if hook.args is None else [*map(filled, (hook.command, *hook.args))]


async def run_hook(words: list[str], given: bytes, cwd: Path, environment: Mapping[str, str], timeout: float) -> Ran:
    """Cancelling kills it. Raises `OSError` if it cannot start."""
    watched, lifeline = os.pipe()
    with open(lifeline, "wb", 0) as ended_well, open(watched, "rb", 0):
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            _Pipes,
            *("/bin/sh", "-c", _GUARDED, str(watched), *words),
            stdin=subprocess.PIPE,
            cwd=cwd,
            env=environment,
            pass_fds=[watched],
            start_new_session=True,
        )
        with closing(transport):
            stdin = transport.get_pipe_transport(0)
            assert isinstance(stdin, asyncio.WriteTransport)
            stdin.write(given)
            stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(pipes.exited.wait(), timeout)
                ended_well.write(b"\n")
                await asyncio.wait_for(pipes.closed.wait(), _LAST_WORDS_SECONDS)
            return Ran(transport.get_returncode(), pipes.outputs[1].text(), pipes.outputs[2].text())
