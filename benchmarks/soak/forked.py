"""`evener-tui serve`, forked from a process that has only imported it. Imports would be most of what a kill costs."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

import evener_tui
from evener_tui.appwire.transport.sockets import ANSWER_LIMIT
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.cli.main import main

_CLIENTS = {"__main__", "acp", "api", "client", "evals", "terminal", "ui", "view"}


def _modules() -> list[str]:
    top = Path(evener_tui.__path__[0])
    paths = (path.relative_to(top).with_suffix("").parts for path in sorted(top.rglob("*.py")))
    wanted = (parts for parts in paths if parts[0] not in {*_CLIENTS, "cli"})
    return [".".join(("evener_tui", *parts)).removesuffix(".__init__") for parts in wanted]


def _serve(link: socket.socket, environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (0, 1):
        os.dup2(link.fileno(), descriptor)
    link.close()
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    main(["serve", "--stdio"])


@asynccontextmanager
async def serving() -> AsyncIterator[tuple[BaseProcess, StreamClient]]:
    """The process, which does not outlive the block, and a client of it."""
    ours, theirs = socket.socketpair()
    process = _CONTEXT.Process(target=_serve, args=(theirs, dict(os.environ)))
    with theirs:
        process.start()
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=ANSWER_LIMIT)
    client = StreamClient(reader, writer, lambda update: None, lambda: None)
    try:
        yield process, client
    finally:
        process.kill()
        process.join()
        await client.close()


_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "evener_tui.cli.serve", *_modules(), "httpcore2", "jsonschema"])
