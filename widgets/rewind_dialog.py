"""The preview of an undo, in which the user can add the changes that may not be the agent's."""

from __future__ import annotations

from collections.abc import Callable

from evener_tui.protocol.changes import RewindPreview
from evener_tui.view.keys import Key
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.view.rewind_preview import PreviewRow, preview_rows
from evener_tui.view.styled import Line
from evener_tui.widgets.dialog import CLOSING_KEYS, STEPS, Dialog
from evener_tui.widgets.pager import Choice, Scrolled

_HOW_TO_ADD = "Space adds one, a adds all."


class RewindDialog(Dialog):
    def __init__(
        self, preview: RewindPreview, verb: str, go: Callable[[tuple[str, ...]], object], on_tab: Choice | None
    ) -> None:
        """`go` gets the paths of the unsure changes that the user added."""
        self.title = preview.summary
        self._preview, self._verb, self._go, self._on_tab = preview, verb, go, on_tab
        self._unsure = {each.path for each in preview.files if each.if_added}
        self._added: set[str] = set()
        self._list(in_full=False)
        self._can_unfold = any(row.is_summary for row in self._rows)

    def _list(self, *, in_full: bool) -> None:
        self._in_full, self._rows = in_full, preview_rows(self._preview, _HOW_TO_ADD, in_full=in_full)
        self._choices = [at for at, row in enumerate(self._rows) if row.paths]
        self._at = 0
        self._sections = [[self._part(at, row)] for at, row in enumerate(self._rows)]
        self._text = Scrolled(*self._sections)

    def _part(self, at: int, row: PreviewRow) -> Part:
        if not row.paths:
            return Text(row.text, row.lead) if row.text else GAP
        pointer = "❯ " if at == self._choices[self._at] else "  "
        box = "[x] " if self._added.issuperset(row.paths) else "[ ] " if self._added.isdisjoint(row.paths) else "[-] "
        return Text(row.text, ((pointer, "prompt"), (box, "bold"), *row.lead))

    def _redraw(self, *choices: int) -> None:
        for at in (self._choices[each] for each in choices):
            self._sections[at][0] = self._part(at, self._rows[at])

    def body(self, width: int, height: int) -> list[Line]:
        return self._text.with_hint(width, height, "PgDn, End" if self._choices else "Down, PgDn, End")

    def keys(self) -> str:
        keys = [f"Enter {self._verb}" + (f", with {len(self._added):,} added" if self._added else "")]
        if self._can_unfold:
            keys.append("f by folder" if self._in_full else "f every file")
        if self._on_tab:
            keys.append(f"Tab {self._on_tab[0]}")
        return " · ".join([*keys, "Esc close"])

    def press(self, key: Key) -> None:
        if key.name in (*CLOSING_KEYS, "q"):
            self.closed = True
        elif key.name == "enter":
            self.closed = True
            self._go(tuple(sorted(self._added)))
        elif key.name == "tab" and self._on_tab:
            self.closed = True
            self._on_tab[1]()
        elif key.name == "f" and self._can_unfold:
            self._list(in_full=not self._in_full)
        elif not (self._choices and self._choose(key.name)):
            self._text.press(key)

    def _choose(self, key: str) -> bool:
        """Returns whether the key was for the unsure rows. Past the first and the last of them, the arrows scroll."""
        before, paths = self._at, set(self._rows[self._choices[self._at]].paths)
        if key == "a":
            self._added = set() if self._added == self._unsure else set(self._unsure)
            self._redraw(*range(len(self._choices)))
        elif key == "space":
            self._added = self._added - paths if paths <= self._added else self._added | paths
        elif key in STEPS and 0 <= self._at + STEPS[key] < len(self._choices):
            self._at += STEPS[key]
        else:
            return False
        self._redraw(before, self._at)
        self._text.reveal(self._choices[self._at])
        return True
