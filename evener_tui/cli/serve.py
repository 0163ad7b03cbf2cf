"""`evener-tui serve`, `hub` and `schema`: AppWire on standard input and output."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
from functools import partial
from typing import Any

import msgspec

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.server.host import Host
from evener_tui.appwire.transport import stream_server
from evener_tui.appwire.transport.stdio import standard_streams
from evener_tui.cli.output import print_json
from evener_tui.extensions.environment.loading import project_folder
from evener_tui.protocol import methods as wire


def serve(arguments: argparse.Namespace) -> int:
    async def main() -> None:
        host = new_host()
        try:
            await _on_stdio(host, arguments)
            await host.until_empty()
        finally:
            await host.close()

    signal.signal(signal.SIGHUP, lambda *_: None)  # the turn goes on; a handler is not inherited by tools
    asyncio.run(main())
    return 0


def hub(arguments: argparse.Namespace) -> int:
    asyncio.run(_on_stdio(None, arguments))
    return 0


async def _on_stdio(host: Host | None, arguments: argparse.Namespace) -> None:
    os.chdir(project_folder(arguments.cwd))
    keeper = Connection(host, lambda _: None, arguments.options)
    if arguments.ref is not None:
        await keeper.call(wire.THREAD_RESUME, wire.Resume(ref=arguments.ref))
    async with standard_streams() as (reader, writer):
        await stream_server.serve(reader, writer, partial(Connection, host, defaults=arguments.options))
        await keeper.close()


def schema(arguments: argparse.Namespace) -> int:
    from evener_tui.client.result import RunResult

    methods = list(wire.METHODS.values())
    types: list[Any] = [kind for method in methods for kind in (method.params, method.result)]
    (*schemas, update, result), definitions = msgspec.json.schema_components([*types, wire.Update, RunResult])
    pairs = zip(methods, schemas[::2], schemas[1::2], strict=True)
    print_json(
        {
            "protocolVersion": wire.PROTOCOL_VERSION,
            "methods": {method.name: {"params": params, "result": result} for method, params, result in pairs},
            "notifications": {wire.UPDATE: update},
            "runResult": result,
            "$defs": definitions,
        }
    )
    return 0
