"""All that the user wrote and no session has yet: it is kept on disk, and brought back after any ending."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from functools import reduce

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft
from evener_tui.client.draft_store import DraftStore, OutgoingInput
from evener_tui.client.follower import Follower
from evener_tui.client.interfaces import DraftEditor, Feedback
from evener_tui.client.tasks import Disk, Tasks
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import MutationApplied

_SAVE_SECONDS = 0.2


class Unsent:
    def __init__(
        self,
        conversation: Callable[[], Conversation],
        editor: DraftEditor,
        in_dialogs: Callable[[], Iterable[Draft]],
        disk: Disk,
        tasks: Tasks,
        feedback: Feedback,
    ) -> None:
        self.inputs: list[OutgoingInput] = []  # sent, and not acknowledged yet
        self.in_requests: list[Draft] = []  # the user's words in each answer or compaction that is on its way
        self.lent: Draft | None = None  # the draft that $EDITOR has
        self.store = DraftStore()
        self.restored_key = ""  # the draft key that `restore` last looked under
        self._conversation, self._editor, self._in_dialogs = conversation, editor, in_dialogs
        self._disk, self._tasks, self._feedback = disk, tasks, feedback
        self._saved: object = None
        self._save_timer: asyncio.TimerHandle | None = None
        self._save_failed = False

    def as_text(self) -> str:
        return "\n".join(each.expanded() for each in [*(each.draft for each in self.inputs), self._draft()])

    def save_soon_if_changed(self) -> None:
        if self._save_timer is None and self._snapshot() != self._saved:
            loop = asyncio.get_running_loop()
            self._save_timer = loop.call_later(_SAVE_SECONDS, lambda: self._tasks.start(self.save()))

    async def save(self) -> None:
        """Never raises: the first of a run of failures is reported."""
        if self._save_timer:
            self._save_timer.cancel()
        self._save_timer = None
        self._saved = snapshot = self._snapshot()
        try:
            await self._disk.run(self.store.save, *snapshot)
            self._save_failed = False
        except Problem as error:
            if not self._save_failed:
                self._feedback.complain(f"{error} It is safe only while this program runs.")
            self._save_failed = True

    async def put_away(self) -> bool:
        """Saves, and leaves the files to whoever opens this session or project next. False if it could not save."""
        await self.save()
        if not self._save_failed:
            await self._disk.run(self.store.release)
        return not self._save_failed

    async def restore(self) -> list[str]:
        """Brings back what was left here, less the inputs that did reach a session. Returns what could not be read."""
        conversation = self._conversation()
        self.restored_key = conversation.draft_key
        found = await self._disk.run(self.store.claim, conversation.draft_key)
        never_arrived = [each.draft for each in found.outgoing if not await _arrived(each, conversation)]
        self.bring_back([*never_arrived, *found.drafts])
        self._disk.submit(self.store.mark_restored, found)
        if never_arrived:
            self._feedback.say("Your last input had not reached the session, so it is back in the composer.")
        self._saved = None
        return found.problems

    def bring_back(self, drafts: list[Draft]) -> None:
        """Puts `drafts` in the editor, above what is there."""
        if any(drafts):
            self._editor.reset(reduce(Draft.merged, [*drafts, self._editor.unsent]))

    def _draft(self) -> Draft:
        """What the composer must show after a crash now, apart from `inputs`."""
        return reduce(Draft.merged, filter(None, [*self.in_requests, *self._in_dialogs()]), self._editor.unsent)

    def _snapshot(self) -> tuple[str, Draft, list[OutgoingInput], Draft | None]:
        inputs = [OutgoingInput(each.id, each.draft, each.ref) for each in self.inputs]
        return self._conversation().draft_key, self._draft(), inputs, self.lent


async def _arrived(outgoing: OutgoingInput, conversation: Conversation) -> bool:
    follower = conversation.follower
    if outgoing.ref and (follower is None or follower.ref != outgoing.ref):
        follower = Follower(conversation.client, wire.Thread(outgoing.ref), lambda _: None)
        try:
            await follower.catch_up()
            await conversation.client.call(wire.THREAD_LEAVE, wire.Leave(outgoing.ref))
        except wire.WireError as error:
            if error.code == wire.UNREACHABLE:  # any other error means that no readable journal holds the input
                raise
    return follower is not None and MutationApplied(outgoing.id) in follower.events
