"""The application: it builds the parts, gives input to the topmost mode in the order typed, and redraws.

Each part is given the few others that it needs. None is given the App.
"""

from __future__ import annotations

import time

from textual import events

from evener_tui.client.history import InputHistory
from evener_tui.client.key_guard import KeyGuard
from evener_tui.client.links import Links
from evener_tui.client.outbox import Outbox
from evener_tui.client.tasks import Disk, Tasks
from evener_tui.client.unsent import Unsent
from evener_tui.config.looks import DETAIL_LEVELS
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.terminal.app import TerminalApp
from evener_tui.terminal.driver import Ended
from evener_tui.terminal.head_start import HeadStart
from evener_tui.terminal.painter import Frame
from evener_tui.themes import Palette
from evener_tui.ui.actions import Actions
from evener_tui.ui.activity import SessionActivity
from evener_tui.ui.controls.appearance import Appearance
from evener_tui.ui.controls.control import Controls
from evener_tui.ui.controls.palette import CommandPalette
from evener_tui.ui.controls.permissions import PermissionControls
from evener_tui.ui.controls.queue import QueueControls
from evener_tui.ui.controls.table import control_table
from evener_tui.ui.current import ConversationPage, Current
from evener_tui.ui.external_editor import ExternalEditor
from evener_tui.ui.lifetime import Ending, Lifetime
from evener_tui.ui.modes.browsing import Browsing
from evener_tui.ui.modes.composing import Composing
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.modes.mode import Mode
from evener_tui.ui.modes.shell_line import ShellLine
from evener_tui.ui.questions import Clock, QuestionPrompt
from evener_tui.ui.recovery import return_rejected
from evener_tui.ui.remarks import Clipboard, Remarks
from evener_tui.ui.screen import MainScreen
from evener_tui.ui.sending import Sender
from evener_tui.ui.start_up import StartUp
from evener_tui.ui.switcher import Switcher
from evener_tui.ui.title import terminal_title
from evener_tui.ui.typeahead import Input, Typeahead
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import Key
from evener_tui.widgets.lines import key_of


class _Draw(events.Event):
    """It takes its turn among the input."""


