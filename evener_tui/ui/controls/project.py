"""`/trust` and `/reload`: what the session takes from the project and the user's folders."""

from __future__ import annotations

from msgspec import Struct

from evener_tui.client.conversation import Conversation
from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Tasks
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.protocol.review import Review, Runnable, review_lines
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.view.entries import Note
from evener_tui.view.parts import GAP, Part, Text, exact
from evener_tui.widgets.pager import Choice, Pager

_LISTED = 5
_TRUST = (
    "A trusted project's AGENTS.md, skill descriptions, roles and .evener/launch.toml are given to the model "
    "without your asking. Trust alone grants no permission to any tool."
)


class ProjectControls(Struct, frozen=True):
    current: Current
    dialogs: Dialogs
    tasks: Tasks

    async def trust(self, _: Draft) -> None:
        conversation = self.current.conversation
        review, confirming = await _review(conversation)

        async def set_trust(request: wire.SetTrust) -> None:
            await conversation.call(wire.TRUST_SET, request)
            confirmed = ", and what it can run is confirmed" * (request is confirming)
            said = f"This project is {'now' if request.trusted else 'no longer'} trusted{confirmed}."
            self.current.transcript.note("trust", said)

        def choice(label: str, request: wire.SetTrust) -> Choice:
            return label, lambda: self.tasks.start(set_trust(request))

        trusted = bool(conversation.status and conversation.status.trusted)
        state = "It is trusted." if trusted else "It is not trusted."
        parts: list[Part] = [Text(((conversation.cwd, "bold"),)), Text(((f"{state} {_TRUST}", ""),))]
        for line in review_lines(review.items, mark_new=trusted):
            if line.startswith(" "):
                parts += exact(line.lstrip(" "), "", (("  ", ""),), (("↪ ", "muted"),))
            else:
                parts += [GAP, Text(((line, "warning"),))]
        unconfirmed = not all(each.confirmed for each in review.items)
        yes = wire.SetTrust(conversation.ref, True) if unconfirmed or not review.items else confirming
        choices = {"y": choice("trust it" + ", but none of these" * unconfirmed, yes)}
        if trusted and unconfirmed:
            choices = {"p": choice("confirm all of these", confirming)}
        elif unconfirmed:
            choices["p"] = choice("trust it and all of these", confirming)
        if trusted:
            choices["n"] = choice("stop trusting it", wire.SetTrust(conversation.ref, False))
        self.dialogs.open(Pager("Trust this project?", parts, choices))

    async def reload(self, _: Draft) -> None:
        conversation = self.current.conversation
        changes = (await conversation.call(wire.THREAD_RELOAD, wire.OnThread(conversation.ref))).lines
        said, rest = ", ".join(changes[:_LISTED]) or "nothing has changed", changes[_LISTED:]
        more = f", and {len(rest)} more (Ctrl+O, then Enter lists them)" if rest else ""
        self.current.transcript.add(Note(Notice("reload", f"Reloaded: {said}{more}.", "info", details=rest)))


async def _review(conversation: Conversation) -> tuple[Review, wire.SetTrust]:
    """What the project can run, and the request that confirms exactly that."""
    ref = conversation.ref
    try:
        review = await conversation.call(wire.REVIEW_READ, wire.OnThread(ref))
        return review, wire.SetTrust(ref, True, review_digest=review.digest)
    except wire.WireError as error:
        if error.code != wire.METHOD_NOT_FOUND:
            raise
    plugins = await conversation.call(wire.TRUST_READ, wire.OnThread(ref))  # all that the first release reviews
    items = [Runnable("plugin", ".evener/launch.toml", each) for each in plugins.folders]
    items += [Runnable("span", "those plugins", each) for each in plugins.spans]
    return Review(tuple(items)), wire.SetTrust(ref, True, plugins.digest)
