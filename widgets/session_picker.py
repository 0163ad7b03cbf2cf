"""The list of stored sessions. Titles are matched at once; what was said is asked of the host."""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable, Mapping, Sequence

from evener_tui import fuzzy
from evener_tui.protocol import methods as wire
from evener_tui.text import counted
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line, fit
from evener_tui.widgets.picker import Action, Pick, Picker

_STATES = {"working": ("working", "good"), "waiting": ("waiting for you", "bold warning"), "idle": ("open", "good")}
_PREVIEW_ROWS = 5
_ROOM_FOR_TIMES = 56  # columns


class SessionPicker(Picker):
    def __init__(self, cwd: str, own_id: str, actions: Mapping[str, Action], wants_more: Callable[[], object]) -> None:
        """`wants_more` is called when `unsearched` or `unseen` may have changed."""
        super().__init__("Resume", (), actions)
        self._cwd, self._own_id, self._wants_more = cwd, own_id, wants_more
        self.threads: dict[str, wire.Thread] = {}  # by ref
        self.glimpses: dict[str, Sequence[str]] = {}  # by ref
        self._searched, self._passages = "", dict[str, str]()
        self._with_headless = self._is_narrow = False

    @property
    def unsearched(self) -> str:
        return "" if self._text == self._searched else self._text

    @property
    def unseen(self) -> str:
        """The ref of the highlighted session, if it has no glimpse yet."""
        return "" if self._ref in self.glimpses else self._ref

    def show(self, threads: Sequence[wire.Thread]) -> None:
        """Those that wait for the user come first, then those of this directory."""
        ordered = sorted(threads, key=lambda each: (each.state != "waiting", not self._is_here(each)))
        self.threads = {each.ref: each for each in ordered}
        self._offer()

    def begin_with(self, search: str) -> None:
        """The user has named a session, which may be a script's."""
        self._with_headless = True
        self._offer()
        self.paste(search)

    def searched(self, text: str, found: Sequence[wire.Thread]) -> None:
        self._searched, self._passages = text, {each.ref: each.passage for each in found}
        self._offer()

    def body(self, width: int, height: int) -> list[Line]:
        if self._is_narrow != (width < _ROOM_FOR_TIMES):
            self._is_narrow = not self._is_narrow
            self._offer()
        preview = self._preview()[: max(0, height - 6)]
        return [*super().body(width, height - len(preview)), *(fit(line, width) for line in preview)]

    def keys(self) -> str:
        headless = sum(each.headless for each in self.threads.values())
        toggle = f"Tab {'hide' if self._with_headless else 'show'} {counted(headless, 'headless run')} · "
        return super().keys().replace("Esc close", (toggle if headless else "") + "Esc close")

    def press(self, key: Key) -> None:
        if key.name == "tab":
            self._with_headless = not self._with_headless
            self._offer()
        else:
            super().press(key)
        self._wants_more()

    def paste(self, text: str) -> None:
        super().paste(text)
        self._wants_more()

    @property
    def _text(self) -> str:
        return self._field.draft.text.strip()

    @property
    def _ref(self) -> str:
        return self._found[self._at].value if self._found else ""

    def _is_here(self, thread: wire.Thread) -> bool:
        return self._cwd in (thread.cwd, thread.checkout)

    def _offer(self) -> None:
        shown = (each for each in self.threads.values() if self._with_headless or not each.headless)
        self.offer([Pick(each.ref, self._line(each), f"{each.title} {each.cwd} {each.id}") for each in shown])

    def _search(self) -> None:
        matches = fuzzy.ranked(self._text, (pick.words for pick in self._picks))
        close = {at for quality, at in matches if quality < fuzzy.SCATTERED}
        said = {} if self.unsearched else self._passages
        self._found, self._at = [pick for at, pick in enumerate(self._picks) if at in close or pick.value in said], 0

    def _line(self, thread: wire.Thread) -> Line:
        state, role = _STATES.get(thread.state, ("ended", "muted"))
        state, role = ("this one", "accent") if thread.id == self._own_id else (state, role)
        when, state = "%b %d %H:%M  ", f"{state:8}  "
        if self._is_narrow:
            when, state = "%b %d ", "" if thread.state == "ended" else f"{state.rstrip()} · "
        return (
            (time.strftime(when, time.localtime(thread.updated)), "muted"),
            (state, role),
            ("headless  " if thread.headless else "", "muted"),
            (f"{thread.worktree or posixpath.basename(thread.cwd)}: " if thread.cwd != self._cwd else "", "accent"),
            (thread.title or thread.problem, "error" if thread.problem else ""),
        )

    def _preview(self) -> list[Line]:
        lines: list[Line] = [(("Searching messages, files and commands…", "muted"),)] if self.unsearched else []
        if thread := self.threads.get(self._ref):
            passage = self._passages.get(thread.ref, "") if self._text and not self.unsearched else ""
            said = [thread.problem or passage] if thread.problem or passage else self.glimpses.get(thread.ref, ())
            lines = [((f"{thread.id} in {thread.cwd}", "muted"),), *((("│ ", "muted"), (each, "")) for each in said)]
        return [(), *(lines + [()] * _PREVIEW_ROWS)[:_PREVIEW_ROWS]]
