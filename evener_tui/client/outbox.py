"""From Enter to the session's acknowledgement: in order, applied once, and on disk at every moment in between."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import to_items
from evener_tui.client.draft_store import OutgoingInput
from evener_tui.client.history import InputHistory
from evener_tui.client.interfaces import Feedback
from evener_tui.client.key_guard import KeyGuard
from evener_tui.client.tasks import Tasks
from evener_tui.client.unsent import Unsent
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.methods import P

_LATE_SECONDS = 0.2


class Outbox:
    def __init__(
        self,
        conversation: Callable[[], Conversation],
        unsent: Unsent,
        history: InputHistory,
        keys: KeyGuard,
        tasks: Tasks,
        feedback: Feedback,
    ) -> None:
        self.is_late = False  # an input has been on its way for long enough to be worth showing
        self._conversation, self._unsent, self._tasks, self._feedback = conversation, unsent, tasks, feedback
        self._history, self._keys = history, keys
        self._in_order = asyncio.Lock()
        self._interrupting = False
        self.sent: set[str] = set()  # the ids of the inputs that were typed here

    @property
    def waiting(self) -> Sequence[OutgoingInput]:
        """The inputs that no session has acknowledged yet."""
        return self._unsent.inputs

    @property
    def is_empty(self) -> bool:
        return not (self._unsent.inputs or self._unsent.in_requests)

    @property
    def can_interrupt(self) -> bool:
        """False while an earlier interrupt goes unanswered, so that Ctrl+C can still reach its other meanings."""
        conversation = self._conversation()
        is_asked = conversation.status and conversation.status.question  # a job can ask between turns
        return bool(conversation.busy or self.waiting or is_asked) and not (conversation.outage or self._interrupting)

    def send(self, draft: Draft, *, steering: bool = False) -> None:
        """The caller has taken `draft` out of the editor. If the session refuses it, it is put back there."""
        outgoing = OutgoingInput(wire.new_mutation_id(), draft)
        self._unsent.inputs.append(outgoing)
        self.sent.add(outgoing.id)
        self._tasks.start(self._deliver(outgoing, steering, refuse_keys=not self._keys.take_consent(draft)))

    def store_history(self) -> None:
        """Unless an input is still on its way. The last acknowledgement then does it."""
        if not self.waiting:
            self._history.store()

    def send_request(self, method: wire.Method[P, Any], params: P, words: str) -> asyncio.Task[bool]:
        """Sends in order with the inputs, and waits for the link. If it fails, the user's `words` go to the editor."""
        conversation, draft = self._conversation(), Draft(words)

        async def deliver() -> None:
            try:
                async with self._in_order:
                    await conversation.reachable()
                    while not await conversation.acknowledges(method, params):
                        await conversation.reachable()
            finally:
                self._unsent.in_requests.remove(draft)

        self._unsent.in_requests.append(draft)
        if conversation.outage:
            self._feedback.say("It is sent when the link is back.")
        return self._tasks.start(deliver(), or_restore=draft)

    def interrupt(self) -> None:
        """If an input waits for its skills to be carried, this only brings that back."""
        courier = self._conversation().courier
        if courier and courier.waiting_for:
            courier.stop()
            return

        async def interrupt() -> None:
            try:
                await self.drained()  # or an input that was typed first would start a turn afterwards
                conversation = self._conversation()
                await conversation.call(wire.TURN_INTERRUPT, wire.Mutation(conversation.ref))
            finally:
                self._interrupting = False

        self._interrupting = True
        self._tasks.start(interrupt())

    async def drained(self) -> None:
        """Returns once all that was sent so far is acknowledged, or at once while the link is down."""
        if not self._conversation().outage:
            async with self._in_order:
                pass

    def _became_late(self) -> None:
        self.is_late = True
        self._feedback.redraw()

    async def _deliver(self, outgoing: OutgoingInput, steering: bool, *, refuse_keys: bool) -> None:
        waiting = self._unsent.inputs
        async with self._in_order:
            if outgoing not in waiting:
                return
            late = asyncio.get_running_loop().call_later(_LATE_SECONDS, self._became_late)
            try:
                await self._until_acknowledged(outgoing, steering, refuse_keys)
                waiting.remove(outgoing)
                self.store_history()
            except Problem as error:  # later inputs may depend on this one, so they come back too
                self._unsent.bring_back([each.draft for each in waiting])
                waiting.clear()
                self._history.forget_unstored()
                if isinstance(error, wire.WireError) and error.code == wire.HOLDS_KEY:
                    raise self._keys.warning(outgoing.draft) from None
                raise
            finally:
                late.cancel()
                self.is_late &= bool(waiting)
        await self._unsent.save()

    async def _until_acknowledged(self, outgoing: OutgoingInput, steering: bool, refuse_keys: bool) -> None:
        """Every try has the same mutation id, so the input is applied once however many arrive."""
        conversation, items = self._conversation(), to_items(outgoing.draft)
        await conversation.carry_for(items)
        method = wire.TURN_DRAIN if steering else wire.TURN_QUEUE if conversation.busy else wire.TURN_START
        while True:
            await conversation.reachable()
            conversation.setup.capabilities.check(items)
            outgoing.ref = conversation.ref
            await self._unsent.save()
            try:
                if await conversation.acknowledges(method, wire.Input(outgoing.ref, outgoing.id, items, refuse_keys)):
                    return
            except wire.WireError as error:
                if error.code != wire.CONFLICT or method is not wire.TURN_START:
                    raise
                method = wire.TURN_QUEUE
