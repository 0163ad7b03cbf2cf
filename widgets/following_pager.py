"""A dialog of text that grows, such as a job's output."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.view.keys import Key
from evener_tui.view.parts import Part
from evener_tui.widgets.pager import Pager, Scrolled


class FollowingPager(Pager):
    @property
    def is_at_end(self) -> bool:
        return not self._text.has_more

    def show_end_of(self, parts: Sequence[Part]) -> None:
        self._text = Scrolled(parts)
        self._text.press(Key("end"))
