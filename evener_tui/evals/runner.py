"""Running trials: a few at once, each in a session of its own, within one limit on cost for them all."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from evener_tui.client.turn import Connect, TurnDriver, unattended
from evener_tui.config.options import Trial
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import Item, TextItem
from evener_tui.protocol.reports import Answer, ApprovalQuestion, Question, Status
from evener_tui.view.transcript.phrases import dollars

AT_ONCE = 4
# These say nothing about the skill, and every later run would end in the same way.
_FATAL = ("provider_error", "cost_limit")


class Outlook(NamedTuple):
    """What is known before anything is sent."""

    model: str
    prompt_tokens: int
    prices: tuple[float, float] | None
    notices: tuple[ev.Notice, ...]


@dataclass
class Run:
    window: int = 0  # the model's
    events: list[ev.Event] = field(default_factory=list)
    denied_in_delegates: list[str] = field(default_factory=list)
    ending: ev.TurnFinished | None = None
    failure: str = ""  # why its turn did not complete
    tokens: int = 0
    cost: float = 0.0

    @property
    def answer(self) -> str:
        replies = (each.message.text for each in reversed(self.events) if isinstance(each, ev.ModelReplied))
        return next(replies, "")


def as_prose(text: str) -> TextItem:
    """A leading space keeps a `/name` from passing for the user's invocation, which could run a command."""
    return TextItem(f" {text}" if text.startswith("/") else text)


class Runner:
    def __init__(self, connect: Connect, target: wire.Target) -> None:
        self._connect, self._target = connect, target
        self._limit = target.options.max_cost
        self._next_in_line, self._freed = asyncio.Lock(), asyncio.Event()
        self._running = 0
        self._dearest: float | None = None  # of the runs that have ended
        self._turns: set[asyncio.Task[bool]] = set()
        self.cost, self.tokens = 0.0, 0
        self.stopped = ""  # why no more runs start

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why
        for turn in self._turns:
            turn.cancel()

    async def outlook(self, trial: Trial) -> Outlook:
        async with self._session(trial, Run()) as (driver, thread, status):
            prices = (await driver.client.call(wire.COST_READ, wire.OnThread(thread.ref))).prices
            return Outlook(status.model, status.tokens, prices, thread.evener.notices)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Waits until one more run may go on. Its holder runs one trial at a time."""
        async with self._next_in_line:
            while not self._has_room():
                self._freed.clear()
                await self._freed.wait()
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._freed.set()

    async def run(self, trial: Trial, *items: Item) -> Run | None:
        """Nothing if the evaluation was stopped before this run had ended."""
        run = Run()
        if self._limit and self.cost >= self._limit:
            self.stop(self._at_limit)
        try:
            if not self.stopped:
                await self._converse(trial, items, run)
        except Problem as error:
            self.stop(str(error))
        self._dearest = max(self._dearest or 0, run.cost)
        return run if run.ending else None

    @property
    def _at_limit(self) -> str:
        return f"It has cost {dollars(self.cost)}, and --max-cost is ${self._limit:g}."

    def _has_room(self) -> bool:
        """The first run goes alone: it fills the prompt cache, and shows what one costs. So do those near the limit."""
        if self.stopped or not self._running:
            return True
        if self._dearest is None or self._running >= AT_ONCE:
            return False
        return not self._limit or self.cost + (self._running + 1) * self._dearest <= self._limit

    @asynccontextmanager
    async def _session(self, trial: Trial, run: Run) -> AsyncIterator[tuple[TurnDriver, wire.Thread, Status]]:
        options = replace(self._target.options, trial=trial)
        if trial.folder:
            options = replace(options, permissions=options.permissions or "accept-edits")
        if self._limit:
            options = replace(options, max_cost=max(self._limit - self.cost, 1e-9))
        driver = TurnDriver(self._connect, partial(self._take, run), partial(_decline, run))
        try:
            thread, status = await driver.open(wire.Start(self._target.cwd, options, headless=True))
            yield driver, thread, status
            await driver.client.call(wire.THREAD_LEAVE, wire.Leave(thread.ref, interrupt=True))  # its jobs end with it
        finally:
            await driver.client.close()

    async def _converse(self, trial: Trial, items: tuple[Item, ...], run: Run) -> None:
        async with self._session(trial, run) as (driver, _, status):
            run.window = status.window
            if self.stopped:
                return
            turn = asyncio.create_task(driver.send(items))
            self._turns.add(turn)
            turn.add_done_callback(self._turns.discard)
            await asyncio.wait([turn])
            if not turn.cancelled():
                turn.result()

    def _take(self, run: Run, update: wire.Update) -> None:
        run.events += update.events
        for event in (*update.events, *update.live):
            if isinstance(event, ev.ModelReplied | ev.UsageRecorded) and event.usage:
                tokens, cost = event.usage.input_tokens + event.usage.output_tokens, event.usage.cost_usd or 0.0
                run.tokens, run.cost = run.tokens + tokens, run.cost + cost
                self.tokens, self.cost = self.tokens + tokens, self.cost + cost
            elif isinstance(event, ev.InputFailed) or (isinstance(event, ev.Notice) and event.code == "stalled"):
                raise Problem(event.message)
            elif isinstance(event, ev.TurnFinished):
                if event.error_code in _FATAL:
                    raise Problem(self._at_limit if self._limit and self.cost >= self._limit else event.message)
                run.ending, run.failure = event, event.message
        if self._limit and self.cost >= self._limit and not run.ending and self._running > 1:
            self.stop(self._at_limit)  # each session knows only what it has spent itself


async def _decline(run: Run, question: Question) -> Answer:
    if isinstance(question, ApprovalQuestion) and question.asker:  # a delegate's calls are not among the events
        run.denied_in_delegates.append(f"{question.asker}: {question.approval.title} {question.approval.body}")
    return await unattended(question)
