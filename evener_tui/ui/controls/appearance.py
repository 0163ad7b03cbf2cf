"""`/detail` and `/theme`. Both choices are remembered for later runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Disk, Tasks
from evener_tui.config.choices import remember
from evener_tui.config.looks import DETAIL_LEVELS, THEMES
from evener_tui.problem import Problem
from evener_tui.themes import Palette
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.widgets.picker import Action, Pick, Picker

_LEVELS = (
    "messages, receipts, errors, and a line for each run of calls",
    "what each call is for, and the runtime's own notices",
    "a row for each call, with its result in brief",
    "rows open: diffs and output",
    "reasoning, advisories, digests and token counts",
)
_THEMES = ("your terminal's own colours", "light text on a dark background", "dark text on a white background")


class Appearance:
    def __init__(self, palette: Palette, current: Current, dialogs: Dialogs, disk: Disk, tasks: Tasks) -> None:
        self.palette = palette
        self._current, self._dialogs, self._disk, self._tasks = current, dialogs, disk, tasks

    async def choose_detail(self, typed: Draft) -> None:
        levels = dict(zip(DETAIL_LEVELS, _LEVELS, strict=True))
        self._one_of("detail level", levels, typed, DETAIL_LEVELS[self._current.reading.level], self._set_detail)

    async def choose_theme(self, typed: Draft) -> None:
        self._one_of("theme", dict(zip(THEMES, _THEMES, strict=True)), typed, self.palette.theme, self._set_theme)

    def next_detail(self) -> None:
        self._set_detail(DETAIL_LEVELS[(self._current.reading.level + 1) % len(DETAIL_LEVELS)])

    def _set_detail(self, name: str) -> None:
        self._current.reading.level = DETAIL_LEVELS.index(name)
        self._tasks.start(self._disk.run(remember, detail=name))

    def _set_theme(self, name: str) -> None:
        self.palette = self.palette._replace(theme=name)
        self._tasks.start(self._disk.run(remember, theme=name))

    def _one_of(
        self, what: str, choices: Mapping[str, str], typed: Draft, current: str, choose: Callable[[str], None]
    ) -> None:
        name = typed.expanded().strip()
        if name in choices:
            choose(name)
        elif name:
            raise Problem(f"There is no {what} called {name}. Choose from {', '.join(choices)}.")
        else:
            picks = [Pick(each, ((f"{each:10}", ""), (about, "muted"))) for each, about in choices.items()]
            self._dialogs.open(Picker(what.capitalize(), picks, {"enter": Action("choose", choose)}, current=current))
