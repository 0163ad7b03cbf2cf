"""`/add-dir` and `/memory`: the further folders that the model works in, and the files that always instruct it."""

from __future__ import annotations

import os

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import MemoryFile
from evener_tui.text import short_number
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.controls.project import ProjectControls
from evener_tui.ui.external_editor import ExternalEditor
from evener_tui.widgets.picker import Pick, Picker

_STATES = {
    "scoped": "given for some paths",
    "new": "not written yet",
    "untrusted": "not given until /trust",
    "unused": "not given: blank or unreadable",
}


class FolderControls(ControlGroup):
    external_editor: ExternalEditor
    project: ProjectControls

    async def add(self, typed: Draft) -> None:
        conversation, name = self.conversation, typed.expanded().strip()
        if not name:
            self._list_added()
            return
        if name[0] == name[-1] and name[0] in "'\"":
            name = name[1:-1]
        folder = (await conversation.call(wire.FOLDER_ADD, wire.Named(conversation.ref, name))).lines[0]
        is_auto = conversation.status and conversation.status.permissions == "auto"
        limit = " In auto, a command that writes there asks, since /undo would not see all of it." if is_auto else ""
        said = f"Added {self._short(folder)}: the model reads and edits it as it does the project.{limit}"
        self.current.transcript.note("folder", said)

    def _list_added(self) -> None:
        conversation = self.conversation
        if not conversation.options.added_dirs:
            raise Problem("Give the folder after it, as in /add-dir ../library.")

        async def remove(folder: str) -> None:
            await conversation.call(wire.FOLDER_REMOVE, wire.Named(conversation.ref, folder))
            self.current.transcript.note("folder", f"{self._short(folder)} is no longer added.")

        picks = [Pick(each, ((self._short(each), ""),)) for each in conversation.options.added_dirs]
        actions = {"delete": self.action("remove", remove)}
        self.dialogs.open(Picker("Added folders", picks, actions, remark="/add-dir PATH adds another."))

    async def show_memory(self, _: Draft) -> None:
        files = (await self.conversation.call(wire.MEMORY_LIST, wire.OnThread(self.conversation.ref))).files
        remark = "The model gets these with every request."
        actions = {"enter": self.action("edit", self._edit)}
        self.dialogs.open(Picker("Standing instructions", list(map(self._pick, files)), actions, remark=remark))

    def _pick(self, file: MemoryFile) -> Pick:
        state = _STATES.get(file.state) or f"~{short_number(file.tokens)} tokens"
        scope = " · for all your projects" if file.is_users else ""
        role = "warning" if file.state in ("untrusted", "unused") else "muted"
        return Pick(file.path, ((self._short(file.path), ""), (scope, "muted"), (f" · {state}", role)))

    async def _edit(self, path: str) -> None:
        conversation = self.conversation
        ref = conversation.ref
        await self.external_editor.edit_file(path, wire.MEMORY_OPEN, wire.MEMORY_SAVE, self.project.take_up_changes)
        files = (await conversation.call(wire.MEMORY_LIST, wire.OnThread(ref))).files
        if any(each.path == path and each.state == "untrusted" for each in files):
            self.remarks.say(f"The model gets {self._short(path)} once you /trust this project.")

    def _short(self, path: str) -> str:
        conversation, home = self.conversation, os.path.expanduser("~")
        path = path.removeprefix(f"{conversation.cwd}/")
        return f"~{path.removeprefix(home)}" if not conversation.host and path.startswith(f"{home}/") else path
