"""Inputs on their way back to the composer: from the queue, from a failure, from $EDITOR."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
from typing import TYPE_CHECKING

from evener_tui.appwire import protocol as wire
from evener_tui.problem import Problem
from evener_tui.view import entries as en
from evener_tui.view.draft_items import from_items
from evener_tui.view.layout import draft_spans
from evener_tui.view.rewriting import rewritten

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

    def promote(input_id: str) -> None:
        app.attempt(conversation.call(wire.TURN_PROMOTE, wire.OnQueued(conversation.ref, input_id=input_id)))

    picks = [Pick(key, draft_spans(draft[:300]), draft[:300].expanded()) for key, draft in drafts.items()]
    actions = {
        "enter": Action("edit", lambda key: app.first(take_out(key, editing=True))),
        "delete": Action("remove", lambda key: app.attempt(take_out(key, editing=False))),
        "ctrl+s": Action("steer with it now", promote),
    }
    app.dialogs.append(Picker("Queue", picks, actions, current=picks[-1].value))


async def edit_externally(app: EvenerApp) -> None:
    from evener_tui.providers.registry import secret_variables

    draft, outbox = app.editor.draft, app.outbox
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    hidden = await asyncio.to_thread(secret_variables)
    await outbox.save()
    path = await outbox.on_disk(outbox.store.begin_edit, app.conversation.draft_key, draft.expanded())
    with app.terminal_lent():
        process = await asyncio.create_subprocess_shell(
            f"{command} {shlex.quote(str(path))}",  # a command line by convention, as git takes it
            env={name: value for name, value in os.environ.items() if name not in hidden},
        )
        code = await process.wait()
    if app.ending or code in (-signal.SIGHUP, 128 + signal.SIGHUP):
        return  # the terminal has gone, and the next start reads the file
    text = await outbox.on_disk(outbox.store.end_edit, path)
    if code:
        raise Problem(f"`{command}` ended with exit code {code}, so the draft is as it was. Check $EDITOR.")
    if text is not None:
        app.editor.set(await asyncio.to_thread(rewritten, draft, text))
