"""`/context` and `/compact`: what fills the model's window, and making room in it."""

from __future__ import annotations

import os

from evener_tui.client.draft import Draft
from evener_tui.client.outbox import Outbox
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import CompactionChoice, ContextPart
from evener_tui.text import short_number
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.remarks import Clipboard
from evener_tui.view.parts import GAP, Clipped, Part, Text, verbatim
from evener_tui.view.styled import meter, padded
from evener_tui.widgets.pager import Pager


def _percent(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


class ContextControls(ControlGroup):
    clipboard: Clipboard
    outbox: Outbox

    async def show(self, _: Draft) -> None:
        from evener_tui.view.ledger import ledger_parts

        conversation = self.conversation
        report = await conversation.call(wire.CONTEXT_READ, wire.ReadContext(conversation.ref))

        async def show_request() -> None:
            whole = await conversation.call(wire.CONTEXT_READ, wire.ReadContext(conversation.ref, with_request=True))
            copy = {"c": ("copy", lambda: self.clipboard.copy(whole.request, "The request"))}
            will_reload = any(part.label.endswith("(reloads next)") for part in whole.parts)
            reloads = " or the reloads that go with it" if will_reload else ""
            self.dialogs.open(Pager(f"The next request, without your message{reloads}", verbatim(whole.request), copy))

        used = sum(part.tokens for part in report.parts)
        rest = (
            ContextPart("reserve for the answer", report.reserve),
            ContextPart("free", max(0, report.window - used - report.reserve)),
        )
        column = min(self.dialogs.width // 2 - 4, max(len(part.label) for part in (*report.parts, *rest)))
        cells = max(4, min(30, self.dialogs.width - column - 20))
        parts: list[Part] = [
            Clipped(
                (
                    *padded([(part.label, "")], column),
                    (f" {short_number(part.tokens):>5} {_percent(part.tokens / report.window):>4}  ", ""),
                    (meter(part.tokens / report.window, cells), "muted" if part in rest else "accent"),
                )
            )
            for part in (*report.parts, *rest)
        ]
        counted = conversation.status and not conversation.status.tokens_estimated
        method = "The total is the server's count; its parts are estimates." if counted else "These are estimates."
        home = "" if conversation.host else os.path.expanduser("~")
        ledger = ledger_parts(report.ledger, conversation.cwd, home, self.dialogs.width - 4)
        title = f"Context: {short_number(used)} of {short_number(report.window)} tokens"
        choices = {"r": self.choice("show the next request", show_request)}
        self.dialogs.open(Pager(title, [*parts, GAP, Text.of(method, "muted"), *ledger], choices))

    async def compact(self, instructions: Draft) -> None:
        from evener_tui.widgets.reload_dialog import ReloadDialog

        conversation = self.conversation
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
                    carry=choice.carry,
                )
                words = "\n".join(filter(None, (request.instructions, request.note)))
                self.outbox.send_request(wire.COMPACT_START, request, words)
                if conversation.busy and not conversation.outage:
                    self.remarks.say("It compacts as soon as the current step has ended.")

        self.dialogs.open(ReloadDialog(plan, done))
