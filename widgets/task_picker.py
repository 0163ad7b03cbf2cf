"""The overview's list. Each task takes two lines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from evener_tui.client.overview import HostTrouble, PlacedTask
from evener_tui.view.styled import Line, fit, highlighted, padded, plain, width_of, window, wrap
from evener_tui.view.task_rows import STATE_WIDTH, state_label, task_facts, task_place, task_step
from evener_tui.widgets.picker import Action, Pick, Picker

Listed = PlacedTask | HostTrouble
_ROOM_FOR_INDENT = 60  # columns


class TaskPicker(Picker):
    def __init__(self, own: tuple[str, str], actions: Mapping[str, Action]) -> None:
        """`own` is the host and id of the session on the screen."""
        super().__init__("Tasks", (), actions)
        self._own = own
        self.rows: dict[str, Listed] = {}  # by the value that an action is given

    def show(self, rows: Sequence[Listed]) -> None:
        self.rows, picks = {}, []
        for row in rows:
            value, words = f"{row.host} host", row.host
            if isinstance(row, PlacedTask):
                task = row.task
                value = f"{row.host} {task.id or task.cwd}"
                words = f"{task.title} {task_place(row.host, task, short=True)} {task.state}"
            self.rows[value] = row
            picks.append(Pick(value, (), words))
        self.offer(picks)

    def body(self, width: int, height: int) -> list[Line]:
        self._page = room = max(1, min(len(self._picks), (height - 1) // 2))
        shown = window(len(self._found), self._at, room)
        beyond = len(self._found) - shown.stop
        search, column = self._field.row("Search: ", width, "type to filter")
        self.caret = (column, 0)
        lines = [_spread(search, ((f"↓ {beyond} more" if beyond else "", "muted"),), width)]
        for at in shown:
            first, second = self._lines(self.rows[self._found[at].value], width - 3)
            lines += [highlighted(first, width) if at == self._at else (("   ", ""), *first), (("   ", ""), *second)]
        if not self._found:
            lines.append((("   Nothing matches." if self._picks else "   There are no recent tasks.", "muted"),))
        return [*lines, *[()] * (1 + 2 * room - len(lines))][:height]

    def _lines(self, row: Listed, width: int) -> tuple[Line, Line]:
        indent = (" " * (STATE_WIDTH if width >= _ROOM_FOR_INDENT else 2), "")
        if isinstance(row, HostTrouble):
            said = [(row.host or "this machine", "bold"), (f"  {row.reason or 'Connecting…'}", "muted")]
            first, *rest = wrap(said, width - STATE_WIDTH)
            remainder = " ".join(plain(line).strip() for line in rest)
            return (state_label(row.state), *first), fit([indent, (remainder, "muted")], width)
        host, task = row
        own = ("(this one) " if (host, task.id) == self._own else "", "accent")
        where = task_place(host, task, short=True)
        return (
            _spread((state_label(task.state), own, (task.title, "bold")), fit([(where, "accent")], width // 3), width),
            _spread((indent, (task_step(task), "" if task.state == "waiting" else "muted")), task_facts(task), width),
        )


def _spread(left: Line, right: Line, width: int) -> Line:
    """`right` at the right edge, and as much of `left` as there is room for."""
    right = fit(right, width * 3 // 5)
    gap = "  " if width_of(right) else ""
    return (*padded(left, width - width_of(right) - len(gap)), (gap, ""), *right)
