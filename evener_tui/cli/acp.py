"""`evener-tui acp`: the Agent Client Protocol on standard input and output."""

from __future__ import annotations

import argparse
import asyncio
import signal
from contextlib import suppress

from evener_tui.acp.agent import EditorAgent
from evener_tui.acp.rpc import EditorLink
from evener_tui.appwire.transport.stdio import standard_streams
from evener_tui.cli.output import tell
from evener_tui.client.links import Links


def acp(arguments: argparse.Namespace) -> int:
    if arguments.ref is not None:
        tell("evener-tui acp: the editor chooses the session, so --continue and --resume do not apply.")
        return 2
    links = Links()
    if arguments.carry:
        links.carries_to.add(arguments.host)
    signal.signal(signal.SIGHUP, lambda *_: None)  # the input ends too; a handler is not inherited by tools
    was_stopped = asyncio.run(_serve(links, arguments))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        links.local.finish(wait=not was_stopped)  # a TUI may be attached
    return 0


async def _serve(links: Links, arguments: argparse.Namespace) -> bool:
    """Whether a signal ended it, rather than the end of the input."""
    async with standard_streams() as (reader, writer):
        editor = EditorLink(writer)
        folder = arguments.cwd if arguments.moved else ""
        agent = EditorAgent(editor, links, arguments.host or "", folder, arguments.options)
        serving = asyncio.create_task(editor.serve(reader, agent.answer))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        await asyncio.wait([serving])
        await agent.close()
    return serving.cancelled()
