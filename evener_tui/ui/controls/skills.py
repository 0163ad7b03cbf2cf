"""`/skills`: every skill, hidden and broken ones too, with its state, findings and uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from evener_tui.client.draft import Chip, Draft
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.authoring import SkillSurvey, Uses
from evener_tui.protocol.catalog import Diagnostic, Inventory, SkillInfo
from evener_tui.protocol.checks import CheckHistory
from evener_tui.protocol.reports import SkillReport
from evener_tui.text import counted, one_line, short_number
from evener_tui.ui.controls.group import ControlGroup
from evener_tui.ui.controls.skill_editing import SkillEditing
from evener_tui.ui.controls.skill_store import SkillStoreControls
from evener_tui.view.composer.editor import Editor
from evener_tui.view.parts import GAP, Part, Text, verbatim
from evener_tui.view.styled import Line, padded
from evener_tui.widgets.pager import Pager
from evener_tui.widgets.picker import Action, Pick, Picker

_STATE_ROLES = {"present": "good", "dropped": "warning", "permanent": "good", "never_loaded": "muted"}


class SkillList(ControlGroup):
    editor: Editor
    editing: SkillEditing

    async def show(self, arguments: Draft) -> None:
        if not arguments.is_blank():
            await SkillStoreControls(*self.common, self.editing.project).run(arguments.expanded())
            return
        conversation = self.conversation
        ref, rows = conversation.ref, _Rows()

        async def refresh(name: str | None = None) -> None:
            """The survey reads every journal, so the list does not wait for it."""
            listed = (await conversation.call(wire.SKILL_LIST, wire.OnThread(ref))).skills
            rows.reports, rows.inventory = {each.name: each for each in listed}, conversation.setup.diagnostics
            picker.offer(rows.picks(self.dialogs.width), name)
            self.tasks.start(survey())

        async def survey() -> None:
            rows.survey = await conversation.call(wire.SKILL_SURVEY, wire.OnThread(ref))
            picker.offer(rows.picks(self.dialogs.width))

        async def read(name: str) -> None:
            found = rows.findings()[name]
            parts: list[Part] = [Text(_said(each)) for each in found]
            parts += map(_history, rows.survey.checks.get(name, ()))
            if name in rows.reports:
                lines = (await conversation.call(wire.SKILL_READ, wire.Named(ref, name))).lines
                text = "\n".join(lines[lines[0] in map(str, found) :]).lstrip("\n")
                parts += [GAP, *verbatim(text)] if parts else verbatim(text)
            self.dialogs.open(Pager(name, parts))

        def invoke(name: str) -> None:
            if not any(each.name == name and each.available and each.user_invocable for each in rows.inventory.skills):
                raise Problem(f"{name} cannot be selected: it is unavailable, or only the model may load it.")
            self.editor.place(self.editor.cursor, Chip("skill", name))

        async def pin(name: str) -> None:
            await conversation.call(wire.SKILL_PIN, wire.Pin(ref, name, not rows.report(name).pinned))
            await refresh()

        def draft_checks(name: str) -> None:
            self.tasks.start(self.editing.draft_checks(rows.report(name).name, refresh))

        def switch(name: str) -> None:
            self.editing.choose_switch(name, rows.report(name).switch, refresh)

        store = SkillStoreControls(*self.common, self.editing.project, refresh)
        actions = {
            "enter": self.action("read", read, stays=True),
            "tab": Action("invoke", invoke),
            "ctrl+x": Action("pin or unpin", lambda name: self.tasks.start(pin(name)), stays=True),
            "ctrl+g": self.action("edit", lambda name: self.editing.edit(name, refresh), stays=True),
            "ctrl+o": Action("new", lambda _: self.editing.create(refresh), stays=True, needs_row=False),
            "ctrl+s": Action(
                "add, update", lambda _: self.typeahead.hold_keys_during(store.show()), stays=True, needs_row=False
            ),
            "ctrl+r": Action("draft checks", draft_checks, stays=True),
            "ctrl+t": Action("turn on or off", switch, stays=True),
        }
        picker = Picker("Skills", (), actions)
        await refresh()
        self.dialogs.open(picker)


class _Rows:
    def __init__(self) -> None:
        self.reports: dict[str, SkillReport] = {}
        self.inventory, self.survey = Inventory(), SkillSurvey()

    def report(self, name: str) -> SkillReport:
        if name not in self.reports:
            raise Problem("That row is not a skill.")
        return self.reports[name]

    def findings(self) -> dict[str, list[Diagnostic]]:
        """By a skill's name or, for what belongs to no skill, by source. The gravest is first."""
        found: dict[str, list[Diagnostic]] = defaultdict(list)
        for each in sorted((*self.inventory.skill_diagnostics, *self.survey.findings), key=_severity_order):
            found[each.name if each.name and each.name in self.reports else each.source].append(each)
        return found

    def picks(self, width: int) -> list[Pick]:
        infos, findings = {each.name: each for each in self.inventory.skills}, self.findings()
        column = min(width * 3 // 8, max(map(len, self.reports), default=0))
        skills = [
            _skill(report, infos.get(name), findings[name], self.survey, column)
            for name, report in self.reports.items()
        ]
        others = [
            Pick(
                source, ((f"{found[0].category.replace('_', ' ')}: ", "warning"), (source, "")), detail=_said(found[0])
            )
            for source, found in findings.items()
            if source not in self.reports
        ]
        return skills + others


def _severity_order(diagnostic: Diagnostic) -> tuple[bool, bool]:
    return diagnostic.advisory, not diagnostic.suggestion


def _said(diagnostic: Diagnostic) -> Line:
    return (f"{diagnostic.category}: ", "muted" if diagnostic.advisory else "warning"), (str(diagnostic), "")


def _history(check: CheckHistory) -> Part:
    said = f"met in {check.met} of {counted(check.sessions, 'session')}" if check.sessions else "not judged yet"
    return Text(((f"“{check.quote}”", ""),), ((f"{said} ", "warning" if check.met < check.sessions else "muted"),))


def _skill(
    report: SkillReport, info: SkillInfo | None, findings: Sequence[Diagnostic], survey: SkillSurvey, column: int
) -> Pick:
    uses, checks = survey.uses.get(report.name, Uses()), survey.checks.get(report.name, ())
    missed = [each for each in checks if each.met < each.sessions]
    about_checks = counted(len(checks), "check")
    if missed:
        about_checks = f"{len(checks) - len(missed)} of {about_checks} always met"
    problems, used = [each for each in findings if not each.advisory], uses.by_user + uses.by_model
    marks = {
        ("off", "warning") if report.switch == "off" else ("unavailable", "error"): bool(report.detail),
        ("reloads with the next message", "good"): report.reloading,
        ("changed", "warning"): report.changed,
        ("pinned", "accent"): report.pinned,
        (f"from {info and info.machine}", "muted"): bool(info and info.machine),
        ("user only", "muted"): bool(info and info.disable_model_invocation),
        ("model only", "muted"): bool(info and not info.user_invocable),
        (counted(len(findings), "finding"), "warning" if problems else "muted"): bool(findings),
        (about_checks, "warning" if missed else "muted"): bool(checks),
        (f"used {used:,}×" + (" elsewhere" if report.state == "never_loaded" else ""), "muted"): bool(used),
        (f"~{short_number(report.tokens)} tokens", "muted"): bool(report.tokens),
    }
    line = (
        *padded([(report.name, "")], column),
        (f"  {report.state.replace('_', ' ')}", _STATE_ROLES[report.state]),
        *((f" · {text}", role) for (text, role), applies in marks.items() if applies),
    )
    if problems or report.detail:
        return Pick(report.name, line, detail=_said(problems[0]) if problems else ((report.detail, "warning"),))
    detail = [(f"Selected by you {uses.by_user:,}×, by the model {uses.by_model:,}×. ", "")] if used else []
    detail += [(f"{each.message} ", "warning") for each in findings[:1]]
    return Pick(report.name, line, detail=(*detail, (one_line(report.description, 400), "muted")))
