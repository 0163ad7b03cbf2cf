"""A server as a child process.

The SDK's own transport has no limit on a line or on junk, and leaves a server behind when we are killed.
"""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import mcp_types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from evener_tui.features.mcp.launch import ServerLaunch
from evener_tui.features.mcp.values import MESSAGE_LIMIT, ServerFault
from evener_tui.system.child import Child, Program, supervised

_CHUNK = 64 << 10
_JUNK_LIMIT = 1 << 20  # bytes, with no message among them
# Seconds of rest after a message, and after a chunk of stderr, so that a flood leaves time for the rest of the program.
_MESSAGE_PAUSE, _CHUNK_PAUSE = 0.001, 0.02
_GRACE = 0.5  # seconds, after its input is closed and again after SIGTERM

Incoming = SessionMessage | Exception


@asynccontextmanager
async def stdio(
    launch: ServerLaunch, stderr: Callable[[bytes], None], broke: Callable[[ServerFault], None]
) -> AsyncIterator[Any]:
    """`stderr` also gets each line of stdout that is no message. `broke` hears why, before the streams end."""
    command = launch.definition.command
    if not os.path.isdir(launch.folder):
        raise ServerFault(f"Its `cwd` {launch.folder} is not a directory.")
    words = [command, *launch.definition.args]
    program = Program(words, launch.folder, launch.variables, piped=True, grace=_GRACE, clearing=_GRACE)
    # Its outputs are read until it has ended, so that a full pipe cannot hold it up.
    async with AsyncExitStack() as closing, AsyncExitStack() as running:
        try:
            child = await running.enter_async_context(supervised(program))
        except (OSError, ValueError) as error:
            raise ServerFault(_not_started(command, error)) from None
        stdout, errors, stdin = await child.stream(child.stdout), await child.stream(child.stderr), await child.input()
        running.callback(stdin.close)
        deliver, incoming = anyio.create_memory_object_stream[Incoming](0)
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](0)
        closing.enter_context(incoming)
        closing.enter_context(outgoing)
        copying = asyncio.create_task(_copy(errors, stderr))

        async def read() -> None:
            with deliver, suppress(anyio.BrokenResourceError):
                try:
                    await _read(stdout, deliver, stderr)
                    ending = await _ending(child, command)
                    await asyncio.wait([copying], timeout=_GRACE)
                    broke(ServerFault(ending))
                except ServerFault as fault:
                    broke(fault)

        for task in (copying, asyncio.create_task(read()), asyncio.create_task(_write(to_send, stdin))):
            closing.callback(task.cancel)
        yield incoming, outgoing


def _not_started(command: str, error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        advice = "Put its arguments in `args`." if " " in command else "Install it, or give its whole path."
        return f"Its program `{command}` was not found. {advice}"
    return f"Its program `{command}` could not start: {getattr(error, 'strerror', error)}."


async def _ending(child: Child, command: str) -> str:
    """Why its output has ended."""
    try:
        ended = await asyncio.wait_for(child.exit(), 4 * _GRACE)
    except TimeoutError:
        return "It closed its output."
    except OSError as error:
        return _not_started(command, error)
    return f"It was killed by signal {ended.signal}." if ended.signal else f"It exited with code {ended.code}."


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
