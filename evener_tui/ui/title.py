"""The terminal's title, by which a tab is told from the others."""

from __future__ import annotations

import posixpath

from evener_tui.text import one_line
from evener_tui.ui.current import Current
from evener_tui.widgets.status_line import tasks_wait

_NAME_CHARACTERS = 40


def terminal_title(current: Current) -> str:
    """The session's name, or else its folder's, and its state. Empty until there is a session."""
    conversation = current.last_session
    if (status := conversation.status) is None:
        return ""
    name = one_line(conversation.name or posixpath.basename(conversation.cwd), _NAME_CHARACTERS)
    if conversation.outage:
        return f"! {name} · reconnecting"
    if status.question:
        return f"? {name} · waiting for you"  # a narrow tab shows only the start
    if current.tasks_waiting:
        return f"? {name} · {tasks_wait(current.tasks_waiting)}"
    if status.busy:
        return f"{name} · working"
    return f"! {name} · stopped" if status.can_continue else f"{name} · evener-tui"
