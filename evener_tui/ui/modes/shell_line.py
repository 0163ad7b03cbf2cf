"""What a key does after `!`, while the composer holds a shell command.

The command has an editor of its own, which only that key opens. So no paste, recalled input or restored draft can
become a command, whatever it starts with.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from evener_tui.client.draft import Draft
from evener_tui.client.tasks import Tasks
from evener_tui.protocol import methods as wire
from evener_tui.ui.current import Current
from evener_tui.ui.typeahead import Typeahead
from evener_tui.view import keys
from evener_tui.view.composer.editor import Editor
from evener_tui.view.styled import Line

_PASSED_ON = ("page_up", "page_down", "next_detail", "question", "help", "repaint")


class ShellLine:
    def __init__(
        self, current: Current, typeahead: Typeahead, tasks: Tasks, settled: Callable[[], Awaitable[None]]
    ) -> None:
        self.is_active = False
        self.editor = Editor()
        self._current, self._typeahead, self._tasks, self._settled = current, typeahead, tasks, settled
        self._private = False

    @property
    def mark(self) -> str:
        return "!! " if self._private else " ! "

    @property
    def running(self) -> list[str]:
        return self._current.conversation.own_commands

    def hint(self) -> Line:
        fate = "kept from the model" if self._private else "output goes with your next message (!! hides it)"
        return ("shell", "bold warning"), (f" · {fate} · Esc leaves", "muted")

    def unsent(self) -> list[Draft]:
        """A command that was never run is saved with the draft, and comes back as plain text."""
        command = self.editor.draft.expanded()
        return [Draft(self.mark.strip() + command)] if self.is_active and command else []

    def begin(self) -> None:
        self.is_active, self._private = True, False
        self.editor.set(Draft())

    def stop_latest(self) -> None:
        conversation = self._current.conversation
        self._tasks.start(conversation.call(wire.JOB_STOP, wire.OnJob(conversation.ref, self.running[-1])))

    def paste(self, text: str) -> bool:
        self.editor.type(text)  # never folded: what will run is in sight
        return True

    def press(self, key: keys.Key) -> keys.Action | None:
        editor, action, editing = self.editor, keys.MAIN_ACTIONS.get(key.name), keys.EDITING_ACTIONS.get(key.name)
        if key.text == "!" and not editor.draft and not self._private:
            self._private = True
        elif key.text or action == "newline":
            editor.type(key.text or "\n")
        elif editing == "delete left" and not editor.draft:
            self.is_active, self._private = self._private, False
        elif editing:
            editor.act(editing)
        elif action in ("escape", "cancel"):
            self.is_active = False
        elif action == "send" and not editor.draft.is_blank():
            self._typeahead.hold_keys_during(self._run())
        return action if action in _PASSED_ON else None

    async def _run(self) -> None:
        """If the session does not take it, the command stays in the composer."""
        await self._settled()
        conversation, draft = self._current.conversation, self.editor.draft
        if not conversation.launching:
            await conversation.open()
        wanted = wire.RunShell(conversation.ref, command=draft.expanded(), private=self._private)
        self.is_active, self._current.reading.viewport.top = False, None
        try:
            await conversation.call(wire.SHELL_RUN, wanted)
        except wire.WireError:
            self.is_active = True
            raise
        self.editor.history.append(self.editor.take())
