"""Reaching a host from a subcommand."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evener_tui.appwire.server.connection import Connection
from evener_tui.appwire.transport.ssh import Remote
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire


@asynccontextmanager
async def link(host: str | None, topic: str) -> AsyncIterator[wire.Client]:
    """With no `host`, to this machine. `topic` is what an old host does not know."""
    client = Remote(host, lambda _: None, lambda: None) if host else Connection(None, lambda _: None)
    try:
        if isinstance(client, Remote):
            await client.connect(may_prompt=True)
        yield client
    except wire.WireError as error:
        if error.code == wire.METHOD_NOT_FOUND:
            raise Problem(f"The evener-tui on {host} is too old for {topic}. Upgrade it.") from None
        raise
    finally:
        await client.close()
