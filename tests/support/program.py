"""The real program, as a child process."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from evener_tui.appwire.transport.sockets import ANSWER_LIMIT
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.protocol import methods as wire

PROGRAM = (sys.executable, "-m", "evener_tui")


@asynccontextmanager
async def started(*arguments, program=PROGRAM):
    """The process, with pipes for its input and output. It does not outlive the block."""
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*program, *arguments, stdin=pipe, stdout=pipe, limit=ANSWER_LIMIT)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@asynccontextmanager
async def speaking(command, listener=lambda update: None, program=PROGRAM):
    """`serve` or `hub`, and a client that it has greeted."""
    async with started(command, "--stdio", program=program) as process:
        client = StreamClient(process.stdout, process.stdin, listener, lambda: None)
        try:
            await client.call(wire.INITIALIZE, wire.GREETING)
            yield process, client
        finally:
            await client.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not (result := condition()):
            await asyncio.sleep(0.005)
    return result


def is_running(pid):
    """A zombie that nobody has collected is not."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
