"""`/trust`, `/import`, `/hooks` and `/reload`: what the session takes from the project and the user's folders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.protocol.review import BULLET, review_lines
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.hooks import hook_parts
from evener_tui.view.parts import GAP, Part, Text, exact
from evener_tui.view.transcript.entries import Note
from evener_tui.widgets.pager import Choice, Pager

_LISTED = 5
_TRUST = (
    "A trusted project's AGENTS.md, skill descriptions, roles and .evener/launch.toml are given to the model "
    "without your asking. Trust alone grants no permission to any tool."
)


class ProjectControls(ControlGroup):
    async def trust(self, arguments: Draft) -> None:
        if arguments.text.strip() == "user":
            await self._confirm_own()
        elif arguments.is_blank():
            await self._trust_project()
        else:
            raise Problem("Type /trust for this project, or /trust user for your own plugins and set-up.")

    async def _trust_project(self) -> None:
        conversation = self.conversation
        review = await conversation.call(wire.REVIEW_READ, wire.ReadReview(conversation.ref))
        confirming = wire.SetTrust(conversation.ref, True, review_digest=review.digest)

        async def set_trust(request: wire.SetTrust) -> None:
            await conversation.call(wire.TRUST_SET, request)
            confirmed = ", and what it can run is confirmed" if request is confirming else ""
            said = f"This project is {'now' if request.trusted else 'no longer'} trusted{confirmed}."
            self.current.transcript.note("trust", said)

        def choice(label: str, request: wire.SetTrust) -> Choice:
            return label, lambda: self.tasks.start(set_trust(request))

        trusted = bool(conversation.status and conversation.status.trusted)
        state = "It is trusted." if trusted else "It is not trusted."
        parts: list[Part] = [Text.of(conversation.cwd, "bold"), Text.of(f"{state} {_TRUST}")]
        parts += listing(review_lines(review.items, mark_new=trusted))
        parts += listing(review.problems)
        unconfirmed = not all(each.confirmed for each in review.items)
        yes = wire.SetTrust(conversation.ref, True) if unconfirmed or not review.items else confirming
        choices = {"y": choice("trust it, but none of these" if unconfirmed else "trust it", yes)}
        if trusted and unconfirmed:
            choices = {"p": choice("confirm all of these", confirming)}
        elif unconfirmed:
            choices["p"] = choice("trust it and all of these", confirming)
        if trusted:
            choices["n"] = choice("stop trusting it", wire.SetTrust(conversation.ref, False))
        self.dialogs.open(Pager("Trust this project?", parts, choices))

    async def _confirm_own(self) -> None:
        conversation = self.conversation
        review = await conversation.call(wire.REVIEW_READ, wire.ReadReview(conversation.ref, "user"))

        async def set_confirmed(*, confirmed: bool) -> None:
            request = wire.SetTrust(conversation.ref, confirmed, review_digest=review.digest, scope="user")
            await conversation.call(wire.TRUST_SET, request)
            said = "is confirmed" if confirmed else "waits for a review again"
            self.current.transcript.note("trust", f"What your own plugins and set-up can run {said}.")

        choices: dict[str, Choice] = {}
        if not all(each.confirmed for each in review.items):
            choices["p"] = ("confirm all of these", lambda: self.tasks.start(set_confirmed(confirmed=True)))
        if any(each.confirmed for each in review.items):
            choices["n"] = ("withdraw", lambda: self.tasks.start(set_confirmed(confirmed=False)))
        lead = "These go with you to every project." if review.items else "They run nothing that needs a review."
        parts = [Text.of(lead), *listing(review_lines(review.items))]
        self.dialogs.open(Pager("Your own plugins and set-up", parts, choices))

    async def adopt(self, _: Draft) -> None:
        conversation = self.conversation
        report = await conversation.call(wire.IMPORT_READ, wire.OnThread(conversation.ref))
        if not report.found:
            raise Problem("There is no Claude Code set-up in this project or in ~/.claude.")

        async def set_import(*, adopted: bool) -> None:
            await conversation.call(wire.IMPORT_SET, wire.SetImport(conversation.ref, adopted, report.digest))
            said = "is adopted: it is read where it is" if adopted else "is no longer loaded. Its deny rules still hold"
            self.current.transcript.note("import", f"The Claude Code set-up {said}.")

        choices: dict[str, Choice] = {}
        if report.waiting:
            choices["y"] = ("adopt and confirm all of it", lambda: self.tasks.start(set_import(adopted=True)))
        if report.adopted:
            choices["n"] = ("stop loading it", lambda: self.tasks.start(set_import(adopted=False)))
        title = "Adopt this Claude Code set-up?" if report.waiting else "The adopted Claude Code set-up"
        self.dialogs.open(Pager(title, list(listing(report.lines))[1:], choices))

    async def show_hooks(self, _: Draft) -> None:
        conversation = self.conversation
        rows = (await conversation.call(wire.HOOK_LIST, wire.OnThread(conversation.ref))).hooks
        self.dialogs.open(Pager("Hooks", hook_parts(rows)))

    async def reload(self, _: Draft) -> None:
        await self.take_up_changes(only_news=False)

    async def take_up_changes(self, *, only_news: bool = True) -> None:
        conversation = self.conversation
        if conversation.courier and not conversation.outage:
            await conversation.courier.bring(to_session=False)  # so that the reload names what is new
        changes = (await conversation.call(wire.THREAD_RELOAD, wire.OnThread(conversation.ref))).lines
        if only_news and not changes:
            return
        said, rest = ", ".join(changes[:_LISTED]) or "nothing has changed", changes[_LISTED:]
        more = f", and {len(rest)} more (Ctrl+O, then Enter lists them)" if rest else ""
        self.current.transcript.add(Note(Notice("reload", f"Reloaded: {said}{more}.", "info", details=rest)))


def listing(lines: Iterable[str]) -> Iterator[Part]:
    """A line that starts with a space is an item, and is shown exactly; any other is a heading."""
    for line in lines:
        if line.startswith(" "):
            yield from exact(line.lstrip(" "), "", (("  ", ""),), (("↪ ", "muted"),))
        elif line.startswith(BULLET):
            yield Text(((line.removeprefix(BULLET), ""),), (("· ", "muted"),))
        else:
            yield from (GAP, Text.of(line, "warning"))
