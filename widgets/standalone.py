"""The composer, the slash menu, the transcript and the reload dialog, each for mounting alone in any Textual app.

Each is the TUI's widget together with the model that handles its keys in the TUI. Only the way to that model differs:
here it is Textual's focus, and a key that the model has no use for goes on to the app. They draw no CSS border.
"""

from __future__ import annotations

from dataclasses import dataclass

from rich.cells import set_cell_size
from textual import events
from textual.geometry import Size
from textual.message import Message

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.protocol.reports import CompactionChoice, CompactionPlan
from evener_tui.themes import Palette
from evener_tui.view.composer.box import PLACEHOLDER
from evener_tui.view.composer.completion import MenuOffer, Offers
from evener_tui.view.composer.draft_input import DraftInput
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import BROWSING_ACTIONS, EDITING_ACTIONS, MAIN_ACTIONS, Key
from evener_tui.view.styled import fit, padded, plain, restyled
from evener_tui.view.transcript.entries import Entry
from evener_tui.view.transcript.reading import TranscriptReading
from evener_tui.widgets.composer import Composer
from evener_tui.widgets.dialog import Panel
from evener_tui.widgets.lines import LinesWidget, key_of
from evener_tui.widgets.reload_dialog import ReloadDialog
from evener_tui.widgets.slash_menu import SlashMenu, menu_lines
from evener_tui.widgets.transcript import TranscriptView


class Standalone(LinesWidget, can_focus=True):
    DEFAULT_CSS = "Standalone { height: auto; }"
    palette = Palette()

    def press(self, key: Key) -> bool:
        """Whether the key was used."""
        raise NotImplementedError

    def paste(self, text: str) -> bool:
        return False

    def lay_out(self, width: int) -> tuple[int, int] | None:
        """Sets its lines, and returns the caret's cell, if it has one."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Call this after changing its model from outside."""
        width = self.size.width or self.app.size.width
        if (caret := self.lay_out(width)) and self.has_focus:  # a plain app hides the terminal's cursor
            lines, (x, y) = list(self.lines), caret
            line = padded(lines[y], width)
            at = len(set_cell_size(plain(line), x))
            lines[y] = restyled(line, [range(at, at + 1)], "selected")
            self.show(lines)
        self._presented = self.lines, self.palette
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines)

    async def on_event(self, event: events.Event) -> None:
        try:
            is_key_used = isinstance(event, events.Key) and self.press(key_of(event))
            is_used = is_key_used or (isinstance(event, events.Paste) and self.paste(event.text))
        except Problem as problem:
            self.notify(str(problem), severity="error", markup=False)
            is_used = True
        if not is_used:
            await super().on_event(event)
        if is_used or isinstance(event, events.Mount | events.Resize | events.Focus | events.Blur):
            self.redraw()


class StandaloneComposer(Standalone, Composer):
    """A draft with chips, under the menu that makes them."""

    @dataclass
    class Submitted(Message):
        draft: Draft
        steering: bool

    def __init__(self, offers: Offers) -> None:
        super().__init__()
        self.offers, self.editor = offers, Editor()
        self._input = DraftInput(self.editor, lambda: self.offers)

    def press(self, key: Key) -> bool:
        action = self._input.press(key)
        if action in ("send", "steer") and not self.editor.draft.is_blank():
            self.editor.history.append(draft := self.editor.take())
            self.post_message(self.Submitted(draft, action == "steer"))
            return True
        return action is None and bool(key.text or key.name in EDITING_ACTIONS or key.name in MAIN_ACTIONS)

    def paste(self, text: str) -> bool:
        return self._input.paste(text)

    def lay_out(self, width: int) -> tuple[int, int]:
        self._input.update_menu()
        self.draw(self.editor, (), self._input.hint(), PLACEHOLDER, width, self.app.size.height)
        menu = menu_lines(self._input.menu, width, self.app.size.height - len(self.lines))
        self.show([*menu, *self.lines])
        return self.caret[0], len(menu) + self.caret[1]


class StandaloneMenu(Standalone, SlashMenu):
    """The menu as it is after a leading `/`, over what has been typed. After each message it starts afresh."""

    @dataclass
    class Chosen(Message):
        offer: MenuOffer

    class Closed(Message):
        pass

    def __init__(self, offers: Offers) -> None:
        super().__init__()
        self.offers = offers
        self._input = DraftInput(Editor(), lambda: self.offers)
        self._open()

    def press(self, key: Key) -> bool:
        offer = self._input.menu.taken_by(key) if self._input.menu else None
        action = self._input.press(key)
        self._input.update_menu()
        if self._input.menu is None or action in ("escape", "cancel"):
            self.post_message(self.Chosen(offer) if offer else self.Closed())
            self._open()
            return True
        return bool(key.text or key.name in EDITING_ACTIONS)

    def lay_out(self, width: int) -> None:
        self._input.update_menu()
        self.draw(self._input.menu, width, self.app.size.height - 1)
        self.show([*self.lines, fit([(f"   {self._input.editor.draft.text}", "bold")], width)])

    def _open(self) -> None:
        self._input.editor.reset(Draft())
        self._input.press(Key("slash", "/"))
        self._input.update_menu()


class StandaloneTranscript(Standalone, TranscriptView):
    """Apply events to `reading.transcript`, then `redraw`."""

    DEFAULT_CSS = "StandaloneTranscript { height: 1fr; }"

    @dataclass
    class Requested(Message):
        """An action of `keys.BROWSING` that needs more than a transcript, such as `copy`, on the browsed entry."""

        action: str
        entry: Entry

    @dataclass
    class Selected(Message):
        text: str

    def __init__(self, reading: TranscriptReading) -> None:
        super().__init__()
        self.reading = reading

    def press(self, key: Key) -> bool:
        if (entry := self.reading.current) and (action := BROWSING_ACTIONS.get(key.name)):
            if not self.reading.act(action):
                self.post_message(self.Requested(action, entry))
            return True
        return self.reading.act(MAIN_ACTIONS.get(key.name))

    def lay_out(self, width: int) -> None:
        self.draw(self.reading, width, self.size.height)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MouseEvent):
            if text := self.point(self.reading, event):
                self.post_message(self.Selected(text))
            self.redraw()
        await super().on_event(event)


class StandaloneReloadDialog(Standalone, Panel):
    """It answers once, and is then empty."""

    @dataclass
    class Answered(Message):
        choice: CompactionChoice | None  # none if it was dismissed

    def __init__(self, plan: CompactionPlan) -> None:
        super().__init__()
        self._dialog = ReloadDialog(plan, lambda choice: self.post_message(self.Answered(choice)))

    def press(self, key: Key) -> bool:
        if is_open := not self._dialog.closed:
            self._dialog.press(key)
        return is_open

    def paste(self, text: str) -> bool:
        self._dialog.paste(text)
        return True

    def lay_out(self, width: int) -> tuple[int, int] | None:
        self.draw(None if self._dialog.closed else self._dialog, width, self.app.size.height)
        return self.caret
