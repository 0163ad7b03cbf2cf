"""A server as a child process.

The SDK's own transport has no limit on a line or on junk, and leaves a server behind when we are killed.
"""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import mcp_types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from evener_tui.mcp.launch import Launch
from evener_tui.mcp.values import MESSAGE_LIMIT, ServerFault

_CHUNK = 64 << 10
_JUNK_LIMIT = 1 << 20  # bytes, with no message among them
_BURST, _PAUSE = 20, 0.02  # after so many messages in a row, so many seconds are left to the rest of the program
_GRACE = 0.5  # seconds, after its input is closed and again after SIGTERM
# Its input ends when we do, even by `kill -9`.
_WATCHDOG = 'read _; sleep 1; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'

Incoming = SessionMessage | Exception


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    """`Process.wait` also waits for the pipes, which the server's own children can hold open."""

    def __init__(self) -> None:
        super().__init__(_CHUNK, asyncio.get_running_loop())
        self.exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


@asynccontextmanager
async def stdio(
    launch: Launch, stderr: Callable[[bytes], None], broke: Callable[[ServerFault], None]
) -> AsyncIterator[Any]:
    """`stderr` also gets each line of stdout that is no message. `broke` hears why, before the streams end."""
    process, child = await _started(launch)
    assert child.stdin
    assert child.stdout
    assert child.stderr
    group, stdout = process.get_pid(), child.stdout
    deliver, incoming = anyio.create_memory_object_stream[Incoming](0)
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](0)
    copying = asyncio.create_task(_copy(child.stderr, stderr))

    async def read() -> None:
        with deliver, suppress(anyio.BrokenResourceError):
            try:
                await _read(stdout, deliver, stderr)
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.gather(child.exited.wait(), asyncio.shield(copying)), _GRACE)
                broke(ServerFault(_ending(process.get_returncode())))
            except ServerFault as fault:
                broke(fault)

    async def end_its_children() -> None:
        await child.exited.wait()
        _signal(group, signal.SIGKILL)

    tasks = [copying, *map(asyncio.create_task, (read(), _write(to_send, child.stdin), end_its_children()))]
    watchdog = None
    try:
        watchdog = _watchdog(group)
        yield incoming, outgoing
    finally:
        try:
            child.stdin.close()
            if not await _exits(child):
                _signal(group, signal.SIGTERM)
                await _exits(child)
        finally:
            if not child.exited.is_set():
                _signal(group, signal.SIGKILL)
            if watchdog:
                with watchdog:
                    watchdog.kill()
            for task in tasks:
                task.cancel()
            process.close()
            incoming.close()
            outgoing.close()


async def _started(launch: Launch) -> tuple[asyncio.SubprocessTransport, _Child]:
    command = launch.definition.command
    if not os.path.isdir(launch.folder):
        raise ServerFault(f"Its `cwd` {launch.folder} is not a directory.")
    try:
        return await asyncio.get_running_loop().subprocess_exec(
            _Child, command, *launch.definition.args, cwd=launch.folder, env=launch.variables, start_new_session=True
        )
    except FileNotFoundError:
        advice = "Put its arguments in `args`." if " " in command else "Install it, or give its whole path."
        raise ServerFault(f"Its program `{command}` was not found. {advice}") from None
    except (OSError, ValueError) as error:
        raise ServerFault(f"Its program `{command}` could not start: {getattr(error, 'strerror', error)}.") from None


def _watchdog(group: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "-", str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )


async def _exits(child: _Child) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(child.exited.wait(), _GRACE)
    return child.exited.is_set()


def _signal(group: int, number: int) -> None:
    with suppress(OSError):
        os.killpg(group, number)


def _ending(code: int | None) -> str:
    if code is None:
        return "It closed its output."
    return f"It exited with code {code}." if code >= 0 else f"It was killed by signal {-code}."


async def _lines(stdout: asyncio.StreamReader) -> AsyncIterator[bytes]:
    begun = bytearray()
    while chunk := await stdout.read(_CHUNK):
        *ends, rest = chunk.split(b"\n")
        for count, end in enumerate(ends, 1):
            yield bytes(begun) + end
            begun.clear()
            if count % _BURST == 0 and end.startswith(b"{"):
                await asyncio.sleep(_PAUSE)
        begun += rest
        if len(begun) > MESSAGE_LIMIT:
            raise ServerFault(f"It sent a message over the limit of {MESSAGE_LIMIT >> 20} MiB.")


async def _read(
    stdout: asyncio.StreamReader, deliver: MemoryObjectSendStream[Incoming], junk: Callable[[bytes], None]
) -> None:
    junk_size = 0
    async for line in _lines(stdout):
        try:
            # What a stray `print` left on the line does not spoil the message after it.
            text = line[line.index(b"{") :].decode(errors="replace")
            message = mcp_types.jsonrpc_message_adapter.validate_json(text, by_name=False)
        except ValueError:
            junk(line[:_CHUNK] + b"\n")
            if (junk_size := junk_size + len(line) + 100) > _JUNK_LIMIT:
                raise ServerFault("It floods its output with text that is not MCP.") from None
        else:
            junk_size = 0
            await deliver.send(SessionMessage(message))


async def _write(to_send: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter) -> None:
    with to_send:
        async for each in to_send:
            with suppress(OSError):  # it has ended, and the reader will say how
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await stdin.drain()


async def _copy(stream: asyncio.StreamReader, take: Callable[[bytes], None]) -> None:
    while chunk := await stream.read(_CHUNK):
        take(chunk)
        await asyncio.sleep(_PAUSE * len(chunk) / _CHUNK)
