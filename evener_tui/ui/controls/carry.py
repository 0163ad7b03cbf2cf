"""`/carry`: what would go to the session's host, and the answer for that host."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.text import counted
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.widgets.pager import Choice, Pager

if TYPE_CHECKING:
    from evener_tui.client.carry.packing import Belonging

_INDENT = (("  ", ""),)


class CarryControls(ControlGroup):
    async def show(self, _: Draft) -> None:
        conversation = self.conversation
        host, courier = conversation.host, conversation.courier
        if not host:
            raise Problem("This session runs here, so it has your skills already. /carry is for --host.")
        if courier is None:
            raise Problem(f"No session is open on {host} yet.")
        from evener_tui.client.carry.packing import pack

        async def answer(said: str, *, carries: bool, deletes: bool) -> None:
            conversation.links.carries_to.discard(host)
            await courier.answer(carries=carries, deletes=deletes)
            self.current.transcript.note("carry", said)

        def choice(label: str, said: str, *, carries: bool = False, deletes: bool = False) -> Choice:
            return label, lambda: self.tasks.start(answer(said, carries=carries, deletes=deletes))

        choices = {
            "y": choice("always carry", f"Your own files now go with you to {host}.", carries=True),
            "n": choice("stop" if courier.is_on else "never", f"Nothing more is carried to {host}."),
        }
        if courier.laptop:
            choices["d"] = choice("stop, and delete the copies", f"Your copies on {host} are deleted.", deletes=True)
        title = f"You carry these to {host}" if courier.is_on else f"Carry these to {host}?"
        self.dialogs.open(Pager(title, list(_parts(await asyncio.to_thread(pack))), choices))


def _parts(mine: list[Belonging]) -> Iterator[Part]:
    yield Text.of("Later edits and additions follow by themselves. Keys, settings, hooks and servers never go.")
    going = [each for each in mine if not each.stays_because]
    staying = [(each.label, each.stays_because) for each in mine if each.stays_because]
    staying += [
        (f"{name} of {each.label}", f"{why.capitalize()}.") for each in going for name, why in each.left_out.items()
    ]
    if staying:
        yield from (GAP, Text.of("Stays here", "warning"))
        yield from (Text(((label, "bold"), (f"  {why}", "")), _INDENT) for label, why in staying)
    yield from (GAP, Text.of("Goes" if going else "You have nothing here that could go.", "accent"))
    column = min(30, max((len(each.label) for each in going), default=0))
    for each in going:
        kind = "instructions" if each.kind == "AGENTS.md" else each.kind
        size = f"{counted(len(each.parcel.files), 'file')}, {-(-each.parcel.size // 1000):,} KB"
        yield Text(((f"{each.label:{column}}", "bold"), (f"  {kind:12}  {size}", "muted")), _INDENT)
