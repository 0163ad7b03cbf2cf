"""The bottom row."""

from __future__ import annotations

from evener_tui.protocol.logins import USING_PLAN
from evener_tui.protocol.reports import Status
from evener_tui.text import counted, one_line, short_number
from evener_tui.view.styled import Span, fit, width_of
from evener_tui.view.transcript.phrases import dollars
from evener_tui.widgets.lines import LinesWidget

_PRESSURE = 0.65
_ROOM_FOR_KEY = 70  # columns
_MODE_LOOKS = {"ask": (3, "muted"), "auto": (0, "muted")}


class StatusLine(LinesWidget):
    _drawn: object = None

    def draw(self, status: Status | None, place: str, waiting: int, detail: str, width: int, height: int) -> None:
        """`waiting` is how many other tasks wait for the user."""
        if self._drawn == (drawn := (status, place, waiting, detail, width, height)):
            return
        self._drawn = drawn
        # With each item, how soon it goes when the row is too narrow.
        items: list[tuple[int, Span]] = [(1, (place, "accent"))] if place else []
        if status:
            share = status.tokens / status.window
            window = short_number(status.window) + (" assumed" if status.window_assumed else "")
            fill = f"{'~' if status.tokens_estimated else ''}{share:.0%} of {window}"
            items.append((2, (_shortened(status.model, max(min(22, width - 26), width - 58)), "")))
            if status.account and status.account.is_plan:
                items.append((1, (USING_PLAN, "muted")))
            mode = f"{status.permissions} (⇧Tab)" if width >= _ROOM_FOR_KEY else status.permissions
            urgency, role = _MODE_LOOKS.get(status.permissions, (0, "bold warning"))
            items.append((urgency, (mode, role)))
            items.append((0, (fill, "warning" if share > _PRESSURE else "muted")))
            if status.cost_usd:
                items.append((1, (dollars(status.cost_usd) + ("+" if status.cost_partial else ""), "muted")))
            if status.jobs:
                items.append((0, (counted(len(status.jobs), "job"), "accent")))
            if status.effort and status.takes_effort:
                items.append((3, (f"effort {status.effort}", "muted")))
            if status.skills_present:
                items.append((3, (counted(status.skills_present, "skill"), "muted")))
            if status.sandbox != "off":
                items.append((4, (f"sandbox {status.sandbox}", "muted")))
        if waiting:
            items.append((-1, (f"{tasks_wait(waiting)}: /tasks", "bold warning")))
        items += [(6 if detail == "tools" else 1, (f"detail: {detail} (^T)", "muted")), (5, ("F1 help", "muted"))]
        while len(items) > 1 and width_of(span for _, span in items) + 3 * len(items) - 2 > width:
            items.remove(max(items, key=lambda item: item[0]))
        spans = [part for _, span in items for part in ((" · ", "muted"), span)]
        self.show([fit([(" ", ""), *spans[1:]], width)][:height])


def tasks_wait(count: int) -> str:
    return f"{counted(count, 'task')} {'waits' if count == 1 else 'wait'}"


def _shortened(model: str, room: int) -> str:
    return model if len(model) <= room else one_line(model.rpartition("/")[2], room)
