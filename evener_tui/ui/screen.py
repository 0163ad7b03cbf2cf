"""The one screen: its widgets from top to bottom, and the rows that each of them gets."""

from __future__ import annotations

from textual import events
from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip

from evener_tui.config.looks import DETAIL_LEVELS
from evener_tui.themes import Palette
from evener_tui.ui.activity import SessionActivity
from evener_tui.ui.current import Current
from evener_tui.ui.modes import browsing
from evener_tui.ui.modes.composing import Composing
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.modes.shell_line import ShellLine
from evener_tui.ui.questions import QuestionPrompt
from evener_tui.ui.remarks import Clipboard, Remarks
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import Key
from evener_tui.view.styled import Line
from evener_tui.widgets.composer import Composer
from evener_tui.widgets.dialog import Panel
from evener_tui.widgets.lines import LinesWidget
from evener_tui.widgets.question import QuestionView
from evener_tui.widgets.slash_menu import SlashMenu
from evener_tui.widgets.status_line import StatusLine
from evener_tui.widgets.transcript import TranscriptView
from evener_tui.widgets.tray import Tray

_KEPT_ROWS = 3  # that a question or a dialog leaves for remarks and the transcript


class MainScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = "MainScreen { overflow: hidden; }"

    def __init__(
        self,
        current: Current,
        editor: Editor,
        dialogs: Dialogs,
        composing: Composing,
        shell_line: ShellLine,
        questions: QuestionPrompt,
        activity: SessionActivity,
        remarks: Remarks,
        clipboard: Clipboard,
    ) -> None:
        super().__init__()
        self.caret: tuple[int, int] | None = None  # as of the last `draw`
        self._current, self._editor, self._dialogs, self._composing = current, editor, dialogs, composing
        self._questions, self._activity, self._remarks, self._clipboard = questions, activity, remarks, clipboard
        self._shell_line = shell_line
        self._transcript, self._tray, self._menu = TranscriptView(), Tray(), SlashMenu()
        self._composer, self._panel, self._status = Composer(), Panel(), StatusLine()
        self.question = QuestionView()
        self._rows = (
            self._transcript,
            self._tray,
            self.question,
            self._menu,
            self._composer,
            self._panel,
            self._status,
        )

    def compose(self) -> ComposeResult:
        yield from self._rows

    def render_lines(self, crop: Region) -> list[Strip]:
        """The widgets cover it, but it is asked for every frame all the same."""
        return [Strip.blank(crop.width)] * crop.height

    def draw(self, width: int, height: int) -> None:
        """Lays out from the bottom up; the transcript gets what is left."""
        conversation, activity = self._current.conversation, self._activity
        reading, dialog = self._current.reading, self._dialogs.top
        waiting, detail = self._current.tasks_waiting, DETAIL_LEVELS[reading.level]
        self._status.draw(conversation.status, conversation.host, waiting, detail, width, height // 5)
        room = height - len(self._status.lines)
        self._panel.draw(dialog, width, room - _KEPT_ROWS if room > 16 else room)
        shell = self._shell_line
        if dialog:
            self._composer.show(())
        elif shell.is_active:
            self._composer.draw(
                shell.editor, activity.state(), shell.hint(), "A shell command", width, room, shell.mark
            )
        else:
            below = browsing.KEYS if reading.current else self._composing.hint()
            self._composer.draw(self._editor, activity.state(), below, activity.placeholder(), width, room)
        room -= len(self._panel.lines) + len(self._composer.lines)
        self._menu.draw(None if dialog else self._composing.menu, width, room - 1 if room > 4 else room)
        room -= len(self._menu.lines)
        self.question.draw(self._questions.asked(), width, room - _KEPT_ROWS if room > 4 * _KEPT_ROWS else room)
        room -= len(self.question.lines)
        todos = conversation.status.todos if conversation.status and not dialog else ()
        remark = self._remarks.line or activity.outage()
        self._tray.draw(todos, [] if dialog else activity.waiting(), remark, width, room)
        self._transcript.draw(reading, width, room - len(self._tray.lines))
        holder = self._panel if dialog else self._composer
        caret = holder.caret if dialog or not reading.current else None
        self.caret = caret and (caret[0], caret[1] + self._top_of(holder))

    def lines(self, height: int) -> list[Line]:
        lines = [line for widget in self._rows for line in widget.lines]
        return lines[:height] + [()] * (height - len(lines))

    def present(self, palette: Palette) -> None:
        for widget in self._rows:
            widget.present(palette)

    def _top_of(self, widget: LinesWidget) -> int:
        return sum(len(above.lines) for above in self._rows[: self._rows.index(widget)])

    def point(self, event: events.MouseEvent) -> None:
        (x, y), dialog = event.screen_offset, self._dialogs.top
        is_below = y >= len(self._transcript.lines)
        if is_below and dialog and isinstance(event, events.MouseScrollUp | events.MouseScrollDown):
            dialog.press(Key("up" if isinstance(event, events.MouseScrollUp) else "down"))
        elif is_below and isinstance(event, events.MouseDown):
            position = self._composer.box.position_at(x, y - self._top_of(self._composer))
            if position is not None and not dialog:
                (self._shell_line.editor if self._shell_line.is_active else self._editor).move_to(position)
        elif text := self._transcript.point(self._current.reading, event):
            self._clipboard.copy(text, "The selection")
