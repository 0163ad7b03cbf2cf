"""Evener from Python: `run` for one turn, and `Session` for several. The manual's page is docs/scripts.md.

The session runs in a child process, or on `host`. So nothing here prints, handles a signal or changes your process.
"""

from __future__ import annotations

import asyncio
import inspect
import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

import msgspec

from evener_tui.appwire.transport.child_process import served
from evener_tui.appwire.transport.ssh import Remote
from evener_tui.client.result import RunResult, result_of
from evener_tui.client.script import ScriptedSession
from evener_tui.client.turn import SessionLost, unattended
from evener_tui.config.options import Effort, Options, Permissions, SandboxMode
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol import reports
from evener_tui.protocol.items import CommandItem, FileItem, Items, SkillItem, TextItem

if TYPE_CHECKING:
    from evener_tui.client.carry.courier import Courier

__all__ = ["Question", "RunError", "RunResult", "Session", "run"]

_Path = str | os.PathLike[str]
_Answer = bool | str | Sequence[str] | None


class RunError(Exception):
    """A turn failed, or could not begin. `code` is the result's `error_code`, or `interrupted`."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result
        self.code = result.error_code or result.status

    def __str__(self) -> str:
        return f"{self.code}: {self.result.message or 'The turn did not complete.'}"


class Question(msgspec.Struct, frozen=True):
    """What `on_question` gets.

    - `approval` of a call, and `plan`: only `True` agrees. A string refuses, and tells the model why.
    - `question`: answer with a string, or a list of `options`. Anything else declines.
    """

    kind: Literal["approval", "plan", "question"]
    text: str
    detail: str = ""  # the whole command, diff, path or plan
    options: tuple[str, ...] = ()


class _SessionArguments(TypedDict, total=False):
    """Each means what the flag of its name does."""

    cwd: _Path
    host: str | None  # an ssh target; every path is then the host's
    carry: bool  # bring your own skills to that host
    resume: str | None  # a session's id
    model: str | None
    base_url: str | None
    context_window: int | None
    effort: Effort | None
    max_cost: float | None
    max_steps: int | None
    permissions: Permissions | None
    allow: Sequence[str]
    deny: Sequence[str]
    sandbox: SandboxMode | None
    sandbox_net: bool | None
    trust: bool
    skills_dirs: Sequence[_Path]
    plugin_dirs: Sequence[_Path]
    instructions: str | None  # the text itself
    require_checks: bool
    on_event: Callable[[dict[str, Any]], object] | None  # gets the events of `run --json`, and the deltas of an answer
    on_question: Callable[[Question], _Answer | Awaitable[_Answer]] | None  # with none, calls that would ask are denied


def run(
    prompt: str = "",
    *,
    skills: Sequence[str] = (),
    commands: Sequence[str] = (),
    files: Sequence[_Path] = (),
    output_schema: Mapping[str, Any] | None = None,
    **arguments: Unpack[_SessionArguments],
) -> RunResult:
    """Takes one turn, and raises `RunError` unless it completes. `KeyboardInterrupt` interrupts the turn first."""
    if _is_in_event_loop():
        raise RuntimeError("run() would block this event loop. Use `async with Session()`, or asyncio.to_thread(run).")

    async def one_turn() -> RunResult:
        async with Session(**arguments) as session:
            return await session.send(
                prompt, skills=skills, commands=commands, files=files, output_schema=output_schema
            )

    loop = asyncio.new_event_loop()  # `asyncio.run` would handle SIGINT, and replace the thread's loop
    turn = loop.create_task(one_turn())
    try:
        return loop.run_until_complete(turn)
    finally:
        while turn.cancel():  # after a `KeyboardInterrupt`; a second one cuts the tidying short
            with suppress(BaseException):
                loop.run_until_complete(turn)
        if not turn.cancelled():
            turn.exception()  # or asyncio would log it
        loop.close()


class Session:
    """Use it in `async with`, whose end stops the session's turn, jobs and processes."""

    def __init__(self, **arguments: Unpack[_SessionArguments]) -> None:
        if unknown := arguments.keys() - _SessionArguments.__annotations__.keys():
            raise TypeError(f"There is no argument called {', '.join(sorted(unknown))}.")
        self._arguments = arguments
        self._closing = AsyncExitStack()
        self._script: ScriptedSession | None = None
        self._courier: Courier | None = None
        self._turn: asyncio.Task[None] | None = None
        self._sending = asyncio.Lock()
        self._turn_ended = asyncio.Event()
        self._was_interrupted = self._is_lost = False
        self.id = ""  # for `resume`, once the session has opened

    async def __aenter__(self) -> Self:
        target, host = _target(self._arguments), self._arguments.get("host")
        listeners: list[wire.Listener] = []

        def hear(update: wire.Update) -> None:
            self._is_lost |= update.lost
            for listener in listeners:
                listener(update)

        def lost() -> None:
            hear(wire.Update("", 0, lost=True))

        def connect(listener: wire.Listener) -> wire.Client:
            listeners.append(listener)
            return client

        async with AsyncExitStack() as closing:
            try:
                client = Remote(host, hear, lost) if host else await closing.enter_async_context(served(hear, lost))
            except (Problem, OSError) as error:
                raise _refusal("not_started", str(error)) from None
            closing.push_async_callback(client.close)
            script = ScriptedSession(connect, self._watch, self._answer)
            with suppress(Problem):  # its result says why
                thread = await script.open(target, require_checks=self._arguments.get("require_checks", False))
                self.id, status = thread.id, thread.evener.status
                if status and status.question and not self._arguments.get("on_question"):  # not ours to refuse
                    raise _refusal("not_started", f"Session {thread.id} waits for an answer. Give `on_question`.")
                if host:
                    from evener_tui.client.carry.courier import Courier

                    self._courier = Courier(client, host, for_this_run=self._arguments.get("carry", False))
                    self._courier.ref = thread.ref
                    closing.callback(self._courier.stop)
                self._watch(wire.Update(thread.ref, 0, live=thread.evener.notices))
                self._script, self._closing = script, closing.pop_all()
                return self
        raise RunError(script.result())

    async def __aexit__(self, *_: object) -> None:
        async with self._closing:
            script, self._script = self._script, None
            await self.interrupt()
            with suppress(Problem):
                if script and not self._is_lost:
                    await script.driver.client.call(wire.THREAD_LEAVE, wire.Leave(script.driver.ref, interrupt=True))

    async def send(
        self,
        prompt: str = "",
        *,
        skills: Sequence[str] = (),
        commands: Sequence[str] = (),
        files: Sequence[_Path] = (),
        output_schema: Mapping[str, Any] | None = None,
    ) -> RunResult:
        """Takes a turn, after any that is under way. With nothing to send, it goes on with unfinished work.

        Raises `RunError` unless the turn completes, or `interrupt` ends it. Cancelling it interrupts the turn.
        """
        items, schema = _items(prompt, skills, commands, files), _schema(output_schema)
        async with self._sending:
            if (script := self._script) is None:
                raise RuntimeError("This session is not open. Use it in `async with`.")
            if not (items or self._arguments.get("resume") or script.is_saved):
                raise _refusal("usage", "Give a prompt, or select a skill or a command.")
            script.begin()
            try:
                self._require_link()
                await self._converse(script, items, schema)
                await script.find_changes()
            except Problem as error:
                script.fail_with(error)
            result = script.result()
            if result.status == "completed" or (result.status == "interrupted" and self._was_interrupted):
                return result
            raise RunError(result)

    async def interrupt(self) -> None:
        """Ends the turn that is under way, if any. Its `send` returns a result whose status is `interrupted`."""
        if self._turn and self._turn.cancel():
            self._was_interrupted = True
            await self._turn_ended.wait()

    def _require_link(self) -> None:
        if self._is_lost:  # a new link would reopen it without the options that are for one run
            raise SessionLost("The session's process or link has ended. Go on with `resume`.")

    async def _converse(self, script: ScriptedSession, items: Items, schema: dict[str, Any] | None) -> None:
        async def turn() -> None:
            if courier := self._courier:
                told = courier.notices
                await courier.bring()  # all of it, so that the result does not depend on the link's speed
                await courier.bring(items)
                self._require_link()
                news = (each for each in courier.notices if each.level == "warning" and each not in told)
                self._watch(wire.Update(courier.ref, 0, live=tuple(news)))
            await script.converse(items, schema)

        self._turn, self._was_interrupted = asyncio.create_task(turn()), False
        self._turn_ended.clear()
        try:
            await self._turn
        except Problem:
            raise
        except BaseException:  # it was cancelled, or a callback raised
            with suppress(Problem):
                await script.interrupt()
            task = asyncio.current_task()
            if not self._was_interrupted or (task and task.cancelling()):
                raise
        finally:
            self._turn_ended.set()

    def _watch(self, update: wire.Update) -> None:
        if on_event := self._arguments.get("on_event"):
            for event in (*update.events, *update.live):
                on_event(msgspec.json.decode(msgspec.json.encode(event)))

    async def _answer(self, question: reports.Question) -> reports.Answer:
        match question if self._arguments.get("on_question") else None:
            case reports.ApprovalQuestion(approval=approval):
                said = await self._ask(Question("approval", approval.title, approval.body))
                return reports.ApprovalAnswer("once" if said is True else "deny", _words(said))
            case reports.PlanQuestion(plan=plan, modes=modes):
                said = await self._ask(Question("plan", "Accept this plan?", plan))
                return reports.PlanAnswer(modes[0] if said is True else None, _words(said))
            case reports.AskQuestion(queries=queries):
                return reports.AskAnswer(tuple([await self._response(each) for each in queries]))
        return await unattended(question)

    async def _response(self, query: reports.Query) -> reports.Response:
        labels = tuple(each.label for each in query.options)
        said = await self._ask(Question("question", query.text, options=labels))
        parts = [said] if isinstance(said, str) else said if isinstance(said, Sequence) else []
        others = ", ".join(each for each in parts if each not in labels)
        return reports.Response(tuple(each for each in parts if each in labels), others)

    async def _ask(self, question: Question) -> _Answer:
        on_question = self._arguments.get("on_question")
        said = on_question(question) if on_question else None
        return await said if inspect.isawaitable(said) else said


