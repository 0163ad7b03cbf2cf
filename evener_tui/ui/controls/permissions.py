"""Shift+Tab, `/plan` and `/permissions`: what the model may do without asking."""

from __future__ import annotations

from evener_tui.client.draft import Draft
from evener_tui.client.outbox import Outbox
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.permissions import PermissionEntry
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.lifetime import Lifetime
from evener_tui.view.parts import verbatim
from evener_tui.view.styled import padded
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Pick, Picker

_MODES = {
    "plan": "the model reads and proposes a plan, and edits are refused",
    "ask": "edits and commands ask first",
    "accept-edits": "edits in the project go ahead, and commands ask first",
    "auto": "edits and sandboxed commands go ahead; /undo reverts them",
    "allow-all": "nothing asks, unless a rule says so",
}
_ACTION_ROLES = {"deny": "error", "ask": "warning", "allow": "good"}
_EXPLAINING = "/permissions COMMAND explains how a command would be decided."


class PermissionControls(ControlGroup):
    outbox: Outbox
    lifetime: Lifetime

    async def next_mode(self) -> None:
        await self.lifetime.settled()
        conversation = self.conversation
        await conversation.call(wire.MODE_SET, wire.SetMode(conversation.ref))
        mode = (await conversation.call(wire.PERMISSIONS_READ, wire.OnThread(conversation.ref))).mode
        self.remarks.say(f"{mode}: {_MODES[mode]}.")

    async def plan(self, message: Draft) -> None:
        conversation = self.conversation
        await conversation.call(wire.MODE_SET, wire.SetMode(conversation.ref, "plan"))
        if message.is_blank():
            self.remarks.say(f"plan: {_MODES['plan']}.")
        else:
            self.outbox.send(message)

    async def show(self, command: Draft) -> None:
        conversation = self.conversation
        ref = conversation.ref
        if not command.is_blank():
            said = await conversation.call(wire.PERMISSIONS_EXPLAIN, wire.Named(ref, command.expanded().strip()))
            self.dialogs.open(Pager("How it would be decided", verbatim("\n".join(said.lines))))
            return
        by_row: dict[str, PermissionEntry] = {}

        async def picks() -> list[Pick]:
            report = await conversation.call(wire.PERMISSIONS_READ, wire.OnThread(ref))
            by_row.update({repr(each): each for each in report.entries})
            no_rules = "" if report.entries else " There are no rules yet."
            about = ((f"In the composer, Shift+Tab changes the mode.{no_rules}", "muted"),)
            mode = Pick("mode", (("mode   ", "accent"), (f"{report.mode}: {_MODES[report.mode]}", "")), detail=about)
            column = min(self.dialogs.width // 2, max((len(each.text) for each in report.entries), default=0))
            return [mode, *(_pick(each, column, conversation.cwd) for each in report.entries)]

        async def remove(row: str) -> None:
            entry = by_row.get(row)
            if entry is None:
                raise Problem("That is the mode. Close this, and Shift+Tab changes it.")
            if not entry.id:
                raise Problem(f"It comes from {entry.source}, so it can only be removed there.")
            await conversation.call(wire.PERMISSIONS_REMOVE, wire.Named(ref, entry.id))
            picker.offer(await picks())
            self.remarks.say(f"Removed: {entry.text}")

        actions = {"delete": self.action("remove", remove, stays=True)}
        picker = Picker("Permissions", await picks(), actions, remark=_EXPLAINING)
        self.dialogs.open(picker)


def _pick(entry: PermissionEntry, column: int, cwd: str) -> Pick:
    waiting = "" if entry.in_force else "not in force until /trust confirms it · "
    line = (
        (f"{entry.action:7}", _ACTION_ROLES[entry.action]),
        *padded([(entry.text, "")], column),
        (f"  {waiting}", "warning"),
        (entry.source.removeprefix(f"{cwd}/"), "muted"),
    )
    detail = ((entry.text, "code"), (f"\n{waiting}", "warning"), (entry.source, "muted"))
    return Pick(repr(entry), line, f"{entry.action} {entry.text} {entry.source}", detail)
