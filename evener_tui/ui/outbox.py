"""From Enter to the session's acknowledgement, with the draft on disk at every moment in between."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeVar

from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import to_items
from evener_tui.client.draft_store import DraftStore, Outgoing, add_to_history, load_history
from evener_tui.client.follower import Follower
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import MutationApplied
from evener_tui.protocol.methods import P

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

T = TypeVar("T")
_SAVE_SECONDS = 0.2
_LATE_SECONDS = 0.2


class Outbox:
    def __init__(self, app: EvenerApp) -> None:
        self.waiting: list[Outgoing] = []
        self.controls: list[Draft] = []  # the words of each answer or compaction that is on its way
        self.lent: Draft | None = None  # to $EDITOR
        self._app = app
        self.store = DraftStore()
        self._disk = ThreadPoolExecutor(1, "drafts")  # one thread, so that saves land in order
        self._in_turn = asyncio.Lock()
        self._saved: object = None
        self._save_soon: asyncio.TimerHandle | None = None
        self._unsaveable = False
        self._restored = ""  # the key whose drafts were last brought back
        self.is_late = False  # long enough on its way to be worth showing

    @property
    def unsent(self) -> Draft:
        """What the composer would have to show after a crash now, besides `waiting`."""
        words = [*self.controls, *(dialog.unsent for dialog in self._app.dialogs)]
        return reduce(Draft.merged, filter(None, words), self._app.editor.unsent)

    def send(self, draft: Draft, *, steering: bool = False) -> None:
        """The draft has left the composer, so a late acknowledgement can never clear newer text."""
        outgoing = Outgoing(wire.new_mutation_id(), draft)
        self.waiting.append(outgoing)
        self._app.attempt(self._deliver(outgoing, steering))

    def send_control(self, method: wire.Method[P, Any], params: P, words: str) -> asyncio.Task[bool]:
        """It keeps its place among the inputs and waits for the link. If it fails, `words` go to the composer."""
        conversation, draft = self._app.conversation, Draft(words)

        async def deliver() -> None:
            try:
                async with self._in_turn:
                    await conversation.reachable()
                    while not await conversation.acknowledges(method, params):
                        await conversation.reachable()
            finally:
                self.controls.remove(draft)

        self.controls.append(draft)
        if conversation.outage:
            self._app.say("It is sent when the link is back.")
        return self._app.attempt(deliver(), or_restore=draft)

    async def drained(self) -> None:
        if not self._app.conversation.outage:
            async with self._in_turn:
                pass

    def remember(self, draft: Draft) -> None:
        history = self._app.editor.history
        if not draft.is_blank() and history[-1:] != [draft]:
            history.append(draft)
            self._disk.submit(add_to_history, self._app.conversation.project_key, draft)  # `restore` reports a bad file

    def note_change(self) -> None:
        if self._app.started and self._restored != self._app.conversation.draft_key:  # a session opened late
            self._restored = self._app.conversation.draft_key
            self._app.attempt(self.restore())
        if self._save_soon is None and self._snapshot() != self._saved:
            self._save_soon = asyncio.get_running_loop().call_later(
                _SAVE_SECONDS, lambda: self._app.attempt(self.save())
            )

    async def save(self) -> None:
        if self._save_soon:
            self._save_soon.cancel()
        self._save_soon = None
        self._saved = snapshot = self._snapshot()
        try:
            await self.on_disk(self.store.save, *snapshot)
            self._unsaveable = False
        except Problem as error:
            if not self._unsaveable:
                self._app.complain(f"{error} It is safe only while this program runs.")
            self._unsaveable = True

    async def put_away(self) -> bool:
        """Leaves the draft with its session or project, if it can be saved."""
        await self.save()
        if not self._unsaveable:
            await self.on_disk(self.store.release)
        return not self._unsaveable

    async def restore(self) -> None:
        """Brings back what was left here, except for what a session turns out to have received."""
        app, conversation = self._app, self._app.conversation
        self._restored = conversation.draft_key
        found = await self.on_disk(self.store.claim, conversation.draft_key)
        unsent = [each.draft for each in found.outgoing if not await self._arrived(each)]
        self._bring_back([*unsent, *found.drafts])
        self._disk.submit(self.store.absorbed, found)
        if unsent:
            app.say("Your last input had not reached the session, so it is back in the composer.")
        self._saved = None
        try:
            earlier = await self.on_disk(load_history, conversation.project_key)
            app.editor.history[:0] = [draft for draft in earlier if draft not in app.editor.history]
        except Problem as error:
            found.problems.append(str(error))
        for problem in found.problems:
            conversation.transcript.note("draft", problem, error=True)

    async def on_disk(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.shield(asyncio.wrap_future(self._disk.submit(work, *arguments)))

    def close(self) -> None:
        self._disk.shutdown()

    def _snapshot(self) -> tuple[str, Draft, list[Outgoing], Draft | None]:
        waiting = [Outgoing(each.id, each.draft, each.ref) for each in self.waiting]
        return self._app.conversation.draft_key, self.unsent, waiting, self.lent

    async def _arrived(self, outgoing: Outgoing) -> bool:
        conversation = self._app.conversation
        follower = conversation.follower
        if outgoing.ref and (follower is None or follower.ref != outgoing.ref):
            follower = Follower(conversation.client, wire.Thread(outgoing.ref), lambda _: None)
            try:
                await follower.catch_up()
                await conversation.client.call(wire.THREAD_LEAVE, wire.Leave(outgoing.ref))
            except wire.WireError as error:
                if error.code == wire.UNREACHABLE:  # otherwise it never got as far as a journal that can be read
                    raise
        return follower is not None and MutationApplied(outgoing.id) in follower.events

    def _bring_back(self, drafts: list[Draft]) -> None:
        if any(drafts):
            self._app.editor.reset(reduce(Draft.merged, [*drafts, self._app.editor.unsent]))

    def _show_waiting(self) -> None:
        self.is_late = True
        self._app.redraw()

    async def _deliver(self, outgoing: Outgoing, steering: bool) -> None:
        async with self._in_turn:
            if outgoing not in self.waiting:
                return
            late = asyncio.get_running_loop().call_later(_LATE_SECONDS, self._show_waiting)
            try:
                await self._until_acknowledged(outgoing, steering)
                self.waiting.remove(outgoing)
            except Problem:  # those behind it may depend on it, so they come back too
                self._bring_back([each.draft for each in self.waiting])
                self.waiting.clear()
                raise
            finally:
                late.cancel()
                self.is_late &= bool(self.waiting)
        await self.save()

    async def _until_acknowledged(self, outgoing: Outgoing, steering: bool) -> None:
        """Every try has the same mutation id, so the input is applied once however many arrive."""
        conversation, items = self._app.conversation, to_items(outgoing.draft)
        method = wire.TURN_DRAIN if steering else wire.TURN_QUEUE if conversation.busy else wire.TURN_START
        while True:
            await conversation.reachable()
            conversation.setup.capabilities.check(items)
            outgoing.ref = conversation.ref
            await self.save()
            try:
                if await conversation.acknowledges(method, wire.Input(outgoing.ref, outgoing.id, items)):
                    return
            except wire.WireError as error:
                if error.code != wire.CONFLICT or method is not wire.TURN_START:
                    raise
                method = wire.TURN_QUEUE
