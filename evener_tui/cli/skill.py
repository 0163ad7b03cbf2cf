"""`evener-tui skill`."""

from __future__ import annotations

import argparse
import asyncio
from functools import partial

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.cli.confirm import confirm
from evener_tui.cli.output import say, tell
from evener_tui.cli.skill_store import act
from evener_tui.client.turn import TurnDriver
from evener_tui.config.options import Trial
from evener_tui.protocol import methods as wire


def skill(arguments: argparse.Namespace) -> int:
    return asyncio.run(_draft_checks(arguments) if arguments.action == "draft-checks" else act(arguments))


async def _draft_checks(arguments: argparse.Namespace) -> int:
    host = new_host()
    driver = TurnDriver(partial(Connection, host), lambda _: None)
    try:
        options = replace(arguments.options, trial=Trial("plain"))  # it is not stored, and starts no hook or server
        _, status = await driver.open(wire.Start(arguments.cwd, options, headless=True))
        tell(f"Asking {status.model} to draft checks for {arguments.name}…")
        draft = await driver.client.call(wire.CHECKS_DRAFT, wire.Named(driver.ref, arguments.name))
        say(draft.text)
        for why in draft.dropped:
            tell(f"Left out: {why}")
        if not (arguments.yes or confirm(f"Save these as {draft.path}?")):
            tell("Nothing was saved. To save without being asked, add --yes.")
            return 1
        await driver.client.call(wire.CHECKS_SAVE, wire.SaveChecks(driver.ref, arguments.name, draft.text))
        say(f"Wrote {draft.path}.")
        return 0
    finally:
        await host.close()
