"""`evener-tui run`: one turn, with nobody to ask."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection, new_host
from evener_tui.appwire.server.host_methods import read_image
from evener_tui.appwire.server.input_limits import is_blank
from evener_tui.cli import stdin
from evener_tui.cli.output import print_json, tell
from evener_tui.cli.run_report import RunReport, tell_of_denials
from evener_tui.client.script import NO_OUTPUT, ScriptedSession
from evener_tui.client.turn import SessionLost, unattended
from evener_tui.config.secrets import hide
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import STDIN_NAME, CommandItem, FileItem, Item, Items, SkillItem, TextItem, split_lines
from evener_tui.protocol.limits import DRAFT_LIMIT
from evener_tui.protocol.reports import Answer, Question
from evener_tui.session.instructions.attachments import attached_text
from evener_tui.system.files import Unreadable, decode_text
from evener_tui.text import printable

_SAY_WHOSE = "To attach it, add `--file -`; to make it the prompt, give `-`. To leave it alone, add `</dev/null`."
_STDIN_SHARED = "text waits on stdin, but the calling program may be reading that too, as a `while read` loop does."
_STDIN_LATE = "text came on stdin after the run had begun, and the model did not get it."
_WAYS_ON = {
    "provider_error": "`--continue` tries again. If the input is at fault, `--continue --withdraw` takes it back.",
    "refusal": "`--continue --withdraw` takes the input back.",
    **dict.fromkeys(("cost_limit", "step_limit", "output_limit"), "`--continue` goes on."),
    "invalid_output": "`--continue` tries again.",
}
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _WrongUsage(Problem):
    """Wrong usage that the parser cannot see."""


def run(arguments: argparse.Namespace) -> int:
    this = _Run(arguments)
    try:
        with _writing_result(this.script, arguments.result):
            return this.exit_code()
    except _WrongUsage as error:
        tell(f"evener-tui run: {error}")
        return 2


@contextmanager
def _writing_result(script: ScriptedSession, written: str | None) -> Iterator[None]:
    """However the block ends."""
    if written is None:
        yield
        return
    from evener_tui.cli.run_files import ResultFile

    try:
        file = ResultFile(written)
    except Problem as error:
        raise _WrongUsage(error) from None
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in _SIGNALS}
    try:
        yield
    except Exception as error:
        if script.ending.status != "failed":
            script.fail(_error_code(error), hide(printable(str(error))))
        raise
    finally:
        try:
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            file.write(script.result())
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _error_code(error: Exception) -> str:
    if isinstance(error, _WrongUsage):
        return "usage"
    return "not_started" if isinstance(error, Problem) else "internal_error"


def _read_files(arguments: argparse.Namespace) -> dict[str, Any] | None:
    """Adds the instructions to the options, and gives the output schema."""
    if not arguments.instructions and arguments.output_schema is None:
        return None
    from evener_tui.cli.run_files import read_instructions, read_schema

    try:
        instructions = {os.path.normpath(each): read_instructions(each) for each in arguments.instructions}
        arguments.options = replace(arguments.options, instructions=instructions)
        return None if arguments.output_schema is None else read_schema(arguments.output_schema)
    except Problem as error:
        raise _WrongUsage(error) from None


def _misuse(arguments: argparse.Namespace) -> str:
    if not all(name.strip() for name in arguments.skill + arguments.command + arguments.file):
        return "--skill, --command and --file need a name."
    if not all(re.fullmatch(r"[\w-]+:.{1,4096}", each) for each in arguments.resource):
        return "write --resource SERVER:URI."
    if [arguments.prompt, *arguments.file].count("-") > 1:
        return "stdin can be read only once: as the prompt, or as one --file."
    about_the_end = (arguments.withdraw, arguments.require_checks, arguments.result, arguments.output_schema)
    if arguments.detach and any(about_the_end):
        return "--detach does not wait, so it takes none of --withdraw, --require-checks, --result and --output-schema."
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
        return FileItem(STDIN_NAME, content=_read_stdin("The text on stdin", attached_text))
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
        self.script = ScriptedSession(partial(Connection, self._host), self._report.update, self._answer)

    async def _answer(self, question: Question) -> Answer:
        """Work that was under way in another process is not this run's to refuse."""
        session_id = wire.id_of(self.script.driver.ref)
        if session_id not in self._host.sessions and not self.script.has_sent:
            raise Problem(
                f"Session {session_id} waits for an answer, so nothing was sent. "
                f"Answer with `evener-tui --resume {session_id}`, or add --detach to queue the input."
            )
        return await unattended(question)

    def exit_code(self) -> int:
        arguments, script = self._arguments, self.script
        if misuse := _misuse(arguments):
            raise _WrongUsage(misuse)
        schema, found = _read_files(arguments), _settle_stdin(arguments)
        if found == "ambiguous":
            raise _WrongUsage(f"{_STDIN_SHARED}\n{_SAY_WHOSE}")
        items = _input(arguments)
        if is_blank(items) and arguments.ref is None:
            raise _WrongUsage("give a prompt, as an argument or on stdin, or select a --skill or --command.")
        items = () if is_blank(items) else items
        if arguments.detach:
            from evener_tui.cli.run_detached import run_detached

            code = asyncio.run(run_detached(arguments, lambda cwd: tuple(_named_from(cwd, each) for each in items)))
        else:
            asyncio.run(self._main(items, schema, watch_stdin=found == "silent"))
            code = 0 if script.ending.status == "completed" else 1
        if found == "silent" and stdin.holds_data():
            tell(f"evener-tui run: {_STDIN_LATE}\n{_SAY_WHOSE}")
            script.fail("stdin_late", _STDIN_LATE.capitalize())
            code = 1
        tell_of_denials([each for each in script.events if isinstance(each, ev.CallDenied)])
        return code

    async def _main(self, items: Items, schema: dict[str, Any] | None, *, watch_stdin: bool) -> None:
        script, task = self.script, asyncio.current_task()
        assert task
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        if watch_stdin:
            stdin.when_text_comes(task.cancel)
        try:
            thread = await script.open(_target(self._arguments), require_checks=self._arguments.require_checks)
            self._report.opened(thread)
            await self._converse(tuple(_named_from(thread.cwd, each) for each in items), schema)
            await script.stop_jobs()
            if self._arguments.result:
                await script.find_changes()
            await script.driver.client.close()
            await self._host.until_empty()  # someone may have attached
        except SessionLost as error:
            script.fail_with(error)
            raise Problem(f"{error} `--continue` goes on from its journal.") from None
        except asyncio.CancelledError:  # before the turn or after it, or a second signal
            script.ending = ev.TurnFinished("interrupted")
        finally:
            await self._host.close()

    async def _converse(self, items: Items, schema: dict[str, Any] | None) -> None:
        arguments, script = self._arguments, self.script
        wants_output = script.wants_output(items, schema)
        self._report.prints_answers = not wants_output and arguments.result != "-"
        try:
            await script.converse(items, schema, withdraw=arguments.withdraw)
        except asyncio.CancelledError:
            await script.interrupt()
        except Problem as error:
            script.fail_with(error)
            raise
        if wants_output and script.has_output and not (arguments.json or arguments.result == "-"):
            print_json(script.result().output, indent=0)
        if script.ending is NO_OUTPUT:
            tell(NO_OUTPUT.message)
        elif advice := _WAYS_ON.get(script.ending.error_code or ""):
            tell(advice)


def _target(arguments: argparse.Namespace) -> wire.Start | wire.Resume:
    if arguments.ref is None:
        return wire.Start(arguments.cwd, arguments.options, headless=True)
    kind = wire.Fork if arguments.fork else wire.Resume
    return kind(arguments.cwd, arguments.options, arguments.ref, moved=arguments.moved)