def _words(answer: _Answer) -> str:
    return answer if isinstance(answer, str) else ""


def _is_in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _refusal(error_code: str, message: str) -> RunError:
    return RunError(result_of((), ev.TurnFinished("failed", message, error_code), 0))


def _texts(name: str, values: Sequence[_Path]) -> list[str]:
    if isinstance(values, str | os.PathLike):  # a string would be taken letter by letter
        raise TypeError(f"{name} takes a list, such as [{values!r}].")
    return [os.fspath(each) for each in values]


def _target(arguments: _SessionArguments) -> wire.Start | wire.Resume:
    def place(path: _Path) -> str:
        return os.fspath(path) if arguments.get("host") else os.path.abspath(os.path.expanduser(path))

    given: dict[str, Any] = {name: value for name, value in arguments.items() if value is not None}
    given["model"] = given.get("model") or os.environ.get("EVENER_MODEL") or None
    given["instructions"] = {"instructions": given["instructions"]} if "instructions" in given else {}
    for name in ("skills_dirs", "plugin_dirs"):
        given[name] = list(map(place, _texts(name, given.get(name, ()))))
    fields = {each.encode_name: given[each.name] for each in msgspec.structs.fields(Options) if each.name in given}
    try:
        options = msgspec.json.decode(msgspec.json.encode(fields), type=Options)
    except ValueError as error:
        raise _refusal("usage", f"An argument is wrong: {error}.") from None
    cwd = place(given.get("cwd", "."))
    if given.get("resume") == "":
        raise _refusal("usage", "`resume` needs a session's id.")
    if "resume" in given:
        return wire.Resume(cwd, options, given["resume"], moved="cwd" in given)
    return wire.Start(cwd, options, headless="on_question" not in given)


def _items(prompt: str, skills: Sequence[str], commands: Sequence[str], files: Sequence[_Path]) -> Items:
    try:
        items: Items = (
            *([TextItem(prompt)] if prompt.strip() else []),
            *map(FileItem, _texts("files", files)),
            *map(SkillItem, _texts("skills", skills)),
            *map(CommandItem, _texts("commands", commands)),
        )
        msgspec.json.encode(items)  # which refuses text that is not Unicode
    except ValueError as error:
        raise _refusal("usage", f"This input cannot be sent: {error}.") from None
    return items


def _schema(given: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The session checks that it is a schema."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise TypeError("output_schema takes a JSON Schema as a dict.")
    schema: dict[str, Any] = json.loads(json.dumps(dict(given)))
    return schema
