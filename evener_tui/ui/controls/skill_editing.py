"""What `/skills` changes: creating a skill, editing one, and turning one off. Each ends with a reload."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from evener_tui.protocol import methods as wire
from evener_tui.protocol.catalog import Switch
from evener_tui.protocol.review import Scope
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.controls.project import ProjectControls
from evener_tui.ui.external_editor import ExternalEditor
from evener_tui.view.parts import GAP, Text, verbatim
from evener_tui.widgets.dialog import Field
from evener_tui.widgets.form import Form, FormRow
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action, Pick, Picker
from evener_tui.widgets.progress import ProgressDialog

Changed = Callable[[str], Awaitable[None]]  # told the skill's name after each reload

_SWITCHES: dict[Switch, tuple[str, str]] = {
    "on": ("on", "as its file says"),
    "user_only": ("off for the model", "only you can select it; the model is not told of it"),
    "off": ("off", "nobody can load it"),
}
_SCOPES: dict[Scope, tuple[str, str]] = {
    "project": ("this project", "in its skills folder, to commit and share"),
    "user": ("all my projects", "in your own skills folder"),
}


def _picks(rows: dict[Switch, tuple[str, str]] | dict[Scope, tuple[str, str]]) -> list[Pick]:
    return [Pick(value, ((f"{label:19}", ""), (about, "muted")), label) for value, (label, about) in rows.items()]


def scope_picks() -> list[Pick]:
    return _picks(_SCOPES)


class SkillEditing(ControlGroup):
    external_editor: ExternalEditor
    project: ProjectControls

    def choose_switch(self, name: str, now: Switch, changed: Changed) -> None:
        async def switch(value: str) -> None:
            conversation, chosen = self.conversation, next(each for each in _SWITCHES if each == value)
            await conversation.call(wire.SKILL_SWITCH, wire.SwitchSkill(conversation.ref, name, chosen))
            await self._reload(name, changed)

        actions = {"enter": self.action("choose", switch)}
        remark = "It holds in all your sessions. Text that the model already has stays until a compaction."
        self.dialogs.open(Picker(f"Turn {name} on or off", _picks(_SWITCHES), actions, current=now, remark=remark))

    async def draft_checks(self, name: str, changed: Changed) -> None:
        conversation, waiting = self.conversation, ProgressDialog(f"Drafting checks for {name}")
        waiting.steps = ["The model is reading the skill. Nothing is saved until you have seen them."]
        self.dialogs.open(waiting)
        try:
            draft = await conversation.call(wire.CHECKS_DRAFT, wire.Named(conversation.ref, name))
        finally:
            waiting.closed = True

        async def save() -> None:
            await conversation.call(wire.CHECKS_SAVE, wire.SaveChecks(conversation.ref, name, draft.text))
            self.current.transcript.note("skills", f"Created {draft.path}. It counts from the skill's next use.")
            await changed(name)

        if not waiting.cancelled:
            left_out = [Text.of(f"Left out: {why}", "warning") for why in draft.dropped]
            parts = [*verbatim(draft.text.partition("\n\n")[2]), GAP, *left_out, Text.of(draft.path, "muted")]
            saving = self.choice("save", save)
            self.dialogs.open(Pager(f"Checks for {name}", parts, {"enter": saving}))

    def create(self, changed: Changed) -> None:
        def ask(scope: str) -> None:
            self._ask_for_name("user" if scope == "user" else "project", changed)

        self.dialogs.open(Picker("A new skill, for", scope_picks(), {"enter": Action("choose", ask)}))

    def _ask_for_name(self, scope: Scope, changed: Changed) -> None:
        async def create() -> None:
            conversation = self.conversation
            request = wire.CreateSkill(conversation.ref, name.draft.text, description.draft.expanded(), scope)
            path = (await conversation.call(wire.SKILL_CREATE, request)).path
            form.closed = True
            self.current.transcript.note("skills", f"Created {path}.")
            await self._reload(Path(path).parent.name, changed)
            await self.edit(Path(path).parent.name, changed)

        name, description = Field(), Field()
        rows = [
            FormRow("Name", name, "such as release-notes"),
            FormRow("Description", description, "what it does, and when to use it"),
        ]
        remark = "The description is all that the model sees before it chooses. Next, your editor opens the file."
        title = f"A new skill, for {_SCOPES[scope][0]}"
        form = Form(title, rows, remark, lambda: self.typeahead.hold_keys_during(create()), "create")
        self.dialogs.open(form)

    async def edit(self, name: str, changed: Changed) -> None:
        reload = partial(self._reload, name, changed)
        await self.external_editor.edit_file(name, wire.SKILL_OPEN, wire.SKILL_SAVE, reload)

    async def _reload(self, name: str, changed: Changed) -> None:
        await self.project.take_up_changes()
        await changed(name)
