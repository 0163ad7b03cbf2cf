"""The one screen: its widgets from top to bottom, and the rows that each of them gets."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip

from evener_tui.client.draft import Draft
from evener_tui.client.draft_items import from_items
from evener_tui.config.choices import DETAIL_LEVELS
from evener_tui.themes import Palette
from evener_tui.ui import browsing
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line
from evener_tui.widgets.composer import Composer
from evener_tui.widgets.dialog import Panel
from evener_tui.widgets.slash_menu import SlashMenu
from evener_tui.widgets.status_line import StatusLine
from evener_tui.widgets.transcript import TranscriptView
from evener_tui.widgets.tray import Tray

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_WHEEL_ROWS = 3
_LANES = {"queue": "queued", "steer": "steering"}
_queued_draft = lru_cache(maxsize=32)(from_items)


class MainScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = "MainScreen { overflow: hidden; }"

    def __init__(self) -> None:
        super().__init__()
        self._transcript, self._tray, self._menu = TranscriptView(), Tray(), SlashMenu()
        self._composer, self._panel, self._status = Composer(), Panel(), StatusLine()
        self._rows = (self._transcript, self._tray, self._menu, self._composer, self._panel, self._status)

    def compose(self) -> ComposeResult:
        yield from self._rows

    def render_lines(self, crop: Region) -> list[Strip]:
        """The widgets cover it, but it is asked for every frame all the same."""
        return [Strip.blank(crop.width)] * crop.height

    def paint_in(self, palette: Palette) -> None:
        for widget in self._rows:
            widget.palette = palette
            widget.refresh()

    def draw(self, app: EvenerApp, width: int, height: int) -> None:
        """Lays out from the bottom up; the transcript gets what is left."""
        conversation = app.conversation
        reading, dialog = conversation.reading, app.dialogs[-1] if app.dialogs else None
        self._status.draw(conversation.status, conversation.host, DETAIL_LEVELS[reading.level], width, height // 5)
        room = height - len(self._status.lines)
        self._panel.draw(dialog, width, room - 3 * (room > 16))
        if dialog:
            self._composer.show(())
        else:
            below = browsing.KEYS if reading.current else app.composing.hint()
            most = min(room, max(3, room // 2))
            self._composer.draw(app.editor, _activity(app), below, _placeholder(app), width, most)
        room -= len(self._panel.lines) + len(self._composer.lines)
        self._menu.draw(None if dialog else app.composing.menu, width, room - (room > 4))
        room -= len(self._menu.lines)
        self._tray.draw([] if dialog else _waiting(app), app.remark or _outage(app), width, room)
        self._transcript.draw(reading, width, room - len(self._tray.lines))
        holder = self._panel if dialog else self._composer
        caret = holder.caret if dialog or not reading.current else None
        caret = caret and (caret[0], caret[1] + room + len(self._menu.lines))
        if caret != app.caret:
            app.move_caret(caret)
            holder.refresh()

    def point(self, app: EvenerApp, event: events.MouseEvent) -> None:
        reading, (x, y) = app.conversation.reading, event.screen_offset
        in_transcript = y < len(self._transcript.lines)
        if isinstance(event, events.MouseScrollUp | events.MouseScrollDown):
            up = isinstance(event, events.MouseScrollUp)
            if app.dialogs and not in_transcript:
                app.dialogs[-1].press(Key("up" if up else "down"))
            else:
                reading.scroll(-_WHEEL_ROWS if up else _WHEEL_ROWS)
        elif isinstance(event, events.MouseUp):
            if text := self._transcript.release(reading):
                app.copy(text, "The selection")
        elif isinstance(event, events.MouseDown) and not in_transcript:
            position = self._composer.position_at(x, y - self._composer.region.y)
            if position is not None and not app.dialogs:
                app.editor.move_to(position)
        elif event.button == 1:
            self._transcript.drag(x, y, starting=isinstance(event, events.MouseDown))


def _waiting(app: EvenerApp) -> list[tuple[str, Draft]]:
    conversation = app.conversation
    queued = [(_LANES[each.lane], _queued_draft(each.input)) for each in conversation.queue]
    return queued + [("sending", each.draft) for each in app.outbox.waiting if app.outbox.is_late]


def _outage(app: EvenerApp) -> Line:
    outage = app.conversation.outage
    return (("! ", "bold warning"), (f"{outage} What you send is kept until it is back.", "")) if outage else ()


def _activity(app: EvenerApp) -> Line:
    conversation = app.conversation
    status, viewport = conversation.status, conversation.reading.viewport
    keys = ["Ctrl+S steers", "Ctrl+Q edits the queue"] if conversation.queue else []
    state = ""
    if app.typeahead.held:
        state, keys = "one moment", ["your keys are kept", "Ctrl+C stops waiting"]
    elif conversation.outage:
        state, keys = "reconnecting", ["Enter on an empty draft tries now"]
    elif conversation.launching:
        state, keys = "new session", ["Esc goes back"] * bool(app.behind)
    elif status and status.busy:
        state = "waiting for you" if status.question else status.activity or "working"
        keys = ["Esc interrupts", *keys]
    elif status and status.can_continue:
        state = "queue held" if conversation.queue else "stopped"
        keys = [f"Enter on an empty draft {'sends it' if conversation.queue else 'tries again'}", *keys[1:]]
    if viewport.has_more_below() and not conversation.reading.current:
        keys.append("more below: PgDn")
    return (state, "accent"), ("".join(f" · {each}" for each in keys)[0 if state else 3 :], "muted")


def _placeholder(app: EvenerApp) -> str:
    if app.conversation.busy:
        return "Enter queues a message; Ctrl+S steers with it"
    return "Type a message. / picks a skill or command, @ a file"
