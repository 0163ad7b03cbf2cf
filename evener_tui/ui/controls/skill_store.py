"""Adding, updating, syncing and removing skills. `/skills` takes the words of `evener-tui skill`."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import cast

from msgspec.structs import replace

from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.review import Scope
from evener_tui.protocol.skill_store import AddedSkill, SkillAction, SkillOffer, SkillsReview
from evener_tui.text import counted, without_credentials
from evener_tui.ui.controls.project import ProjectControls
from evener_tui.ui.controls.skill_editing import scope_picks
from evener_tui.ui.controls.store_progress import StoreControls
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.view.skill_offers import STATE_ROLES, offer_heading, offer_parts, origin_of, state_of
from evener_tui.view.styled import padded
from evener_tui.widgets.dialog import Dialog, Field
from evener_tui.widgets.form import Form, FormRow
from evener_tui.widgets.pager import Choice, Pager
from evener_tui.widgets.picker import Action, Pick, Picker

_USAGE = "/skills takes add SOURCE [--skill NAME], update [NAME], sync, remove NAME [--keep-files] or list; and --user."
_ADD_ROW = "+ add"
# By action: what its key is called, and what it does, given the folder.
_ACTIONS: dict[SkillAction, tuple[str, str]] = {
    "add": ("add", "The files are copied to {}. Nothing is run."),
    "update": ("update", "The new files replace those in {}."),
    "sync": ("restore", "The lock's files are copied to {}. Nothing is run."),
    "remove": ("remove", "Its folder in {} is deleted."),
    "unlock": ("unlock", "It leaves the lock, and its files in {} are yours."),
}


class SkillStoreControls(StoreControls):
    project: ProjectControls
    changed: Callable[[], Awaitable[None]] | None = None  # told after each change
    _picker: Picker | None = None
    _added: dict[str, AddedSkill] = {}  # by the value of its row

    async def run(self, typed: str) -> None:
        try:
            words = shlex.split(typed)
        except ValueError:
            raise Problem(_USAGE) from None
        scope: Scope | None = "user" if "--user" in words else None
        action, *rest = [word for word in words if word not in ("--user", "--keep-files")] or [""]
        names = []
        while "--skill" in rest[:-1]:
            at = rest.index("--skill")
            names.append(rest[at + 1])
            del rest[at : at + 2]
        match action, rest:
            case "list", []:
                await self.show()
            case "add", []:
                self._ask_for_scope()
            case "add", [source]:
                self._start("add", scope, names, source)
            case ("update" | "sync", _) | ("remove", [_, *_]):
                keeps = action == "remove" and "--keep-files" in words
                self._start("unlock" if keeps else cast(SkillAction, action), scope, names + rest)
            case _:
                raise Problem(_USAGE)

    async def show(self) -> None:
        def choose(value: str) -> None:
            if value == _ADD_ROW:
                self._ask_for_scope()
            else:
                self._read(self._added[value])

        def for_its_lock(action: SkillAction, value: str) -> None:
            self._start(action, self._added[value].scope if value in self._added else None)

        actions = {
            "enter": Action("open", choose, stays=True),
            "ctrl+r": Action("update all", partial(for_its_lock, "update"), stays=True),
            "ctrl+s": Action("sync", partial(for_its_lock, "sync"), stays=True),
        }
        host = self.conversation.host
        self._picker = Picker(f"Added skills on {host}" if host else "Added skills", (), actions)
        await self._read_list(self._picker)
        self.dialogs.open(self._picker)

    async def _read_list(self, picker: Picker) -> None:
        found = await self.conversation.call(wire.SKILLS_ADDED, wire.Target(self.conversation.cwd))
        self._added = {f"{each.name} {each.scope}": each for each in found.skills}
        column = min(self.dialogs.width * 3 // 8, max((len(each.name) for each in found.skills), default=0))
        picks = []
        for value, each in self._added.items():
            state = (f"  {each.state:11}", STATE_ROLES[each.state])
            line = (*padded([(each.name, "")], column), state, (f"{each.scope:9}{each.source}", "muted"))
            picks.append(
                Pick(value, line, detail=((f"From {origin_of(each)}. ", "muted"), (state_of(each), "warning")))
            )
        about = "From a git repository or a folder, such as anthropics/skills. You see them before anything is copied."
        picker.offer([Pick(_ADD_ROW, (("+ Add skills", "accent"),), detail=((about, "muted"),)), *picks])
        has_both = len({each.scope for each in found.skills}) > 1
        which = "On a `user` row, update all and sync act on your own skills." if has_both else ""
        picker.remark = " ".join(found.problems) or which

    def _read(self, skill: AddedSkill) -> None:
        def choice(label: str, action: SkillAction) -> Choice:
            return label, partial(self._start, action, skill.scope, [skill.name])

        parts = [Text.of(f"From {origin_of(skill)}"), Text.of(state_of(skill), "warning")]
        choices = {"u": choice("update", "update"), "r": choice("remove", "remove")}
        choices["k"] = choice("keep as my own", "unlock")
        if skill.state in ("missing", "outdated"):
            choices["s"] = choice("sync", "sync")
        self.dialogs.open(Pager(f"{skill.name} · {skill.state}", parts, choices))

    def _ask_for_scope(self) -> None:
        def ask(scope: str) -> None:
            self._ask_for_source("user" if scope == "user" else "project")

        self.dialogs.open(Picker("Add skills, for", scope_picks(), {"enter": Action("choose", ask)}))

    def _ask_for_source(self, scope: Scope) -> None:
        def submit() -> None:
            if text := source.draft.expanded().strip():
                self._start("add", scope, source=text, form=form)

        source, host = Field(), self.conversation.host
        row = FormRow("Source", source, "owner/repo, a git URL, or a folder" + (f" on {host}" if host else ""))
        remark = "Add #REF for a branch, tag or commit. You see it all before you agree."
        form = Form("Add skills", [row], remark, submit, "look")
        self.dialogs.open(form)

    def _start(
        self,
        action: SkillAction,
        scope: Scope | None,
        names: Sequence[str] = (),
        source: str = "",
        form: Dialog | None = None,
    ) -> None:
        self.tasks.start(
            self._review(wire.ReviewSkills(action, self.conversation.cwd, scope, source, tuple(names)), form)
        )

    async def _review(self, request: wire.ReviewSkills, form: Dialog | None) -> None:
        """If it fails the form stays open, so that a mistake can be mended."""
        title = f"{request.action.capitalize()} {without_credentials(request.source) or ' '.join(request.names)}"
        review = await self._watching(title.strip(), wire.SKILLS_REVIEW, request)
        if form:
            form.closed = True
        if request.action == "add" and len(review.offers) > 1:
            self._choose(request, review)
        elif review.offers:
            self._confirm(request, review)
        else:
            said = [Text.of(each) for each in review.unchanged or ["No skill has been added."]]
            parts = _refusals(review)
            if review.unchanged or not review.refused:
                parts += said
            self.dialogs.open(Pager(f"Nothing to {_ACTIONS[request.action][0]}", parts))

    def _choose(self, request: wire.ReviewSkills, review: SkillsReview) -> None:
        marked: set[str] = set()

        def picks() -> list[Pick]:
            return [_offer_row(each, each.name in marked) for each in review.offers]

        def mark(name: str) -> None:
            marked.symmetric_difference_update({name})
            picker.offer(picks())

        def mark_all(_: str) -> None:
            if len(marked) == len(review.offers):
                marked.clear()
            else:
                marked.update(each.name for each in review.offers)
            picker.offer(picks())

        def read(name: str) -> None:
            chosen = tuple(each for each in review.offers if each.name in (marked or {name}))
            self._confirm(request, replace(review, offers=chosen), picker)

        actions = {
            "enter": Action("review", read, stays=True),
            "tab": Action("mark", mark, stays=True),
            "ctrl+x": Action("mark all", mark_all, stays=True),
        }
        others = [(len(review.unchanged), "already added"), (len(review.refused), "refused: the review says why")]
        remark = " · ".join(f"{count} {what}" for count, what in others if count)
        picker = Picker("Which skills?", picks(), actions, remark=remark)
        self.dialogs.open(picker)

    def _confirm(self, request: wire.ReviewSkills, review: SkillsReview, picker: Picker | None = None) -> None:
        names = tuple(each.name for each in review.offers)

        async def change() -> None:
            if picker:
                picker.closed = True
            done = await self._watching(title, wire.SKILLS_CHANGE, wire.ChangeSkills(request.operation_id, names))
            self.current.transcript.note("skills", " ".join(done.lines))
            await self.project.take_up_changes()
            if self._picker:
                await self._read_list(self._picker)
            if self.changed:
                await self.changed()

        verb, effect = _ACTIONS[request.action]
        title = f"{verb.capitalize()} {names[0] if len(names) == 1 else counted(len(names), 'skill')}"
        parts = [Text.of(f"{effect.format(review.folder)} {review.note}", "muted"), *_refusals(review)]
        parts += [part for each in review.offers for part in (GAP, *offer_parts(each))]
        self.dialogs.open(Pager(f"{title}?", parts, {"y": (verb, lambda: self.tasks.start(change()))}))


def _offer_row(offer: SkillOffer, is_marked: bool) -> Pick:
    line = (("[x] ", "accent") if is_marked else ("[ ] ", "muted"), *offer_heading(offer))
    return Pick(offer.name, line, detail=((offer.description, "muted"),))


def _refusals(review: SkillsReview) -> list[Part]:
    return [Text(((each, ""),), (("✗ ", "error"),)) for each in review.refused]
