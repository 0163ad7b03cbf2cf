"""`/trust` and `/reload`: what the session takes from the project and the user's folders."""

from __future__ import annotations

from msgspec import Struct

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Tasks
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.view.entries import Note
from evener_tui.view.parts import GAP, Part, Text, verbatim
from evener_tui.widgets.pager import Choice, Pager

_LISTED = 5
_TRUST = (
    "A trusted project's AGENTS.md, skill descriptions, roles and .evener/launch.toml are given to the model "
    "without your asking. Trust grants no permission to any tool."
)


class ProjectControls(Struct, frozen=True):
    current: Current
    dialogs: Dialogs
    tasks: Tasks

    async def trust(self, _: Draft) -> None:
        conversation = self.current.conversation
        plugins = await conversation.call(wire.TRUST_READ, wire.OnThread(conversation.ref))

        async def set_trust(trusted: bool, digest: str = "") -> None:
            await conversation.call(wire.TRUST_SET, wire.SetTrust(conversation.ref, trusted, digest))
            self.current.transcript.note("trust", f"This project is {'now' if trusted else 'no longer'} trusted.")

        trusted = bool(conversation.status and conversation.status.trusted)
        state = "It is trusted." if trusted else "It is not trusted."
        parts: list[Part] = [Text(((conversation.cwd, "bold"),)), Text(((f"{state} {_TRUST}", ""),))]
        choices: dict[str, Choice] = {"y": ("trust it", lambda: self.tasks.start(set_trust(True)))}
        if plugins.folders:
            parts += [GAP, Text((("It names these plugins:", "warning"),)), *verbatim("\n".join(plugins.folders))]
            parts += [GAP, Text((("They can run:", "warning"),)), *verbatim("\n".join(plugins.spans) or "nothing")]
            choices["p"] = ("trust it and its plugins", lambda: self.tasks.start(set_trust(True, plugins.digest)))
        if trusted:
            choices["n"] = ("stop trusting it", lambda: self.tasks.start(set_trust(False)))
        self.dialogs.open(Pager("Trust this project?", parts, choices))

    async def reload(self, _: Draft) -> None:
        conversation = self.current.conversation
        changes = (await conversation.call(wire.THREAD_RELOAD, wire.OnThread(conversation.ref))).lines
        said, rest = ", ".join(changes[:_LISTED]) or "nothing has changed", changes[_LISTED:]
        more = f", and {len(rest)} more (Ctrl+O, then Enter lists them)" if rest else ""
        self.current.transcript.add(Note(Notice("reload", f"Reloaded: {said}{more}.", "info", details=rest)))
