"""`/queue`, `/steer` and `/init`: sending by a control, and the inputs that wait for a running turn."""

from __future__ import annotations

import asyncio

from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.client.history import InputHistory
from evener_tui.client.outbox import Outbox
from evener_tui.client.unsent import Unsent
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.composer.editor import Editor
from evener_tui.view.transcript.layout import draft_spans
from evener_tui.widgets.picker import Action, Pick, Picker

_INIT = (
    "Draft an AGENTS.md at this project's root, for a coding agent that is new to it. First read the README, the build "
    "and CI files, and any instructions for other agents. Give the commands to build, lint and test (one test, too), "
    "the layout that takes several files to see, and conventions that differ from the usual. Write only what you "
    "verified, in under 60 lines. If the file exists, improve it and keep what still holds."
)


class QueueControls(ControlGroup):
    editor: Editor
    outbox: Outbox
    unsent: Unsent
    history: InputHistory

    async def queue(self, message: Draft) -> None:
        if message.is_blank():
            self.edit()
        else:
            self.outbox.send(message)

    async def steer(self, message: Draft) -> None:
        if message.is_blank() and not self.conversation.queue:
            raise Problem("There is nothing to steer with. Type a message first.")
        self.outbox.send(message, steering=True)

    async def draft_agents_file(self, wishes: Draft) -> None:
        self.outbox.send(Draft(_INIT) if wishes.is_blank() else Draft(f"{_INIT}\n\n") + wishes)

    def edit(self) -> None:
        conversation = self.conversation
        drafts = {each.id: from_items(each.input) for each in conversation.queue if each.lane == "queue"}
        if not drafts:
            self.remarks.say("The queue is empty. During a turn, Enter adds to it.")
            return

        async def take_out(input_id: str, *, editing: bool) -> None:
            await conversation.call(wire.TURN_CANCEL, wire.OnQueued(conversation.ref, input_id=input_id))
            if editing:
                self.editor.set(self.editor.draft.merged(drafts[input_id]))
                await self.unsent.save()
            else:
                self.history.add(drafts[input_id])
                self.outbox.store_history()
                self.remarks.say("Removed from the queue. Up recalls it.")

        def edit(input_id: str) -> None:
            """Ctrl+C must not cancel the call: an input that the session has removed would then be lost."""
            self.typeahead.hold_keys_until(asyncio.shield(self.tasks.start(take_out(input_id, editing=True))))

        def promote(input_id: str) -> None:
            self.tasks.start(conversation.call(wire.TURN_PROMOTE, wire.OnQueued(conversation.ref, input_id=input_id)))

        picks = [Pick(key, draft_spans(draft[:300]), draft[:300].expanded()) for key, draft in drafts.items()]
        actions = {
            "enter": Action("edit", edit),
            "delete": Action("remove", lambda key: self.tasks.start(take_out(key, editing=False))),
            "ctrl+s": Action("steer with it now", promote),
        }
        self.dialogs.open(Picker("Queue", picks, actions, current=picks[-1].value))
