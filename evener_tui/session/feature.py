"""How a feature plugs into a session. The session calls its features at these moments, and knows none by name.

A feature overrides the moments that it needs. One instance serves a session and all its delegates: a moment that is
given a `runtime` may be a delegate's, and `runtime.depth` is then above 0. Features are called one after the other, in
the order of `appwire/server/features.py`, on the session's event loop: do what blocks in a thread.

Unless a moment says otherwise:
- The events that it returns are committed for it, in one transaction.
- If it raises, the turn stalls and the user sees why. Continuing the turn calls it again.
- After a crash, the moment comes again if what it returned was not committed. So journal an effect before it happens.
- It is cancelled when the user interrupts.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from evener_tui.extensions.catalog import Catalog
from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.items import FileItem, Items
from evener_tui.protocol.messages import Image, ToolCall
from evener_tui.protocol.methods import Setup
from evener_tui.protocol.reports import Question
from evener_tui.protocol.results import Approval, Result
from evener_tui.rules.decide import Opinion
from evener_tui.rules.effects import Effect
from evener_tui.session.instructions.resolution import CommandUse
from evener_tui.session.store.state import OpenCall, PendingInput

R = TypeVar("R")  # always `Runtime`, which holds the features and so cannot be imported here
F = TypeVar("F")


class Attachment(NamedTuple):
    instruction: Instruction  # its entry for the ledger
    document: str
    images: tuple[Image, ...] = ()


class CallWatcher:
    """Follows one tool call. If a method raises, that call fails and the turn goes on.

    A call that a crash cut short after it had started is never made again, so it gets no `after`.
    """

    new_call: ToolCall | None = None  # set it in `before` or `asking`, and that call is prepared and judged instead

    @property
    def opinion(self) -> Opinion | None:
        """Whether to ask, or to spare a question. It never outranks a deny or ask rule."""
        return None

    async def before(self, effects: Sequence[Effect]) -> Result | None:
        """The call is prepared, and nothing has been asked. A result refuses it."""
        return None

    async def asking(self, effects: Sequence[Effect]) -> Result | None:
        """The call would ask the user. A result refuses it."""
        return None

    def question(self, approval: Approval) -> Approval:
        """What the user is asked."""
        return approval

    def refused(self, refusal: Result) -> Result:
        """What the model is told of a call that did not run, whoever refused it."""
        return refusal

    async def around(self, effects: Sequence[Effect], run: Callable[[], Awaitable[Result]]) -> Result:
        """The call is allowed, and its start is journalled. Await `run` once."""
        return await run()

    def if_cut_short(self, result: Result, effects: Sequence[Effect]) -> Result:
        """What the model is told if the user interrupts before `after` has ended."""
        return result

    async def after(self, result: Result, effects: Sequence[Effect]) -> Result:
        """What the model is told of a call that ran. It is not journalled yet."""
        return result


class Feature(Generic[R]):
    def __init__(self, session: R) -> None:
        self.session = session  # never a delegate's runtime

    async def opened(self, source: str) -> None:
        """Before all else. `source` is startup, resume, fork or clear. Tidy up here after a crash.

        If it raises, the session does not open.
        """

    def reloaded(self) -> None:
        """The settings have been read again. A feature that they newly call for gets `opened` instead."""

    def woken(self) -> None:
        """The session may do work: it is open, and neither paused nor stopping. This comes often."""

    def waiting(self, question: Question | None) -> None:
        """The session waits for an answer, or with none for the next input. It must not raise."""

    async def interrupted(self) -> None:
        """The loop has stopped, and the turn's end is not journalled yet. Stop what belongs to the turn."""

    async def closed(self) -> None:
        """Stop everything. The journal is still open. A crash skips this, so `opened` cannot rely on it."""

    def setup(self, setup: Setup) -> Setup:
        """What clients are told that the session offers. Call `session.setup_changed` to be asked again."""
        return setup

    async def turn_started(self) -> None:
        """Before a turn's first step in this process: the last moment to change its tools. Not for a delegate."""

    async def catalog_for(self, items: Items, catalog: Catalog) -> Catalog:
        """What the names in this input can mean. Raise `InputRefused` to fail the input."""
        return catalog

    async def attachment(self, runtime: R, item: FileItem) -> Attachment | None:
        """For an item that is not a file but this feature's: all of it, or `InputRefused`."""
        return None

    async def expansion(self, runtime: R, use: CommandUse) -> Expansion | None:
        """For a command that `catalog_for` added: all of its text, or `InputRefused`."""
        return None

    async def input(self, runtime: R, pending: PendingInput) -> Sequence[ev.Event]:
        """What goes with an input, in its transaction. No command of it has run yet. `InputRefused` fails it."""
        return ()

    def reason_to_stop(self) -> ev.TurnFinished | None:
        """Asked before each request or compaction, a delegate's too."""
        return None

    async def before_compaction(self, runtime: R, request: ev.CompactionRequested) -> None:
        """The conversation is about to be replaced by a summary, which the model may have written already."""

    async def before_request(self, runtime: R) -> Sequence[ev.Event]:
        """What to tell the model (`ContextAdded`) or the user (`Notice`). It comes again for each try of a request."""
        return ()

    def watch_call(self, runtime: R, call: OpenCall) -> CallWatcher | None:
        """Once for each tool call. Calls may run side by side."""
        return None

    async def turn_ending(self, runtime: R) -> Sequence[ev.Event]:
        """The answer is complete. A `ContextAdded` that `prolongs` sends the model back, and this then comes again.

        A `TurnFinished` ends the turn in that way. After either, the later features are not asked.
        """
        return ()


class Features(Generic[R]):
    """Those that one session has, in order."""

    def __init__(self, makers: Sequence[Callable[[R], Feature[R] | None]]) -> None:
        """A maker gives nothing while its feature is not configured."""
        self._by_maker: dict[Callable[[R], Feature[R] | None], Feature[R] | None] = dict.fromkeys(makers)
        self._source = ""

    def __iter__(self) -> Iterator[Feature[R]]:
        return filter(None, list(self._by_maker.values()))

    def get(self, kind: type[F]) -> F:
        return next(each for each in self if isinstance(each, kind))

    async def open(self, session: R, source: str) -> None:
        self._source = source
        await self.reload(session)

    async def reload(self, session: R) -> None:
        old = list(self)
        self._by_maker = {maker: feature or maker(session) for maker, feature in self._by_maker.items()}
        for feature in self:
            if feature in old:
                feature.reloaded()
            else:
                await feature.opened(self._source)

    def waiting(self, question: Question | None) -> None:
        for feature in self:
            feature.waiting(question)
