"""Above the composer: the model's steps, the inputs that wait, and the last thing that the interface had to say."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.client.draft import Draft
from evener_tui.protocol.todos import Todo
from evener_tui.view.styled import Line, fit, wrap
from evener_tui.view.todos import todo_lines
from evener_tui.view.transcript.layout import draft_spans
from evener_tui.widgets.lines import LinesWidget

_WAITING_ROWS = 3


class Tray(LinesWidget):
    def draw(
        self, todos: Sequence[Todo], waiting: Sequence[tuple[str, Draft]], remark: Line, width: int, height: int
    ) -> None:
        shown = waiting if len(waiting) <= _WAITING_ROWS + 1 else waiting[:_WAITING_ROWS]
        lines = [fit([(f" {state:8} ", "warning"), *draft_spans(draft[:width])], width - 1) for state, draft in shown]
        if len(shown) < len(waiting):
            lines.append(fit([(f" and {len(waiting) - len(shown)} more", "muted")], width))
        if remark:
            lines += wrap(remark[1:], width - 1, ((" ", ""), remark[0]))
        lines[:0] = (fit(line, width - 1) for line in todo_lines(todos, (height - len(lines)) // 4))
        self.show(lines[-height:] if height > 0 else ())
