"""`/resume` without an id: finding a stored session, and renaming or deleting it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from evener_tui.client.tasks import Work
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.view.parts import Text
from evener_tui.view.rewinds import deletion_question
from evener_tui.widgets.dialog import Field
from evener_tui.widgets.form import Form, FormRow
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action
from evener_tui.widgets.session_picker import SessionPicker


class SessionList:
    """One for each time that the list is opened."""

    def __init__(self, group: ControlGroup, own_id: str, resume: Callable[[str], Work]) -> None:
        self._call, self._dialogs, self._hold = group.conversation.call, group.dialogs, group.typeahead.hold_keys_during
        self._tasks, self._remarks, self._rename = group.tasks, group.remarks, group.conversation.rename
        self._asking: asyncio.Task[bool] | None = None
        actions = {
            "enter": group.action("resume", resume),
            "ctrl+r": Action("rename", self._ask_for_name, stays=True),
            "ctrl+x": group.action("delete", self._ask_to_delete, stays=True),
        }
        self._picker = SessionPicker(group.conversation.cwd, own_id, actions, self._ask_soon)

    async def open(self, search: str = "") -> None:
        await self._refresh()
        if not self._picker.threads:
            raise Problem("There are no stored sessions yet.")
        if search:
            self._picker.begin_with(search)
        self._dialogs.open(self._picker)

    async def _refresh(self) -> None:
        self._picker.show((await self._call(wire.THREAD_LIST, wire.Nothing())).threads)
        self._ask_soon()

    def _ask_soon(self) -> None:
        if self._asking is None or self._asking.done():
            self._asking = self._tasks.start(self._ask())

    async def _ask(self) -> None:
        """One question at a time, about whatever is typed and highlighted by then."""
        picker = self._picker
        while not picker.closed and (picker.unsearched or picker.unseen):
            if text := picker.unsearched:
                found: tuple[wire.Thread, ...] = ()
                with self._tasks.reporting_errors():
                    found = (await self._call(wire.THREAD_SEARCH, wire.Search(text[:1000]))).threads
                picker.searched(text, found)
            else:
                ref = picker.unseen
                picker.glimpses[ref] = ()
                with suppress(wire.WireError):  # the row is still of use without it
                    picker.glimpses[ref] = (await self._call(wire.THREAD_GLIMPSE, wire.OnThread(ref))).said
            self._remarks.redraw()

    def _ask_for_name(self, ref: str) -> None:
        field = Field()

        async def rename() -> None:
            await self._rename(ref, field.draft.text)
            form.closed = True
            await self._refresh()

        row = FormRow("Name", field, self._picker.threads[ref].title)
        form = Form("Rename the session", [row], "", lambda: self._tasks.start(rename()), submitting="rename")
        self._dialogs.open(form)

    async def _ask_to_delete(self, ref: str) -> None:
        thread = self._picker.threads[ref]
        if thread.live:
            raise Problem("A live session cannot be deleted. End it first.")

        async def delete() -> None:
            await self._call(wire.THREAD_DELETE, wire.OnThread(ref))
            await self._refresh()

        copies = (await self._call(wire.THREAD_GLIMPSE, wire.OnThread(ref))).saved_copies
        question = Text.of(deletion_question(thread.title or thread.id, copies))
        self._dialogs.open(Pager("Delete", [question], {"ctrl+x": ("delete it", lambda: self._hold(delete()))}))
