"""What each action of `keys.MAIN` does, whether a key or the palette asked for it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from msgspec import Struct

from evener_tui.client.draft import Draft
from evener_tui.client.outbox import Outbox
from evener_tui.client.tasks import Tasks
from evener_tui.protocol import methods as wire
from evener_tui.text import counted
from evener_tui.ui.controls.appearance import Appearance
from evener_tui.ui.controls.control import Controls
from evener_tui.ui.controls.palette import CommandPalette
from evener_tui.ui.controls.permissions import PermissionControls
from evener_tui.ui.controls.queue import QueueControls
from evener_tui.ui.current import Current
from evener_tui.ui.external_editor import ExternalEditor
from evener_tui.ui.lifetime import Lifetime
from evener_tui.ui.modes.shell_line import ShellLine
from evener_tui.ui.questions import QuestionPrompt
from evener_tui.ui.recovery import recover_last_failure, withdraw, would_withdraw
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.sending import Sender
from evener_tui.ui.switcher import Switcher
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view.composer.editor import Editor
from evener_tui.view.keys import Action


class Actions(Struct, kw_only=True):
    """Chooses the part that an action is for. Nothing depends on this but the App."""

    current: Current
    editor: Editor
    sender: Sender
    outbox: Outbox
    questions: QuestionPrompt
    controls: Controls
    queue: QueueControls
    appearance: Appearance
    permissions: PermissionControls
    palette: CommandPalette
    external_editor: ExternalEditor
    shell_line: ShellLine
    switcher: Switcher
    lifetime: Lifetime
    typeahead: Typeahead
    tasks: Tasks
    remarks: Remarks
    repaint: Callable[[], None]
    _about_to_quit: bool = False  # the last key was a Ctrl+C with nothing else to do

    def perform(self, action: Action | None) -> None:
        """Called for every key, with `None` for one that its mode has handled."""
        about_to_quit, self._about_to_quit = self._about_to_quit, False
        reading = self.current.reading
        match action:
            case "send" | "steer" if not self.editor.draft.is_blank():
                self.sender.submit(steering=action == "steer")
            case "send" if self.questions.is_waiting and not self.editor.draft:
                self.questions.enter()
            case "question":
                self.questions.open_dialog()
            case "send":
                self._go_on()
            case "steer" | "help":
                self.typeahead.hold_keys_during(self.controls.run(self.controls.by_name[action], Draft()))
            case "escape" | "cancel" if self.outbox.can_interrupt:
                self.outbox.interrupt()
            case "escape" | "cancel" if self.shell_line.running and (action == "escape" or not self.editor.draft):
                self.shell_line.stop_latest()
            case "shell":
                self.shell_line.begin()
            case "escape":
                self._go_back()
            case "cancel":
                self._clear_or_quit(about_to_quit)
            case "recover" if would_withdraw(self.current.conversation, reading.transcript):
                withdrawal = self.tasks.start(withdraw(self.editor, self.current.conversation, reading.transcript))
                self.typeahead.hold_keys_until(asyncio.shield(withdrawal))  # Ctrl+C must not leave it half done
            case "recover":
                recover_last_failure(self.editor, reading.transcript)
            case "queue":
                self.queue.edit()
            case "external_editor":
                self.typeahead.hold_keys_during(self.external_editor.edit())
            case "next_mode":
                self.typeahead.hold_keys_during(self.permissions.next_mode())
            case "next_detail":
                self.appearance.next_detail()
            case "page_up" | "page_down" | "browse":
                reading.act(action)
            case "palette":
                self.palette.open(self.perform)
            case "repaint":
                self.repaint()

    def _go_on(self) -> None:
        """Enter with nothing to send tries again whatever has stopped."""
        conversation = self.current.conversation
        if conversation.outage:
            conversation.retry_now()
        elif conversation.status and conversation.status.can_continue:
            self.tasks.start(conversation.call(wire.TURN_CONTINUE, wire.Mutation(conversation.ref)))
        elif not (conversation.follower or conversation.launching):
            self.tasks.start(conversation.open())

    def _go_back(self) -> None:
        conversation = self.current.conversation
        if conversation.busy and conversation.outage:
            self.remarks.complain("The turn cannot be interrupted until the link is back.")
        elif self.current.before_launcher and conversation.launching:
            self.typeahead.hold_keys_during(self.switcher.leave_launcher())
        else:
            self.current.reading.viewport.top = None

    def _clear_or_quit(self, about_to_quit: bool) -> None:
        if self.editor.draft:
            self.editor.set(Draft())
            self.remarks.say("Cleared. Ctrl+Z brings it back.")
        elif about_to_quit:
            self.tasks.start(self.lifetime.leave("quit"))
        else:
            self._about_to_quit = True
            jobs = len(self.current.last_session.jobs)
            self.remarks.say(
                f"Ctrl+C again quits, and stops {counted(jobs, 'job')}." if jobs else "Ctrl+C again quits."
            )
