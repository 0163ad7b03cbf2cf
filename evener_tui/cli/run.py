"""`evener-tui run`: one turn, with nobody to ask."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.server.host_methods import read_image
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.cli import stdin
from evener_tui.cli.output import tell
from evener_tui.cli.run_report import RunReport
from evener_tui.client.turn import SessionLost, TurnDriver
from evener_tui.config.presets import PREVIEW
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem, Item, Items, SkillItem, TextItem, split_lines
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.session.instructions.attachments import attached_text
from evener_tui.session.model import require_choice
from evener_tui.system.files import Unreadable, decode_text
from evener_tui.text import printable

_SAY_WHOSE = "To attach it, add `--file -`; to make it the prompt, give `-`. To leave it alone, add `</dev/null`."
_STDIN_SHARED = "text waits on stdin, but the calling program may be reading that too, as a `while read` loop does."
_STDIN_LATE = "text came on stdin after the run had begun, and the model did not get it."
_WAYS_ON = {
    "provider_error": "`--continue` tries again. If the input is at fault, `--continue --withdraw` takes it back.",
    "refusal": "`--continue --withdraw` takes the input back.",
    **dict.fromkeys(("cost_limit", "step_limit", "output_limit"), "`--continue` goes on."),
}


def run(arguments: argparse.Namespace) -> int:
    if misuse := _misuse(arguments):
        tell(f"evener-tui run: {misuse}")
        return 2
    found = _settle_stdin(arguments)
    if found == "ambiguous":
        tell(f"evener-tui run: {_STDIN_SHARED}\n{_SAY_WHOSE}")
        return 2
    items = _input(arguments)
    if is_blank(items) and arguments.ref is None:
        tell("evener-tui run: give a prompt, as an argument or on stdin, or select a --skill or --command.")
        return 2
    items = () if is_blank(items) else items
    if arguments.detach:
        from evener_tui.cli.run_detached import run_detached

        code = asyncio.run(run_detached(arguments, lambda cwd: tuple(_named_from(cwd, each) for each in items)))
    else:
        code = asyncio.run(_Run(arguments).main(items, watch_stdin=found == "silent"))
    if found == "silent" and stdin.holds_data():
        tell(f"evener-tui run: {_STDIN_LATE}\n{_SAY_WHOSE}")
        return 1
    return code


def _misuse(arguments: argparse.Namespace) -> str:
    if not all(name.strip() for name in arguments.skill + arguments.command + arguments.file):
        return "--skill, --command and --file need a name."
    if not all(re.fullmatch(r"[\w-]+:.{1,4096}", each) for each in arguments.resource):
        return "write --resource SERVER:URI."
    if [arguments.prompt, *arguments.file].count("-") > 1:
        return "stdin can be read only once: as the prompt, or as one --file."
    if arguments.detach and (arguments.withdraw or arguments.require_checks):
        return "--detach does not wait for the turn, so it takes neither --withdraw nor --require-checks."
    return "--withdraw needs --continue or --resume." if arguments.withdraw and arguments.ref is None else ""


def _settle_stdin(arguments: argparse.Namespace) -> stdin.Found:
    """If stdin is meant for this run, puts a `-` for it in `arguments`: as the prompt, or as a file beside one."""
    if "-" in (arguments.prompt, *arguments.file):
        return "text"
    selections = arguments.skill + arguments.command + arguments.file + arguments.image + arguments.resource
    if arguments.prompt is None and arguments.ref is None and not selections:  # nothing else can be sent, so it waits
        found: stdin.Found = "text" if sys.stdin and not sys.stdin.isatty() else "nothing"
    else:
        found = stdin.examine()
    if found == "text" and arguments.prompt is None:
        arguments.prompt = "-"
    elif found == "text":
        arguments.file = [*arguments.file, "-"]
    return found


def _read_stdin(what: str, decode: Callable[[bytes], str]) -> str:
    data = stdin.read(DRAFT_LIMIT)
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
    if prompt == "-":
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
        self._report = RunReport(as_json=arguments.json)
        self._host = new_host()
        self._driver = TurnDriver(partial(Connection, self._host), self._watch)
        self._jobs: list[str] = []  # those that began during this run
        self._stopped_by = ""  # the error code of the latest turn

    async def main(self, items: Items, *, watch_stdin: bool) -> int:
        driver, task = self._driver, asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        if watch_stdin:
            stdin.when_text_comes(task.cancel)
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
            thread, status = await driver.open(wire.THREAD_START, wire.Start(cwd, options, headless=True))
        elif arguments.fork:
            thread, status = await driver.open(wire.THREAD_FORK, wire.Fork(cwd, options, ref, moved=moved))
        else:
            thread, status = await driver.open(wire.THREAD_RESUME, wire.Resume(cwd, options, ref, moved=moved))
        if status.model == PREVIEW:
            require_choice(Path(thread.cwd), thread.evener.options, trusted=status.trusted)
        await driver.client.call(wire.CHECKS_SET, wire.SetChecks(thread.ref, True, arguments.require_checks))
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
