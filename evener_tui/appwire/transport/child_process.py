"""The link to a `serve` of our own, for a client that is a guest in someone else's process."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from evener_tui.appwire.transport.sockets import ANSWER_LIMIT
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.protocol import methods as wire
from evener_tui.system.child import Program, supervised
from evener_tui.text import one_line

_SERVE = (sys.executable, "-P", "-m", "evener_tui", "serve", "--stdio")


@asynccontextmanager
async def served(listener: wire.Listener, lost: Callable[[], None]) -> AsyncIterator[wire.Client]:
    """Leaving the block waits for its sessions to end. An exception, or our own death, kills all of its processes."""
    async with supervised(Program(_SERVE, Path.cwd(), os.environ, piped=True, keeps_supervisor=False)) as child:
        complaints: list[bytes] = []
        read_complaints = child.read(child.stderr, complaints.append)
        client = StreamClient(await child.stream(child.stdout, ANSWER_LIMIT), await child.input(), listener, lost)
        try:
            try:
                await client.call(wire.INITIALIZE, wire.GREETING)
            except wire.WireError:
                read_complaints()
                said = one_line(b"".join(complaints).decode(errors="replace").strip().rpartition("\n")[2], 300)
                raise wire.WireError(wire.FAILED, f"`{' '.join(_SERVE)}` ended at once. {said}") from None
            yield client
        finally:
            await client.close()
        await child.exit()
