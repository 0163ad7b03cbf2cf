"""The one way to run a command, a hook or a server: under a supervisor, so that none of its processes outlives us."""

from __future__ import annotations

import asyncio
import io
import marshal
import os
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from msgspec import Struct

_CLEARING_SECONDS = 3.0  # for the supervisor to kill what is left
_CHUNK = 1 << 20  # no pipe holds more
_IDLE_LIMIT = 3  # supervisors; the hooks of one event each need their own

# Resolved, and isolated from the project's modules, so that a command may delete a virtual environment.
_SUPERVISOR = (
    *(os.path.realpath(sys.executable), "-I", "-S"),
    os.path.join(os.path.dirname(__file__), "supervisor.py"),
)


class Program(Struct, frozen=True):
    words: Sequence[str]  # the first is looked for on the PATH of `variables`
    folder: Path
    variables: Mapping[str, str]  # its whole environment
    piped: bool = False  # it has an input and two outputs; otherwise no input, and its errors go to `stdout`
    has_notes: bool = False  # it has descriptor 3 as a further output
    lingers: bool = False  # what it leaves running is not killed when it ends, but when the block does
    settling: float = 0  # seconds after its end in which its other processes may end, and not count as left running
    grace: float = 0  # seconds in which it may end by itself before SIGTERM
    clearing: float = 0  # seconds between SIGTERM and SIGKILL, for all its processes. With none, there is no SIGTERM.
    keeps_supervisor: bool = True  # for the next program; otherwise the block's end leaves no process and no thread


class Exit(Struct, frozen=True):
    code: int  # 128 + N after signal N
    left_running: bool = False  # it had processes in the background
    signal: int = 0


@asynccontextmanager
async def supervised(program: Program) -> AsyncIterator[Child]:
    """Leaving the block kills all of the program's processes, and so does our own death. Raises `OSError`."""
    with ExitStack() as closing:
        order = _order(program)
        child = Child(closing, piped=program.piped, keeps_supervisor=program.keeps_supervisor)
        try:
            await child.begin(order)
            yield child
        finally:
            await child.end(_CLEARING_SECONDS + program.grace + program.clearing)


def _order(program: Program) -> bytes:
    words = [os.fsencode(each) for each in program.words]
    variables = {os.fsencode(name): os.fsencode(value) for name, value in program.variables.items()}
    manner = (program.has_notes, program.lingers, program.settling, program.grace, program.clearing)
    return marshal.dumps((words, bytes(program.folder), variables, *manner))


