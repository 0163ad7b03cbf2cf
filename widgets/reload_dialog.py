"""Before a compaction: which skills come back and in what order, which commands and files stay, and the note."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.protocol.reports import Carriable, CompactionChoice, CompactionPlan, SkillReport
from evener_tui.text import one_line, short_number
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line, fit, highlighted, padded, window, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field

_MOVES = {"K": -1, "shift+up": -1, "J": 1, "shift+down": 1}
_CARRYING = "Ticked, it stays as the model got it. Nothing is run or read again."
_STEPS = STEPS | {"k": -1, "j": 1}


def _can_reload(skill: SkillReport) -> bool:
    return skill.availability in ("already_present", "reloadable")


def title_of(plan: CompactionPlan) -> str:
    return "Compact: what should the model keep?" if plan.carriable else "Compact: reload which skills afterwards?"


class ReloadDialog(Dialog):
    def __init__(self, plan: CompactionPlan, done: Callable[[CompactionChoice | None], object]) -> None:
        """`done` gets nothing if the dialog was dismissed."""
        self._plan, self._done = plan, done
        self.title = title_of(plan)
        wanted = {name: at for at, name in enumerate(plan.selection or ())}
        self._skills = sorted(plan.skills, key=lambda skill: (not skill.pinned, wanted.get(skill.name, len(wanted))))
        self._pinned = {skill.name for skill in plan.skills if skill.pinned}
        reloadable = {skill.name for skill in plan.skills if _can_reload(skill)}
        self._ticked = reloadable if plan.selection is None else reloadable & (wanted.keys() | self._pinned)
        self._note = Field(plan.note)
        self._carried: set[str] = set()
        self._count = len(self._skills) + len(plan.carriable)  # the rows: skills, then commands and files
        self._in_note = not self._count
        self._at = 0
        self._page = 1

    def body(self, width: int, height: int) -> list[Line]:
        skills, carriable = self._skills, self._plan.carriable
        about_rows = 2 if height > 7 and self._count else 0
        self._page = room = max(1, height - 3 - about_rows if about_rows else height - 2)
        names = [*(skill.name for skill in skills), *(each.instruction.label for each in carriable)]
        column = min(width // 3, max(map(len, names), default=0))
        lines: list[Line] = []
        for at in window(self._count, self._at, room):
            is_skill = at < len(skills)
            whole = (
                self._row(skills[at], column) if is_skill else self._carriable_row(carriable[at - len(skills)], column)
            )
            row = fit(whole, width - 3)
            lines.append(highlighted(row, width) if at == self._at and not self._in_note else (("   ", ""), *row))
        if about_rows:
            skill = skills[self._at] if self._at < len(skills) else None
            count = f"{self._at + 1} of {self._count} · " if self._count > room else ""
            said = (skill.detail or skill.description) if skill else _CARRYING
            about = wrap([(one_line(count + said, 2 * width - 12), "muted")], width)
            lines += [(), *[*about, ()][:about_rows]]
        note, at = self._note.row("Note to carry forward: ", width, "none")
        lines = lines or [fit([("No skill is loaded, so there is nothing to reload.", "muted")], width)]
        self.caret = (at, len(lines)) if self._in_note else None
        return [*lines, note, fit(self._prediction(), width)][:height]

    def keys(self) -> str:
        if self._in_note:
            return ("Tab list · " if self._count else "") + "Enter compact · Esc cancel"
        if self._at >= len(self._skills):
            return "Space keep it word for word · a all · Tab note · Enter compact · Esc"
        return "Space tick · a all · p pin · J/K order · Tab note · Enter compact · Esc"

    def press(self, key: Key) -> None:
        if key.name in (*CLOSING_KEYS, "enter"):
            self.closed = True
            self._done(self._choice() if key.name == "enter" else None)
        elif key.name in ("tab", "shift+tab"):
            self._in_note = not (self._in_note and self._count)
        elif self._in_note:
            self._note.press(key)
        else:
            self._press_in_list(key.name)

    def paste(self, text: str) -> None:
        self._in_note = True
        self._note.type(text)

    def _press_in_list(self, key: str) -> None:
        if step := _STEPS.get(key) or PAGES.get(key, 0) * self._page:
            self._at = max(0, min(self._count - 1, self._at + step))
        elif key == "a":
            skills = {each.name for each in self._skills if _can_reload(each)}
            others = {each.invocation for each in self._plan.carriable}
            had_all = (self._ticked, self._carried) == (skills, others)
            self._ticked, self._carried = (skills & self._pinned, set()) if had_all else (skills, others)
        elif self._at < len(self._skills):
            self._press_on_skill(key)
        elif key == "space":
            self._carried ^= {self._plan.carriable[self._at - len(self._skills)].invocation}

    def _press_on_skill(self, key: str) -> None:
        skills, skill = self._skills, self._skills[self._at]
        if key in _MOVES:
            to = max(0, min(len(skills) - 1, self._at + _MOVES[key]))
            skills.insert(to, skills.pop(self._at))
        elif key == "space" and _can_reload(skill):
            self._ticked ^= {skill.name}
            self._pinned.discard(skill.name)
        elif key == "p" and (_can_reload(skill) or skill.name in self._pinned):
            self._pinned ^= {skill.name}
            self._ticked |= {skill.name} if _can_reload(skill) else set()
        skills.sort(key=lambda each: each.name not in self._pinned)  # pins are reloaded first
        self._at = skills.index(skill)

    def _choice(self) -> CompactionChoice:
        names = [skill.name for skill in self._skills]
        return CompactionChoice(
            tuple(name for name in names if name in self._ticked),
            self._note.draft.text if self._note.draft != Field(self._plan.note).draft else None,
            tuple(name for name in names if name in self._pinned),
            tuple(each.invocation for each in self._plan.carriable if each.invocation in self._carried),
        )

    def _carriable_row(self, each: Carriable, column: int) -> Line:
        instruction = each.instruction
        box = "[x]" if each.invocation in self._carried else "[ ]"
        said = instruction.kind.replace("_", " ") + ("  stays in the recent tail" if each.stays else "")
        name = padded([(instruction.label, "")], column)
        return (f"{box} ", "bold"), *name, (f" {short_number(instruction.tokens):>5}  ", ""), (said, "muted")

    def _row(self, skill: SkillReport, column: int) -> Line:
        box = "[x]" if skill.name in self._ticked else "[ ]" if _can_reload(skill) else " - "
        cause = skill.detail.partition(":")[0].replace("_", " ")
        marks = {
            ("pinned", "accent"): skill.name in self._pinned,
            ("changed on disk", "warning"): skill.changed,
            ("stays in the recent tail", "muted"): skill.stays,
            ("not in context now", "muted"): skill.availability == "reloadable" and not skill.changed,
            ("only you can invoke it again", "warning"): skill.availability == "requires_user_activation",
            ("permanent", "muted"): skill.availability == "permanent",
            (f"unavailable: {cause}", "error"): skill.availability == "unavailable",
        }
        said = [(f"{text}  ", role) for (text, role), applies in marks.items() if applies]
        cost = short_number(skill.tokens) if skill.tokens else ""
        name = padded([(skill.name, "")], column)
        return (f"{box} ", "bold"), *name, (f" {cost:>5}  ", ""), *said, (one_line(skill.description, 200), "muted")

    def _prediction(self) -> Line:
        plan = self._plan
        reloads = sum(skill.tokens for skill in self._skills if skill.name in self._ticked and not skill.stays)
        carried = (each for each in plan.carriable if each.invocation in self._carried and not each.stays)
        after = plan.tokens_without_reloads + reloads + sum(each.instruction.tokens for each in carried)
        sizes = f"{short_number(plan.tokens_now)} now → about {short_number(after)}"
        fill = f" · {after / plan.window:.0%} of {short_number(plan.window)}"
        doubt = " · it gains no room" if after >= plan.tokens_now else ""
        return (sizes, "bold"), (fill, ""), (" · not all will fit" if after > plan.usable else doubt, "warning")
