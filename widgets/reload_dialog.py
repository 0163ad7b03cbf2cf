"""Before a compaction: which skills come back afterwards, in what order, and with what note."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.protocol.reports import CompactionChoice, CompactionPlan, SkillReport
from evener_tui.text import one_line, short_number
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line, fit, highlighted, meter, padded, window, wrap
from evener_tui.widgets.dialog import CLOSING_KEYS, PAGES, STEPS, Dialog, Field

_MOVES = {"K": -1, "shift+up": -1, "J": 1, "shift+down": 1}
_STEPS = STEPS | {"k": -1, "j": 1}


def _can_reload(skill: SkillReport) -> bool:
    return skill.availability in ("already_present", "reloadable")


class ReloadDialog(Dialog):
    title = "Compact: reload which skills afterwards?"

    def __init__(self, plan: CompactionPlan, done: Callable[[CompactionChoice | None], object]) -> None:
        """`done` gets nothing if the dialog was dismissed."""
        self._plan, self._done = plan, done
        wanted = {name: at for at, name in enumerate(plan.selection or ())}
        self._skills = sorted(plan.skills, key=lambda skill: (not skill.pinned, wanted.get(skill.name, len(wanted))))
        self._pinned = {skill.name for skill in plan.skills if skill.pinned}
        reloadable = {skill.name for skill in plan.skills if _can_reload(skill)}
        self._ticked = reloadable if plan.selection is None else reloadable & (wanted.keys() | self._pinned)
        self._note = Field(plan.note)
        self._in_note = not self._skills
        self._at = 0
        self._page = 1

    def body(self, width: int, height: int) -> list[Line]:
        about_rows = 2 if height > 7 and self._skills else 0
        self._page = room = max(1, height - 2 - about_rows - bool(about_rows))
        column = min(width // 3, max((len(skill.name) for skill in self._skills), default=0))
        lines: list[Line] = []
        for at in window(len(self._skills), self._at, room):
            row = fit(self._row(self._skills[at], column), width - 3)
            lines.append(highlighted(row, width) if at == self._at and not self._in_note else (("   ", ""), *row))
        if about_rows:
            skill = self._skills[self._at]
            count = f"{self._at + 1} of {len(self._skills)} · " if len(self._skills) > room else ""
            about = wrap([(one_line(count + (skill.detail or skill.description), 2 * width - 12), "muted")], width)
            lines += [(), *[*about, ()][:about_rows]]
        note, at = self._note.row("Note to carry forward: ", width, "none")
        lines = lines or [fit([("No skill is loaded, so there is nothing to reload.", "muted")], width)]
        self.caret = (at, len(lines)) if self._in_note else None
        return [*lines, note, fit(self._prediction(), width)][:height]

    def keys(self) -> str:
        if self._in_note:
            return "Tab skills · " * bool(self._skills) + "Enter compact · Esc cancel"
        return "Space tick · a all · p pin · J/K order · Tab note · Enter compact · Esc"

    def press(self, key: Key) -> None:
        if key.name in (*CLOSING_KEYS, "enter"):
            self.closed = True
            self._done(self._choice() if key.name == "enter" else None)
        elif key.name in ("tab", "shift+tab"):
            self._in_note = not (self._in_note and self._skills)
        elif self._in_note:
            self._note.press(key)
        else:
            self._press_in_list(key.name)

    def paste(self, text: str) -> None:
        self._in_note = True
        self._note.type(text)

    def _press_in_list(self, key: str) -> None:
        skills, skill = self._skills, self._skills[self._at]
        step = _STEPS.get(key) or _MOVES.get(key) or PAGES.get(key, 0) * self._page
        to = max(0, min(len(skills) - 1, self._at + step))
        if key in _MOVES:
            skills.insert(to, skills.pop(self._at))
        elif key == "space" and _can_reload(skill):
            self._ticked ^= {skill.name}
            self._pinned.discard(skill.name)
        elif key == "p" and (_can_reload(skill) or skill.name in self._pinned):
            self._pinned ^= {skill.name}
            self._ticked |= {skill.name} if _can_reload(skill) else set()
        elif key == "a":
            every = {each.name for each in skills if _can_reload(each)}
            self._ticked = every & self._pinned if self._ticked == every else every
        skill = skills[to]
        skills.sort(key=lambda each: each.name not in self._pinned)  # pins are reloaded first
        self._at = skills.index(skill)

    def _choice(self) -> CompactionChoice:
        names = [skill.name for skill in self._skills]
        return CompactionChoice(
            tuple(name for name in names if name in self._ticked),
            self._note.draft.text if self._note.draft != Field(self._plan.note).draft else None,
            tuple(name for name in names if name in self._pinned),
        )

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
        after = plan.tokens_without_reloads + reloads
        sizes = f"{short_number(plan.tokens_now)} now → about {short_number(after)}"
        fill = f"   {meter(after / plan.window, 12)} {after / plan.window:.0%} of {short_number(plan.window)}"
        doubt = "  not all will fit" if after > plan.usable else "  it gains no room" * (after >= plan.tokens_now)
        return (sizes, "bold"), (fill, ""), (doubt, "warning")
