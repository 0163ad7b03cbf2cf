"""Running a program of our own choosing, which starts no others. `child.py` is for all the rest."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, CompletedProcess


class TooMuchOutput(Exception):
    pass


async def capture(
    words: Sequence[str], folder: Path, variables: Mapping[str, str], stdin: bytes = b"", most_bytes: float = math.inf
) -> CompletedProcess[bytes]:
    """Cancelling this kills the program. The terminal's hang-up does not reach it."""
    process = await asyncio.create_subprocess_exec(
        *words, cwd=folder, env=variables, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
    )
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018
    process.stdin.write(stdin)
    process.stdin.close()
    output, errors = bytearray(), asyncio.create_task(process.stderr.read())
    try:
        while chunk := await process.stdout.read(1 << 16):
            output += chunk
            if len(output) > most_bytes:
                raise TooMuchOutput
        return CompletedProcess(words, await process.wait(), bytes(output), await errors)
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        await process.stdout.read()  # `wait` needs the pipes empty
        await process.wait()
        raise
