"""Waiting until a job prints something, such as a server's "ready"."""

from __future__ import annotations

import asyncio
import os
import re
import sys
import time
from pathlib import Path

from evener_tui.sandbox.running import Running
from evener_tui.system.capture import capture
from evener_tui.tools.tool import ToolError

SEARCH_SECONDS = 5.0
_PAUSE = 0.1
_SEARCH = (
    "import re, sys; pattern, _, text = sys.stdin.buffer.read().decode().partition('\\0'); "
    "print(bool(re.search(pattern, text, re.MULTILINE)))"
)


async def wait_for_pattern(command: Running, pattern: str, seconds: float) -> bool:
    """What the call that started the job showed counts too: the model may have made both calls at once."""
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ToolError(f"wait_for is not a regular expression: {error}.") from None
    deadline, size, searched = time.monotonic() + seconds, command.checked_size, ""
    while True:
        is_last = not command.running or time.monotonic() >= deadline
        text, size = command.output.since(size), command.output.size
        if text and text != searched and await _matches(pattern, text):
            return True
        if is_last:
            return False
        searched = text
        await command.wait(_PAUSE)


async def _matches(pattern: str, text: str) -> bool:
    """In a process of its own, since no thread can stop a search that backtracks without end."""
    words = [os.path.realpath(sys.executable), "-I", "-S", "-c", _SEARCH]
    variables = {name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")}
    try:
        async with asyncio.timeout(SEARCH_SECONDS):
            found = await capture(words, Path("/"), variables, f"{pattern}\0{text}".encode())
    except TimeoutError:
        raise ToolError("wait_for is too slow to search for. Use a simpler pattern.") from None
    return found.stdout.strip() == b"True"
