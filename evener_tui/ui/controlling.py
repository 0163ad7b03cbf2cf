"""The built-in controls that act on the session."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.protocol.reports import CompactionChoice
from evener_tui.ui.inputs import edit_queue
from evener_tui.view.entries import Note
from evener_tui.view.export import as_markdown
from evener_tui.view.parts import GAP, Part, Text, verbatim
from evener_tui.widgets.pager import Choice, Pager
from evener_tui.widgets.reload_dialog import ReloadDialog

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_LISTED = 5
_TRUST = (
    "A trusted project's AGENTS.md, skill descriptions, roles and .evener/launch.toml are given to the model "
    "without your asking. Trust grants no permission to any tool."
)


async def compact(app: EvenerApp, instructions: Draft) -> None:
    conversation = app.conversation
    plan = await conversation.call(wire.COMPACT_PLAN, wire.OnThread(conversation.ref))
    if not plan.possible:
        raise Problem("There is nothing to compact yet.")

    def done(choice: CompactionChoice | None) -> None:
        if choice is not None:
            request = wire.Compact(
                conversation.ref,
                instructions=instructions.expanded().strip(),
                reload_skills=choice.reload_skills,
                note=choice.note,
                pinned=choice.pinned,
            )
            words = "\n".join(filter(None, (request.instructions, request.note)))
            app.outbox.send_control(wire.COMPACT_START, request, words)
            if conversation.busy and not conversation.outage:
                app.say("It compacts as soon as the current step has ended.")

    app.dialogs.append(ReloadDialog(plan, done))


async def queue(app: EvenerApp, message: Draft) -> None:
    if message.is_blank():
        edit_queue(app)
    else:
        app.outbox.send(message)


async def steer(app: EvenerApp, message: Draft) -> None:
    if message.is_blank() and not app.conversation.queue:
        raise Problem("There is nothing to steer with. Type a message first.")
    app.outbox.send(message, steering=True)


async def trust(app: EvenerApp, _: Draft) -> None:
    conversation = app.conversation
    plugins = await conversation.call(wire.TRUST_READ, wire.OnThread(conversation.ref))

    async def set_trust(trusted: bool, digest: str = "") -> None:
        await conversation.call(wire.TRUST_SET, wire.SetTrust(conversation.ref, trusted, digest))
        conversation.transcript.note("trust", f"This project is {'now' if trusted else 'no longer'} trusted.")

    trusted = bool(conversation.status and conversation.status.trusted)
    state = "It is trusted." if trusted else "It is not trusted."
    parts: list[Part] = [Text(((conversation.cwd, "bold"),)), Text(((f"{state} {_TRUST}", ""),))]
    choices: dict[str, Choice] = {"y": ("trust it", lambda: app.attempt(set_trust(True)))}
    if plugins.folders:
        parts += [GAP, Text((("It names these plugins:", "warning"),)), *verbatim("\n".join(plugins.folders))]
        parts += [GAP, Text((("They can run:", "warning"),)), *verbatim("\n".join(plugins.spans) or "nothing")]
        choices["p"] = ("trust it and its plugins", lambda: app.attempt(set_trust(True, plugins.digest)))
    if trusted:
        choices["n"] = ("stop trusting it", lambda: app.attempt(set_trust(False)))
    app.dialogs.append(Pager("Trust this project?", parts, choices))


async def reload(app: EvenerApp, _: Draft) -> None:
    conversation = app.conversation
    changes = (await conversation.call(wire.THREAD_RELOAD, wire.OnThread(conversation.ref))).lines
    said, rest = ", ".join(changes[:_LISTED]) or "nothing has changed", changes[_LISTED:]
    more = f", and {len(rest)} more (Ctrl+O, then Enter lists them)" if rest else ""
    conversation.transcript.add(Note(Notice("reload", f"Reloaded: {said}{more}.", "info", details=rest)))


async def export(app: EvenerApp, name: Draft) -> None:
    conversation = app.conversation
    wanted = name.expanded().strip() or f"evener-{wire.id_of(conversation.ref)}.md"
    path = Path(os.getcwd() if conversation.host else conversation.cwd, os.path.expanduser(wanted))
    assert conversation.follower
    events = list(conversation.follower.events)

    def write() -> None:
        with path.open("x", encoding="utf-8") as file:
            file.write(as_markdown(events))

    try:
        await asyncio.to_thread(write)
    except OSError as error:
        raise Problem(f"{path} was not written: {error.strerror}. Give /export another path.") from None
    app.say(f"Wrote {path}")


async def detach(app: EvenerApp, _: Draft) -> None:
    await app.leave("detached")


async def quit(app: EvenerApp, _: Draft) -> None:
    await app.leave("quit")