class EvenerApp(TerminalApp):
    TITLE = "evener-tui"

    def __init__(
        self,
        links: Links,
        host: str,
        target: wire.Target,
        detail: str,
        theme: str,
        clock: Clock = time.monotonic,
        head_start: HeadStart | None = None,
    ) -> None:
        super().__init__(head_start)
        self.links = links
        self.current = current = Current(
            ConversationPage(links, host, target, DETAIL_LEVELS.index(detail), self.redraw)
        )
        self.editor = editor = Editor()
        self._dialogs = dialogs = Dialogs()
        self._remarks = remarks = Remarks(self.redraw)
        clipboard = Clipboard(self.copy_to_clipboard, remarks)
        self._disk = disk = Disk()
        self._tasks = tasks = Tasks(remarks, editor)
        self.typeahead = typeahead = Typeahead(self._handle, tasks, remarks)

        keys = KeyGuard(disk)
        history = InputHistory(editor.history, lambda: current.conversation, keys, disk)
        shell_line = ShellLine(current, typeahead, tasks, lambda: self.lifetime.settled())
        self._unsent = unsent = Unsent(
            lambda: current.conversation, editor, lambda: dialogs.unsent() + shell_line.unsent(), disk, tasks, remarks
        )
        self.outbox = outbox = Outbox(lambda: current.conversation, unsent, history, keys, tasks, remarks)
        self.switcher = switcher = Switcher(links, current, editor, unsent, history, outbox, typeahead, tasks, remarks)
        self.lifetime = lifetime = Lifetime(current, switcher, unsent, outbox, typeahead, tasks, self.exit)
        self._questions = questions = QuestionPrompt(current, editor, dialogs, outbox, remarks, self.bell, clock)
        self._activity = SessionActivity(current, outbox, typeahead, self.bell, self.redraw, clock)

        self._appearance = appearance = Appearance(Palette.for_this_terminal(theme), current, dialogs, disk, tasks)
        common = (current, dialogs, typeahead, tasks, remarks)
        queue = QueueControls(*common, editor, outbox, unsent, history)
        permissions = PermissionControls(*common, outbox, lifetime)
        external_editor = ExternalEditor(current, editor, unsent, disk, lifetime, self.terminal_lent)
        table = control_table(
            common,
            appearance,
            queue,
            permissions,
            switcher,
            external_editor,
            clipboard,
            keys,
            questions,
            lifetime.leave,
        )
        self.controls = controls = Controls(table, current, lifetime)

        sender = Sender(current, editor, controls, history, keys, outbox, questions, typeahead, remarks)
        self.composing = Composing(current, editor, controls, sender, lifetime, typeahead, tasks)
        browsing = Browsing(current, editor, dialogs, clipboard, remarks)
        self._mode_stack: tuple[Mode, ...] = (dialogs, browsing, shell_line, self.composing)  # topmost first
        self._actions = Actions(
            current=current,
            editor=editor,
            sender=sender,
            outbox=outbox,
            questions=questions,
            controls=controls,
            queue=queue,
            appearance=appearance,
            permissions=permissions,
            palette=CommandPalette(*common, editor, controls),
            external_editor=external_editor,
            shell_line=shell_line,
            switcher=switcher,
            lifetime=lifetime,
            typeahead=typeahead,
            tasks=tasks,
            remarks=remarks,
            repaint=self.repaint,
        )
        self._main = MainScreen(
            current, editor, dialogs, self.composing, shell_line, questions, self._activity, remarks, clipboard
        )
        self.prompt = ""  # from the command line
        self._start_up = StartUp(*common, lifetime, switcher, sender, history)
        self._area = (0, 0)
        self._drawing = False

    @property
    def ending(self) -> Ending | None:
        return self.lifetime.ending

    @property
    def refusal(self) -> Problem | None:
        return self.lifetime.refusal

    def get_default_screen(self) -> MainScreen:
        return self._main

    def on_mount(self) -> None:
        self.redraw()

        def start() -> None:  # if it returned the task, Textual would draw nothing until that ended
            self._tasks.start(self.lifetime.start())
            finishing = self._tasks.start(self._start_up.finish(self.prompt))
            if self.prompt or self.lifetime.undecided:
                self.typeahead.hold_keys_until(finishing)

        self.call_later(start)

    def on_resize(self, event: events.Resize) -> None:
        self._area, self._dialogs.width = event.size, event.size.width
        self.redraw()

    def on_terminal_lost(self) -> None:
        self.repaint()
        self.redraw()

    def on_terminal_cleared(self) -> None:
        """A slow link has only now taken the latest frame, so a question's pause begins again."""
        self._questions.note_drawn(in_sight=False, whole=False)
        self.redraw()

    def on_ended(self, message: Ended) -> None:
        self._tasks.start(self.lifetime.leave("hung_up" if message.hung_up else "terminated"))

    async def on_event(self, event: events.Event) -> None:
        """Input is handled here and at once: through focus and queues, a fast typist could overtake a dialog."""
        if isinstance(event, _Draw):
            self._draw()
        elif isinstance(event, events.Key):
            self._take(key_of(event))
        elif isinstance(event, events.Paste):
            self._take(event.text)
        elif not isinstance(event, events.MouseEvent):
            await super().on_event(event)
        elif not self.ending:
            with self._tasks.reporting_errors():
                self._main.point(event)
            self.redraw()

    async def on_unmount(self) -> None:
        self._tasks.cancel_all()
        if self.ending is None:  # an internal error
            await self._unsent.put_away()
        if self.current.overview:
            await self.current.overview.close()
        await self.links.close()
        self._disk.close()

    def redraw(self) -> None:
        """Draws once, after the input that has already arrived."""
        if not self._drawing:
            self._drawing = self.post_message(_Draw())

    def _take(self, item: Input) -> None:
        self._questions.note_input(blind=self.typeahead.is_waiting or self.frame_is_held)
        self.typeahead.take(item)
        self.redraw()

    def _handle(self, item: Input) -> None:
        if self.ending:
            return
        active = (mode for mode in self._mode_stack if mode.is_active)
        with self._tasks.reporting_errors():
            if isinstance(item, Key):
                self._remarks.clear()
                self._actions.perform(next(active).press(item))
            else:
                any(mode.paste(item) for mode in active)
        self.redraw()

    def _draw(self) -> None:
        self._drawing = False
        if self.ending or not self._main.children:
            return
        if self.lifetime.started:
            self.switcher.follow_opening()
        return_rejected(self.editor, self.current.transcript, self.outbox.sent)
        self._activity.update()
        self._questions.update()
        self.composing.update_menu()
        palette, (width, height) = self._appearance.palette, self._area
        self._main.draw(width, height)
        self.show(Frame(self._main.lines(height), width, self._main.caret, palette))
        self.show_title(terminal_title(self.current))
        if not self.paints:
            self._main.present(palette)
        shown = self._main.question
        in_sight = not self.typeahead.is_waiting  # $EDITOR may have the terminal
        self._questions.note_drawn(in_sight=in_sight, whole=shown.is_whole, has_rows=bool(shown.lines))
        self._unsent.save_soon_if_changed()
