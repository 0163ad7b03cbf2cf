"""`evener-tui run`: one turn, with nobody to ask."""

from __future__ import annotations

import argparse
import asyncio
import fcntl
import os
import signal
import sys
import termios
from contextlib import suppress

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.server.host_methods import read_image
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.cli.output import tell
from evener_tui.cli.run_report import Report
from evener_tui.config.files import Unreadable, decode_text
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import DRAFT_LIMIT, CommandItem, Items, SkillItem, TextItem
from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion, CompactionChoice

_DENIAL = "Nobody can approve it in this run: the user would have to pass a wider --permissions."
_UNREAD = (
    "evener-tui run: stdin was not sent, since a prompt was given. "
    "To send both, pipe them together: { echo PROMPT; git diff; } | evener-tui run"
)


def run(arguments: argparse.Namespace) -> int:
    if not all(name.strip() for name in arguments.skill + arguments.command):
        tell("evener-tui run: --skill and --command need a name.")
        return 2
    items = _input(arguments)
    if is_blank(items) and arguments.ref is None:
        tell("evener-tui run: give a prompt, as an argument or on stdin, or select a --skill or --command.")
        return 2
    code = asyncio.run(_Run(arguments).main(() if is_blank(items) else items))
    if _stdin_holds_data():  # asked last, when a slow writer has had its time
        tell(_UNREAD)
    return code


def _stdin_holds_data() -> bool:
    """Without reading it: under ssh or cron it may never end, and in a shell loop it is the loop's."""
    with suppress(OSError):
        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False


def _input(arguments: argparse.Namespace) -> Items:
    prompt = arguments.prompt
    if prompt == "-" or (prompt is None and sys.stdin and not sys.stdin.isatty()):
        data = sys.stdin.buffer.read(DRAFT_LIMIT + 1)
        if len(data) > DRAFT_LIMIT:
            raise Problem(f"The prompt is over the limit of {DRAFT_LIMIT >> 20} MiB. Put it in a file, and name that.")
        try:
            prompt = decode_text(data).removesuffix("\n")
        except Unreadable as error:
            raise Problem(f"The prompt {error}.") from None
    return (
        *([TextItem(prompt)] if prompt else []),
        *(read_image(wire.PathQuery(os.getcwd(), path)) for path in arguments.image),
        *map(SkillItem, arguments.skill),
        *map(CommandItem, arguments.command),
    )


class _Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._report = Report(as_json=arguments.json)
        self._updates: asyncio.Queue[wire.Update] = asyncio.Queue()
        self._failed = False

    async def main(self, items: Items) -> int:
        host = new_host()
        self._client = Connection(host, self._updates.put_nowait)
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            await self._converse(items)
            await self._client.close()
            await host.until_empty()  # someone may have attached
        except asyncio.CancelledError:  # before the turn or after it, or a second signal
            self._failed = True
        finally:
            await host.close()
        return int(self._failed)

    async def _converse(self, items: Items) -> None:
        arguments, call = self._arguments, self._client.call
        if arguments.ref is None:
            opened = await call(wire.THREAD_START, wire.Start(arguments.cwd, arguments.options))
        else:
            opened = await call(wire.THREAD_RESUME, wire.Resume(arguments.cwd, arguments.options, arguments.ref))
        thread, status = opened.thread, opened.thread.evener.status
        assert status
        if status.problem:
            raise Problem(status.problem)
        for notice in thread.evener.notices:
            if notice.code == wire.OPTIONS_NOT_APPLIED:  # nobody is there to see that a sandbox is missing
                raise Problem(notice.message)
        self._ref = thread.ref
        self._report.opened(thread)
        try:
            await self._until_idle()
            # A failed turn's input is still in the context, so a new prompt takes it along.
            state = (await call(wire.THREAD_READ, wire.Read(self._ref, limit=0))).thread.evener
            if state.status and state.status.can_continue and not self._failed and (state.queue or not items):
                await call(wire.TURN_CONTINUE, wire.Mutation(self._ref))
                await self._until_idle()
            if items:
                await call(wire.TURN_QUEUE, wire.Input(self._ref, input=items))
                self._failed = False
                await self._until_idle()
        except asyncio.CancelledError:
            await call(wire.TURN_INTERRUPT, wire.Mutation(self._ref))
            await self._until_idle()
            self._failed = True

    async def _until_idle(self) -> None:
        page = await self._client.call(wire.THREAD_READ, wire.Read(self._ref, limit=0))
        status, serial = page.thread.evener.status, page.serial
        while status and (status.busy or not self._updates.empty()):
            if question := status.question:
                answer = (
                    ApprovalAnswer("deny", _DENIAL) if isinstance(question, ApprovalQuestion) else CompactionChoice()
                )
                with suppress(wire.WireError):  # already answered
                    await self._client.call(wire.THREAD_ANSWER, wire.Reply(self._ref, question.id, answer))
            update = await self._updates.get()
            if update.lost:
                raise Problem("The session's process ended. `--continue` goes on from its journal.")
            self._report.update(update)
            self._failed |= any(map(_is_failure, (*update.events, *update.live)))
            status = (update.status if update.serial > serial else None) or status


def _is_failure(event: ev.Event | ev.Live) -> bool:
    if isinstance(event, ev.TurnFinished):
        return event.status != "completed"
    return isinstance(event, ev.InputFailed) or (isinstance(event, ev.Notice) and event.code == "stalled")
