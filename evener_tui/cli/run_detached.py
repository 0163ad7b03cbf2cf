"""`evener-tui run --detach`: handing an input to a session in a process of its own, whose questions wait."""

from __future__ import annotations

import argparse
import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from evener_tui.appwire.server.connection import Connection
from evener_tui.cli.output import say
from evener_tui.cli.run_report import RunReport
from evener_tui.client import conversation
from evener_tui.client.turn import TurnDriver
from evener_tui.config.presets import PREVIEW
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import Items
from evener_tui.session.model import require_choice

_ADMISSION_SECONDS = 10  # a slow hook or server may take longer, and a failure then shows in the overview


async def run_detached(arguments: argparse.Namespace, input_in: Callable[[str], Items]) -> int:
    """`input_in` gives the input for the session's folder. It is empty if unfinished work is only to go on."""
    driver = TurnDriver(partial(Connection, None), lambda _: None)
    try:
        thread, status = await driver.open(_target(arguments))
        if status.model == PREVIEW:
            require_choice(Path(thread.cwd), thread.evener.options, trusted=status.trusted)
        RunReport(as_json=arguments.json).opened(thread)
        await driver.client.call(wire.THREAD_DETACH, wire.OnThread(thread.ref))
        items = input_in(thread.cwd)
        goes_on = status.can_continue and bool(thread.evener.queue or not items)
        if goes_on:
            await driver.client.call(wire.TURN_CONTINUE, wire.Mutation(thread.ref))
        if items:
            sent = wire.Input(thread.ref, input=items)
            await driver.client.call(wire.TURN_QUEUE, sent)
            if not (status.busy or goes_on):
                with suppress(TimeoutError):
                    await asyncio.wait_for(_admission(driver, sent.client_mutation_id), _ADMISSION_SECONDS)
        elif not (status.busy or goes_on):
            raise Problem(f"Session {thread.id} has nothing to go on with. Give a prompt.")
    finally:
        await driver.client.close()
    if not arguments.json:
        say(thread.id)
    return 0


def _target(arguments: argparse.Namespace) -> wire.Start | wire.Resume:
    """As the TUI would, since a person will answer its questions."""
    cwd, options, client_id = arguments.cwd, arguments.options, wire.new_mutation_id()
    if arguments.ref is None:
        return wire.Start(cwd, options, client_id=client_id, prefers_auto=conversation.PREFERS_AUTO)
    kind = wire.Fork if arguments.fork else wire.Resume
    return kind(cwd, options, arguments.ref, client_id, arguments.moved, prefers_auto=conversation.PREFERS_AUTO)


async def _admission(driver: TurnDriver, input_id: str) -> None:
    """Returns once all that the input selects has been read, or a question is in the way. Raises if it fails."""
    while True:
        update = await driver.next_update()
        for event in update.events:
            if isinstance(event, ev.InputFailed) and event.input_id == input_id:
                raise Problem(event.message)
            if isinstance(event, ev.InputAdmitted) and event.input_id == input_id:
                return
        if update.status and update.status.question:
            return
