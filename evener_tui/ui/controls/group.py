"""What the controls of every topic work with."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from evener_tui.client.conversation import Conversation
from evener_tui.client.tasks import Tasks, Work
from evener_tui.ui.current import Current
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.ui.remarks import Remarks
from evener_tui.ui.typeahead import Typeahead
from evener_tui.widgets.picker import Action

Common = tuple[Current, Dialogs, Typeahead, Tasks, Remarks]  # the first arguments of every group


class ControlGroup(Struct):
    """A subclass adds a field for each further part that it needs."""

    current: Current
    dialogs: Dialogs
    typeahead: Typeahead
    tasks: Tasks
    remarks: Remarks

    @property
    def conversation(self) -> Conversation:
        return self.current.conversation

    @property
    def common(self) -> Common:
        return self.current, self.dialogs, self.typeahead, self.tasks, self.remarks

    def choice(self, label: str, work: Callable[[], Work]) -> tuple[str, Callable[[], None]]:
        """For a pager. What is typed during `work` waits for it."""
        return label, lambda: self.typeahead.hold_keys_during(work())

    def action(self, label: str, work: Callable[[str], Work], *, stays: bool = False) -> Action:
        """For a picker. What is typed during `work` waits for it."""
        return Action(label, lambda row: self.typeahead.hold_keys_during(work(row)), stays)
