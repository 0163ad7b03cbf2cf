"""Showing a login's address on a terminal, and reading what the user pastes back."""

from __future__ import annotations

import asyncio
import base64
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from evener_tui.cli.output import tell
from evener_tui.problem import Problem
from evener_tui.text import printable


@asynccontextmanager
async def showing_login(
    name: str, url: str, take: Callable[[str], Awaitable[object]], *, takes_code: bool = False
) -> AsyncIterator[None]:
    """`take` gets each line of stdin, and may refuse it with a `Problem`.

    The end of stdin is no failure: the redirect can still come on loopback.
    """
    tell(f"Open this address in a browser, on any machine, and log in to {name}:\n")
    print(printable(url), flush=True)
    if takes_code:
        tell("\nPaste the code that the page then shows here, and press Enter.")
    else:
        tell("\nIf the browser then cannot load its page, paste that page's address here, and press Enter.")
    if sys.stderr.isatty():
        tell("To copy the address above, type c and press Enter. Ctrl+C gives up.")

    async def take_each(lines: asyncio.Queue[str]) -> None:
        while True:
            line = await lines.get()
            if line.lower() == "c" and sys.stderr.isatty():
                sys.stderr.write(f"\x1b]52;c;{base64.b64encode(url.encode()).decode()}\x07")
                tell("It was sent to the terminal, for its clipboard.")
            elif line:
                try:
                    await take(line)
                except Problem as error:
                    tell(str(error))

    taking = asyncio.create_task(take_each(_lines_of_stdin()))
    try:
        yield
    finally:
        taking.cancel()


def _lines_of_stdin() -> asyncio.Queue[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace").strip())

    threading.Thread(target=read, daemon=True).start()
    return lines