class Child:
    """Made by `supervised`. `stdout`, `stderr` and `notes` are our ends of its pipes, which close with the block."""

    def __init__(self, closing: ExitStack, *, piped: bool, keeps_supervisor: bool) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), closing
        self._supervisor = _Supervisor.idle_or_new() if keeps_supervisor else _Supervisor()
        closing.callback(self._supervisor.release if keeps_supervisor else self._supervisor.end)
        self.pid = self._supervisor.process.pid  # of the process above all of its own
        with ExitStack() as theirs:
            self._lifeline, lifeline = socket.socketpair()
            closing.enter_context(self._lifeline)
            theirs.enter_context(lifeline)
            stdin, self._stdin = _pipe(theirs, closing)
            self.stdout, stdout = _pipe(closing, theirs)
            self.stderr, stderr = _pipe(closing, theirs)
            self.notes, notes = _pipe(closing, theirs)
            if not piped:  # programs such as `rg` would search an empty pipe, and not the folder
                stdin, stderr = theirs.enter_context(io.FileIO(os.devnull)), stdout
            self._supervisor.take([each.fileno() for each in (lifeline, stdin, stdout, stderr, notes)])
        self._report = b""
        self._exited, self._gone = asyncio.Event(), asyncio.Event()
        self._lifeline.setblocking(False)
        self._loop.add_reader(self._lifeline, self._hear)
        closing.callback(self._loop.remove_reader, self._lifeline)

    async def begin(self, order: bytes) -> None:
        with suppress(OSError):  # the supervisor was killed, as `exit` will say
            await self._loop.sock_sendall(self._lifeline, order)

    def read(self, pipe: io.FileIO, take: Callable[[bytes], None]) -> Callable[[], None]:
        """Hands on what comes, until the block ends. That never waits for the pipe's end, which others may hold.

        The function that it returns hands on at once what has come so far.
        """

        def read_some() -> None:
            with suppress(BlockingIOError):
                if data := os.read(pipe.fileno(), _CHUNK):
                    take(data)
                else:
                    self._loop.remove_reader(pipe)

        os.set_blocking(pipe.fileno(), False)
        self._loop.add_reader(pipe, read_some)
        self._closing.callback(self._loop.remove_reader, pipe)
        self._closing.callback(read_some)
        return read_some

    async def stream(self, pipe: io.FileIO, longest_line: int = 1 << 16) -> asyncio.StreamReader:
        """In place of `read`, for a reader that sets the pace."""
        reader = asyncio.StreamReader(longest_line)
        transport, _ = await self._loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        self._closing.callback(transport.close)
        return reader

    async def input(self) -> asyncio.StreamWriter:
        protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        transport, _ = await self._loop.connect_write_pipe(lambda: protocol, self._stdin)

        def drop_unread() -> None:
            if transport.get_write_buffer_size() or not transport.is_closing():
                transport.abort()

        self._closing.callback(drop_unread)
        return asyncio.StreamWriter(transport, protocol, None, self._loop)

    async def exit(self) -> Exit:
        """Waits for the program itself. Raises `OSError` if it could not start."""
        await self._exited.wait()
        if self._report:
            failure, code, left_running = marshal.loads(self._report)
        else:
            failure, code, left_running = None, -abs(self._supervisor.process.wait()), False
        if failure:
            number, name = failure
            raise OSError(number, os.strerror(number), name and os.fsdecode(name))
        return Exit(code, left_running) if code >= 0 else Exit(128 - code, left_running, -code)

    async def all_gone(self) -> None:
        await self._gone.wait()

    def disown(self) -> None:
        """What it has left running will outlive us."""
        self._supervisor.process.kill()

    async def end(self, seconds: float) -> None:
        """If this is cancelled, the supervisor goes on with it alone."""
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        try:
            async with asyncio.timeout(seconds):
                await self._gone.wait()
        except TimeoutError:  # such as a process that became another user's
            self.disown()
        else:
            self._supervisor.is_reusable = bool(self._report) and not marshal.loads(self._report)[2]

    def _hear(self) -> None:
        try:
            data = self._lifeline.recv(_CHUNK)
        except BlockingIOError:
            return
        except OSError:  # it was killed before it had read the order
            data = b""
        self._report += data
        self._exited.set()
        if not data:
            self._loop.remove_reader(self._lifeline)
            self._gone.set()


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[io.FileIO, io.FileIO]:
    read, written = os.pipe()
    return reader.enter_context(io.FileIO(read)), writer.enter_context(io.FileIO(written, "w"))


class _Supervisor:
    """A process of `supervisor.py`. Starting one takes longer than most commands, so a few are kept for the next."""

    _idle: list[_Supervisor] = []

    def __init__(self) -> None:
        self.is_reusable = False
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                _SUPERVISOR,
                env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @classmethod
    def idle_or_new(cls) -> _Supervisor:
        while cls._idle:
            if (idle := cls._idle.pop()).process.poll() is None:
                return idle
            idle._socket.close()
        return cls()

    def take(self, descriptors: list[int]) -> None:
        self.is_reusable = False
        with suppress(OSError):  # if it has just died, the lifeline ends at once
            socket.send_fds(self._socket, [b"."], descriptors)

    def end(self) -> None:
        """Blocks for the few milliseconds in which it clears up and exits."""
        self._socket.close()
        self.process.wait()

    def release(self) -> None:
        if self.is_reusable and len(self._idle) < _IDLE_LIMIT:
            self._idle.append(self)
        else:
            self._socket.close()  # it exits once it has cleared up
            threading.Thread(target=self.process.wait, daemon=True).start()
