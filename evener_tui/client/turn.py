"""Driving a session's turns from a client that has no screen."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol import reports
from evener_tui.protocol.hooks import IGNORING_FAILURES
from evener_tui.protocol.items import Items

Connect = Callable[[wire.Listener], wire.Client]
Answerer = Callable[[reports.Question], Awaitable[reports.Answer]]

_DENIAL = "Nobody can approve it in this run: the user would have to pass --allow RULE or a wider --permissions."


class SessionLost(Problem):
    """The session ended while a turn was being followed."""


async def unattended(question: reports.Question) -> reports.Answer:
    """The answer when nobody is there."""
    if isinstance(question, reports.AskQuestion):
        return reports.AskAnswer(unattended=True)
    if isinstance(question, reports.PlanQuestion):
        return reports.PlanAnswer(None, "Nobody can accept it in this run. Give the whole plan as your final answer.")
    if isinstance(question, reports.ApprovalQuestion):
        hook_failed = question.approval.grant.startswith(IGNORING_FAILURES)  # no flag would help
        why = "Nobody can approve it in this run." if hook_failed else _DENIAL
        return reports.ApprovalAnswer("deny", why, unattended=True)
    return reports.CompactionChoice()


class TurnDriver:
    """One connection to one session. Its owner closes `client`.

    `watch` gets every update in order, and `answer` each question once. Both run in the task that waits for the turn,
    which gets what they raise. Cancelling that task leaves the turn running.
    """

    def __init__(self, connect: Connect, watch: wire.Listener, answer: Answerer = unattended) -> None:
        self._updates: asyncio.Queue[wire.Update] = asyncio.Queue()
        self._watch, self._answer = watch, answer
        self.client = connect(self._updates.put_nowait)
        self.ref = ""

    async def open(self, target: wire.Start | wire.Resume) -> tuple[wire.Thread, reports.Status]:
        """Starts, resumes or forks the session. Raises `Problem` if it can take no input, or not with these options."""
        thread = (await self.client.call(wire.method_to_open(target), target)).thread
        status = thread.evener.status
        assert status
        if status.problem:
            raise Problem(status.problem)
        for notice in thread.evener.notices:
            if notice.code == wire.OPTIONS_NOT_APPLIED:  # nobody is there to see that a sandbox is missing
                raise Problem(notice.message)
        self.ref = thread.ref
        return thread, status

    async def send(self, items: Items) -> bool:
        await self.client.call(wire.TURN_QUEUE, wire.Input(self.ref, input=items))
        return await self.until_idle()

    async def request(self, method: wire.Method[wire.Mutation, wire.Applied]) -> bool:
        """Continues, withdraws or interrupts, and follows what comes of it."""
        await self.client.call(method, wire.Mutation(self.ref))
        return await self.until_idle()

    async def until_idle(self) -> bool:
        """Whether all went well: no input failed meanwhile, and every turn completed."""
        page = await self.client.call(wire.THREAD_READ, wire.Read(self.ref, limit=0))
        status, answered, failed = page.thread.evener.status, "", False
        while status and (status.busy or not self._updates.empty()):
            if (question := status.question) and question.id != answered:
                answered, answer = question.id, await self._answer(question)
                with suppress(wire.WireError):  # another client was first, or the turn has ended
                    await self.client.call(wire.THREAD_ANSWER, wire.Reply(self.ref, question.id, answer))
            update = await self.next_update()
            failed |= any(map(_is_failure, (*update.events, *update.live)))
            if update.status and update.serial > page.serial:
                status = update.status
        return not failed

    async def next_update(self) -> wire.Update:
        update = await self._updates.get()
        if update.lost:
            raise SessionLost("The session's process ended.")
        self._watch(update)
        return update

    def catch_up(self) -> None:
        """Passes on the updates that have come since the session was idle."""
        while not self._updates.empty():
            self._watch(self._updates.get_nowait())


def _is_failure(event: ev.Event | ev.Live) -> bool:
    if isinstance(event, ev.TurnFinished):
        return event.status != "completed"
    return isinstance(event, ev.InputFailed) or (isinstance(event, ev.Notice) and event.code == "stalled")
