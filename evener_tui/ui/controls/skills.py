"""`/skills`: every skill, hidden and broken ones too, with its state and diagnostics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from evener_tui.client.draft import Chip, Draft
from evener_tui.client.tasks import Tasks
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.catalog import Diagnostic, Inventory, SkillInfo
from evener_tui.protocol.reports import SkillReport
from evener_tui.text import counted, one_line, short_number
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.composer.editor import Editor
from evener_tui.view.parts import GAP, Part, Text, verbatim
from evener_tui.view.styled import Line, padded
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action, Pick, Picker

_STATE_ROLES = {"present": "good", "dropped": "warning", "permanent": "good", "never_loaded": "muted"}


class SkillList(Struct, frozen=True):
    current: Current
    dialogs: Dialogs
    typeahead: Typeahead
    tasks: Tasks
    editor: Editor

    async def show(self, _: Draft) -> None:
        conversation = self.current.conversation
        ref, inventory = conversation.ref, conversation.setup.diagnostics
        reports: dict[str, SkillReport] = {}
        diagnostics: dict[str, list[Diagnostic]] = defaultdict(list)

        async def picks() -> list[Pick]:
            reports.update(
                {each.name: each for each in (await conversation.call(wire.SKILL_LIST, wire.OnThread(ref))).skills}
            )
            diagnostics.clear()
            for each in inventory.skill_diagnostics:
                diagnostics[each.name if each.name and each.name in reports else each.source].append(each)
            return _picks(reports, inventory, diagnostics, self.dialogs.width)

        async def read(name: str) -> None:
            parts: list[Part] = [Text(_said(each)) for each in diagnostics[name]]
            if name in reports:
                lines = (await conversation.call(wire.SKILL_READ, wire.Named(ref, name))).lines
                text = "\n".join(lines[lines[0] in map(str, diagnostics[name]) :]).lstrip("\n")
                parts += [*[GAP] * bool(parts), *verbatim(text)]
            self.dialogs.open(Pager(name, parts))

        def invoke(name: str) -> None:
            if not any(each.name == name and each.available and each.user_invocable for each in inventory.skills):
                raise Problem(f"{name} cannot be selected: it is unavailable, or only the model may load it.")
            self.editor.place(self.editor.cursor, Chip("skill", name))

        async def pin(name: str) -> None:
            await conversation.call(wire.SKILL_PIN, wire.Pin(ref, name, not (name in reports and reports[name].pinned)))
            picker.offer(await picks())

        actions = {
            "enter": Action("read", lambda name: self.typeahead.hold_keys_during(read(name)), stays=True),
            "tab": Action("invoke", invoke),
            "ctrl+x": Action("pin or unpin", lambda name: self.tasks.start(pin(name)), stays=True),
        }
        picker = Picker("Skills", await picks(), actions)
        self.dialogs.open(picker)


def _said(diagnostic: Diagnostic) -> Line:
    return (f"{diagnostic.category}: ", "muted" if diagnostic.advisory else "warning"), (str(diagnostic), "")


def _picks(
    reports: dict[str, SkillReport], inventory: Inventory, diagnostics: dict[str, list[Diagnostic]], width: int
) -> list[Pick]:
    infos = {each.name: each for each in inventory.skills}
    column = min(width * 3 // 8, max(map(len, reports), default=0))
    skills = [_skill(report, infos.get(name), diagnostics.get(name, ()), column) for name, report in reports.items()]
    others = [
        Pick(source, ((f"{found[0].category.replace('_', ' ')}: ", "warning"), (source, "")), detail=_said(found[0]))
        for source, found in diagnostics.items()
        if source not in reports
    ]
    return skills + others


def _skill(report: SkillReport, info: SkillInfo | None, diagnostics: Sequence[Diagnostic], column: int) -> Pick:
    problems = [each for each in diagnostics if not each.advisory]
    marks = {
        ("unavailable", "error"): bool(report.detail),
        ("reloads with the next message", "good"): report.reloading,
        ("changed", "warning"): report.changed,
        ("pinned", "accent"): report.pinned,
        ("user only", "muted"): bool(info and info.disable_model_invocation),
        ("model only", "muted"): bool(info and not info.user_invocable),
        (f"~{short_number(report.tokens)} tokens", "muted"): bool(report.tokens),
        (counted(len(diagnostics), "note"), "warning" if problems else "muted"): bool(diagnostics),
    }
    line = (
        *padded([(report.name, "")], column),
        (f"  {report.state.replace('_', ' ')}", _STATE_ROLES[report.state]),
        *((f" · {text}", role) for (text, role), applies in marks.items() if applies),
    )
    about = ((report.detail, "warning"),) if report.detail else ((one_line(report.description, 400), "muted"),)
    return Pick(report.name, line, detail=_said(problems[0]) if problems else about)
