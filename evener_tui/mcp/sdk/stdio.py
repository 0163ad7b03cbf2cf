"""A server as a child process.

The SDK's own transport has no limit on a line or on junk, and leaves a server behind when we are killed.
"""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import mcp_types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from evener_tui.mcp.launch import Launch
from evener_tui.mcp.values import MESSAGE_LIMIT, ServerFault

_CHUNK = 64 << 10
_JUNK_LIMIT = 1 << 20  # bytes, with no message among them
# Seconds of rest after a message, and after a chunk of stderr, so that a flood leaves time for the rest of the program.
_MESSAGE_PAUSE, _CHUNK_PAUSE = 0.001, 0.02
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
                if await _exits(child):
                    await asyncio.wait([copying], timeout=_GRACE)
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
        for end in ends:
            yield bytes(begun) + end
            begun.clear()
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
            message = _message_in(line[line.index(b"{") :].decode(errors="replace"))
        except (ValueError, RecursionError):
            junk(line[:_CHUNK] + b"\n")
            if (junk_size := junk_size + len(line) + 100) > _JUNK_LIMIT:
                raise ServerFault("It floods its output with text that is not MCP.") from None
        else:
            junk_size = 0
            await deliver.send(SessionMessage(message))
            await asyncio.sleep(_MESSAGE_PAUSE)


def _message_in(text: str) -> mcp_types.JSONRPCMessage:
    """A flawed answer must still end its request, which would otherwise wait for its whole time."""
    parse = partial(mcp_types.jsonrpc_message_adapter.validate_json, by_name=False)
    with suppress(ValueError):
        return parse(text)
    given = json.loads(text)
    with suppress(ValueError):  # JavaScript leaves half a character where it cuts a text inside an emoji
        return parse(json.dumps(given, ensure_ascii=False).encode(errors="replace"))
    if "method" in given or not given.keys() & {"result", "error"}:
        raise ValueError("it is no answer")
    error = mcp_types.ErrorData(code=mcp_types.PARSE_ERROR, message=f"Its answer is not valid MCP: {text[:_CHUNK]}")
    return mcp_types.JSONRPCError(jsonrpc="2.0", id=given.get("id"), error=error)


async def _write(to_send: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter) -> None:
    with to_send:
        async for each in to_send:
            with suppress(OSError):  # it has ended, and the reader will say how
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await stdin.drain()


async def _copy(stream: asyncio.StreamReader, take: Callable[[bytes], None]) -> None:
    while chunk := await stream.read(_CHUNK):
        take(chunk)
        await asyncio.sleep(_CHUNK_PAUSE * len(chunk) / _CHUNK)
