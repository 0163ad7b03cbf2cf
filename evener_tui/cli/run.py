"""`evener-tui run`: one turn, with nobody to ask."""

from __future__ import annotations

import argparse
import asyncio
import fcntl
import os
import re
import signal
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.server.host_methods import read_image
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.cli.output import tell
from evener_tui.cli.run_report import Report
from evener_tui.client.turn import SessionLost, TurnDriver
from evener_tui.config.files import Unreadable, decode_text
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem, Item, Items, SkillItem, TextItem, split_lines
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.session.instructions.attachments import attached_text
from evener_tui.text import printable

_UNREAD = "evener-tui run: stdin was not sent, since a prompt was given. To attach it, add `--file -`."
_WAYS_ON = {
    "provider_error": "`--continue` tries again. If the input is at fault, `--continue --withdraw` takes it back.",
    "refusal": "`--continue --withdraw` takes the input back.",
    **dict.fromkeys(("cost_limit", "step_limit"), "`--continue` goes on."),
}


def run(arguments: argparse.Namespace) -> int:
    if misuse := _misuse(arguments):
        tell(f"evener-tui run: {misuse}")
        return 2
    items = _input(arguments)
    if is_blank(items) and arguments.ref is None:
        tell("evener-tui run: give a prompt, as an argument or on stdin, or select a --skill or --command.")
        return 2
    if told := _stdin_holds_data():
        tell(_UNREAD)
    code = asyncio.run(_Run(arguments).main(() if is_blank(items) else items))
    if not told and _stdin_holds_data():  # its writer was slow
        tell(_UNREAD)
    return code


def _misuse(arguments: argparse.Namespace) -> str:
    if not all(name.strip() for name in arguments.skill + arguments.command + arguments.file):
        return "--skill, --command and --file need a name."
    if not all(re.fullmatch(r"[\w-]+:.{1,4096}", each) for each in arguments.resource):
        return "write --resource SERVER:URI."
    if [arguments.prompt, *arguments.file].count("-") > 1:
        return "stdin can be read only once: as the prompt, or as one --file."
    return "--withdraw needs --continue or --resume." if arguments.withdraw and arguments.ref is None else ""


def _stdin_holds_data() -> bool:
    """Without reading it: under ssh or cron it may never end, and in a shell loop it is the loop's."""
    with suppress(OSError):
        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False


def _read_stdin(what: str, decode: Callable[[bytes], str]) -> str:
    data = sys.stdin.buffer.read(DRAFT_LIMIT + 1) if sys.stdin else b""
    if len(data) > DRAFT_LIMIT:
        raise Problem(f"{what} is over the limit of {DRAFT_LIMIT >> 20} MiB. Put it in a file, and name that.")
    try:
        return decode(data)
    except Unreadable as error:
        raise Problem(f"{what} {error}.") from None


def _file(written: str) -> FileItem:
    if written == "-":
        return FileItem("stdin", content=_read_stdin("The text on stdin", attached_text))
    if written == "/dev/stdin":
        raise Problem("To attach stdin, use `--file -`.")
    if printable(written) != written:
        raise Problem(
            f"The name {printable(written)} is not plain UTF-8 text. Rename the file, or pipe it to `--file -`."
        )
    path, lines = (written, None) if os.path.lexists(written) else split_lines(written)
    return FileItem(str(Path.cwd() / os.path.expanduser(path)), lines)


def _named_from(cwd: str, item: Item) -> Item:
    """A file in the session's directory goes by its path from there."""
    if isinstance(item, FileItem) and not item.server:
        return replace(item, path=item.path.removeprefix(os.path.join(cwd, "")))
    return item


def _input(arguments: argparse.Namespace) -> Items:
    prompt = arguments.prompt
    if prompt == "-" or (prompt is None and "-" not in arguments.file and sys.stdin and not sys.stdin.isatty()):
        prompt = _read_stdin("The prompt", decode_text).removesuffix("\n")
    return (
        *([TextItem(prompt)] if prompt else []),
        *(read_image(wire.PathQuery(os.getcwd(), path)) for path in arguments.image),
        *map(_file, arguments.file),
        *(FileItem(uri, server=server) for server, _, uri in (each.partition(":") for each in arguments.resource)),
        *map(SkillItem, arguments.skill),
        *map(CommandItem, arguments.command),
    )


class _Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._report = Report(as_json=arguments.json)
        self._host = new_host()
        self._driver = TurnDriver(partial(Connection, self._host), self._watch)
        self._jobs: list[str] = []  # those that began during this run
        self._stopped_by = ""  # the error code of the latest turn

    async def main(self, items: Items) -> int:
        driver, task = self._driver, asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            succeeded = await self._converse(await self._open(), items)
            for job_id in self._jobs:
                await driver.client.call(wire.JOB_STOP, wire.OnJob(driver.ref, job_id))
            if self._jobs:
                driver.catch_up()
            await driver.client.close()
            await self._host.until_empty()  # someone may have attached
            return 0 if succeeded else 1
        except SessionLost as error:
            raise Problem(f"{error} `--continue` goes on from its journal.") from None
        except asyncio.CancelledError:  # before the turn or after it, or a second signal
            return 1
        finally:
            await self._host.close()

    async def _open(self) -> wire.Thread:
        arguments, driver = self._arguments, self._driver
        cwd, options, ref, moved = arguments.cwd, arguments.options, arguments.ref, arguments.moved
        if ref is None:
            thread, _ = await driver.open(wire.THREAD_START, wire.Start(cwd, options, headless=True))
        elif arguments.fork:
            thread, _ = await driver.open(wire.THREAD_FORK, wire.Fork(cwd, options, ref, moved=moved))
        else:
            thread, _ = await driver.open(wire.THREAD_RESUME, wire.Resume(cwd, options, ref, moved=moved))
        self._report.opened(thread)
        return thread

    async def _converse(self, thread: wire.Thread, items: Items) -> bool:
        driver = self._driver
        try:
            succeeded = await driver.until_idle()
            if self._arguments.withdraw:
                await driver.request(wire.TURN_WITHDRAW)
                succeeded = True
            # A failed turn's input is still in the context, so a new prompt takes it along.
            state = (await driver.client.call(wire.THREAD_READ, wire.Read(driver.ref, limit=0))).thread.evener
            if state.status and state.status.can_continue and succeeded and (state.queue or not items):
                succeeded = await driver.request(wire.TURN_CONTINUE)
            if items:
                succeeded = await driver.send(tuple(_named_from(thread.cwd, each) for each in items))
            if advice := _WAYS_ON.get(self._stopped_by):
                tell(advice)
            return succeeded
        except asyncio.CancelledError:
            await driver.request(wire.TURN_INTERRUPT)
            return False

    def _watch(self, update: wire.Update) -> None:
        self._report.update(update)
        for event in update.events:
            if isinstance(event, ev.TurnFinished):
                self._stopped_by = event.error_code or ""
            elif isinstance(event, ev.JobStarted) and not event.by_user:
                self._jobs.append(event.job_id)
