"""`/diff`, `/undo`, `/redo` and `/rewind`: seeing what the agent changed, and taking it back."""

from __future__ import annotations

import asyncio

from msgspec.structs import replace

from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.client.unsent import Unsent
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.changes import RewindPreview
from evener_tui.text import counted
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.composer.editor import Editor
from evener_tui.view.rewinds import diff_sections
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Pick, Picker
from evener_tui.widgets.rewind_dialog import RewindDialog

# What Tab goes on to, by whether the files and the conversation go back.
_NEXT_SCOPE = {
    (True, True): ("only the files", True, False),
    (True, False): ("only the conversation", False, True),
    (False, True): ("both", True, True),
}


class RewindControls(ControlGroup):
    editor: Editor
    unsent: Unsent
    _returned: tuple[str, Draft] | None = None  # the session last rewound, and the draft that held only its inputs

    async def diff(self, typed: Draft) -> None:
        scope = typed.expanded().strip() or "turn"
        if scope not in ("turn", "session"):
            raise Problem("/diff takes `turn` or `session`.")
        conversation, other = self.conversation, "session" if scope == "turn" else "turn"
        diffs = await conversation.call(wire.DIFF_READ, wire.ReadDiff(conversation.ref, scope == "session"))
        first, *others = await asyncio.to_thread(diff_sections, diffs)
        label = {"turn": "the last turn", "session": "this session"}
        switch = {"tab": (label[other], lambda: self.typeahead.hold_keys_during(self.diff(Draft(other))))}
        self.dialogs.open(Pager(f"What {label[scope]} changed", first, switch, files=others))

    async def undo(self, _: Draft) -> None:
        await self._preview(wire.RewindChoice())

    async def redo(self, _: Draft) -> None:
        await self._preview(wire.RewindChoice(redo=True))

    async def rewind(self, _: Draft) -> None:
        conversation = self.conversation
        points = (await conversation.call(wire.REWIND_LIST, wire.OnThread(conversation.ref))).points
        if not points:
            raise Problem("There is no turn to take back.")
        picks = [
            Pick(
                each.input_id,
                (
                    (f"{counted(each.files, 'file') if each.files else 'no files':9} ", "muted"),
                    ("» " if each.steering else "", "prompt"),
                    (each.title, ""),
                ),
                each.title,
            )
            for each in points
        ]
        choose = self.action("preview", lambda key: self._preview(wire.RewindChoice(key)))
        self.dialogs.open(Picker("Go back to before", picks, {"enter": choose}, current=picks[-1].value))

    async def _preview(self, choice: wire.RewindChoice) -> None:
        conversation = self.conversation
        preview = await conversation.call(wire.REWIND_PREVIEW, wire.PreviewRewind(conversation.ref, choice))

        def go(added: tuple[str, ...]) -> None:
            """Ctrl+C must not cancel the call: the session would go on, and its input would not come back."""
            starting = self.tasks.start(self._start(replace(choice, added=added), preview))
            self.typeahead.hold_keys_until(asyncio.shield(starting))

        other_scope = None
        if not choice.redo:
            label, files, talk = _NEXT_SCOPE[choice.files, choice.conversation]
            narrowed = replace(choice, files=files, conversation=talk)
            other_scope = (label, lambda: self.typeahead.hold_keys_during(self._preview(narrowed)))
        verb = "redo" if choice.redo else "rewind" if choice.input_id else "undo"
        self.dialogs.open(await asyncio.to_thread(RewindDialog, preview, verb, go, other_scope))

    async def _start(self, choice: wire.RewindChoice, preview: RewindPreview) -> None:
        conversation = self.conversation
        await conversation.call(
            wire.REWIND_START, wire.StartRewind(conversation.ref, choice=choice, digest=preview.digest)
        )
        if choice.redo and self._returned == (conversation.ref, self.editor.draft):
            self.editor.set(Draft())  # those inputs are in the conversation again, and Enter would repeat them
        was_empty = not self.editor.draft
        for items in preview.inputs:
            self.editor.set(self.editor.draft.merged(from_items(items)))
        self._returned = (conversation.ref, self.editor.draft) if was_empty else None
        self.current.reading.viewport.top = None
        if preview.inputs:
            self.remarks.say("Your input is back in the composer. To reverse this, choose /redo in F2.")
        await self.unsent.save()
