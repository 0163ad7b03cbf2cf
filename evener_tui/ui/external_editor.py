"""The draft's round trip through $EDITOR."""

from __future__ import annotations

import asyncio
import os
import shlex
from typing import TYPE_CHECKING

from evener_tui.client.draft import Draft
from evener_tui.client.rewriting import rewritten
from evener_tui.problem import Problem

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_ONE_UNDO_STEP = "external"


async def edit_externally(app: EvenerApp) -> None:
    """The draft leaves the composer meanwhile, so that it replaces nothing that arrives there."""
    editor, outbox = app.editor, app.outbox
    outbox.lent = draft = editor.draft
    editor.set(Draft(), _ONE_UNDO_STEP)
    try:
        draft = await _edited(app, draft)
    finally:
        if not app.ending:  # otherwise the next start reads the file
            editor.set(editor.draft.merged(draft), _ONE_UNDO_STEP)
            outbox.lent = None


async def _edited(app: EvenerApp, draft: Draft) -> Draft:
    from evener_tui.config.keys import secret_variables

    outbox, command = app.outbox, os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    hidden = await asyncio.to_thread(secret_variables)
    await outbox.save()
    path = await outbox.on_disk(outbox.store.begin_edit, app.conversation.draft_key, draft.expanded())
    with app.terminal_lent():
        process = await asyncio.create_subprocess_shell(
            f"{command} {shlex.quote(str(path))}",  # a command line by convention, as git takes it
            env={name: value for name, value in os.environ.items() if name not in hidden},
        )
        code = await process.wait()
    text = await outbox.on_disk(outbox.store.read_edit, path)
    edited = draft if text is None else await asyncio.to_thread(rewritten, draft, text)
    if code == 0 or app.ending or not os.isatty(0):  # a hang-up is not the user's wish to discard it
        return edited
    advice = "Check $EDITOR."
    if edited != draft:
        advice = f"What it saved is in {await outbox.on_disk(outbox.store.set_aside, path)}."
    raise Problem(f"`{command}` ended with exit code {code}, so the draft is as it was. {advice}")
