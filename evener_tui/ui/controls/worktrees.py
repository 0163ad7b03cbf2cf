"""`/worktrees`: applying tasks' worktrees to the checkout, undoing that, and removing them."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.worktrees import COMMITS_STAY, WorktreeRow
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.view.rewinds import diff_sections
from evener_tui.view.worktrees import holdings
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Pick, Picker


class WorktreeControls(ControlGroup):
    async def show(self, typed: Draft) -> None:
        actions = {"apply": self._preview, "undo": self._preview_undo, "remove": self._ask_to_remove}
        match typed.expanded().split():
            case []:
                await self._list()
            case [action, name] if action in actions:
                await actions[action](name)
            case _:
                raise Problem("/worktrees takes `apply`, `undo` or `remove`, and a name. Alone, it lists them.")

    async def _rows(self) -> tuple[WorktreeRow, ...]:
        return (await self.conversation.call(wire.WORKTREE_LIST, wire.InFolder(self.conversation.checkout))).worktrees

    async def _list(self) -> None:
        if not (rows := await self._rows()):
            raise Problem("There are no worktrees here. /worktree NAME sets up a session in a new one.")
        width, follower = max(len(row.name) for row in rows), self.conversation.follower
        picks = [
            Pick(
                row.name,
                (
                    (f"{row.name:{width}}  ", ""),
                    (f"{row.state:7}  ", "good" if row.state == "live" else "muted"),
                    (holdings(row), "error" if row.problem else "muted"),
                ),
                detail=((f"The branch {row.branch}, in {row.path}", "muted"),),
            )
            for row in rows
        ]
        actions = {
            "enter": self.action("preview and apply", self._preview),
            "ctrl+z": self.action("undo", self._preview_undo),
            "ctrl+x": self.action("remove", self._ask_to_remove),
        }
        self.dialogs.open(Picker("Worktrees", picks, actions, current=follower.thread.worktree if follower else None))

    async def _preview_undo(self, name: str) -> None:
        await self._preview(name, undo=True)

    async def _preview(self, name: str, *, undo: bool = False) -> None:
        conversation = self.conversation
        preview = await conversation.call(
            wire.WORKTREE_PREVIEW, wire.ApplyWorktree(conversation.checkout, name=name, undo=undo)
        )

        async def apply() -> None:
            request = wire.ApplyWorktree(conversation.checkout, name=name, undo=undo, digest=preview.digest)
            outcome = await conversation.call(wire.WORKTREE_APPLY, request)
            self._report([*outcome.lines, *([f"To take it back: /worktrees undo {name}"] if outcome.can_undo else [])])

        if preview.conflicts:
            title = f"{name} cannot be {'undone' if undo else 'applied'}: conflicts"
            advice = "Nothing was changed. Make these files agree, in the checkout or in the worktree, and try again."
            self.dialogs.open(Pager(title, _listed(advice, preview.conflicts)))
        elif preview.diffs.files:
            first, *others = await asyncio.to_thread(diff_sections, preview.diffs)
            go = {"enter": self.choice("undo" if undo else "apply", apply)}
            self.dialogs.open(Pager(preview.summary, first, go, files=others))
        else:
            await apply()

    async def _ask_to_remove(self, name: str) -> None:
        row = next((row for row in await self._rows() if row.name == name and row.state != "live"), None)
        work = row.own_work if row else ()

        async def remove() -> None:
            request = wire.RemoveWorktree(self.conversation.checkout, name=name, discard=bool(work))
            self._report((await self.conversation.call(wire.WORKTREE_REMOVE, request)).lines)

        if not work:
            await remove()
            return
        go = {"ctrl+d": self.choice("save it under a ref, and remove", remove)}
        why = f"{COMMITS_STAY} " if row and row.can_undo and row.commits else ""
        listing = _listed(f"{why}It holds work that is nowhere else:", work)
        self.dialogs.open(Pager(f"{name} was not removed", listing, go))

    def _report(self, lines: Sequence[str]) -> None:
        """In the transcript, where a ref's name stays in sight."""
        self.current.transcript.note("worktree", "\n".join(lines))
        self.remarks.redraw()


def _listed(lead: str, lines: Sequence[str]) -> list[Part]:
    return [Text.of(lead), GAP, *(Text(((line, ""),), (("  ", ""),)) for line in lines)]
