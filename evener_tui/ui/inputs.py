"""Inputs on their way back to the composer: from the queue, or from a failure."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from evener_tui.client.draft_items import from_items
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.view import entries as en
from evener_tui.view.layout import draft_spans

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp


def recover(app: EvenerApp, entry: en.Entry | None = None) -> None:
    """Merges an input into the draft: by default, the last that failed."""
    failures = app.conversation.transcript.failures
    entry = entry or next((each for each in reversed(failures) if not each.recovered), None)
    if not isinstance(entry, en.Failure | en.Request):
        raise Problem("This row is not an input." if entry else "No input has failed.")
    app.editor.set(app.editor.draft.merged(from_items(entry.event.items)))
    if isinstance(entry, en.Failure):
        entry.recovered = True
        entry.revision += 1


def edit_queue(app: EvenerApp) -> None:
    from evener_tui.widgets.picker import Action, Pick, Picker

    conversation = app.conversation
    drafts = {each.id: from_items(each.input) for each in conversation.queue if each.lane == "queue"}
    if not drafts:
        app.say("The queue is empty. During a turn, Enter adds to it.")
        return

    async def take_out(input_id: str, *, editing: bool) -> None:
        await conversation.call(wire.TURN_CANCEL, wire.OnQueued(conversation.ref, input_id=input_id))
        if editing:
            app.editor.set(app.editor.draft.merged(drafts[input_id]))
            await app.outbox.save()
        else:
            app.outbox.remember(drafts[input_id])
            app.say("Removed from the queue. Up recalls it.")

    def edit(input_id: str) -> None:
        """Ctrl+C ends only the wait: the session may already have given the input up."""
        app.typeahead.wait_for(asyncio.shield(app.attempt(take_out(input_id, editing=True))))

    def promote(input_id: str) -> None:
        app.attempt(conversation.call(wire.TURN_PROMOTE, wire.OnQueued(conversation.ref, input_id=input_id)))

    picks = [Pick(key, draft_spans(draft[:300]), draft[:300].expanded()) for key, draft in drafts.items()]
    actions = {
        "enter": Action("edit", edit),
        "delete": Action("remove", lambda key: app.attempt(take_out(key, editing=False))),
        "ctrl+s": Action("steer with it now", promote),
    }
    app.dialogs.append(Picker("Queue", picks, actions, current=picks[-1].value))
