"""Where a compaction cuts: what is summarised, and what stays word for word."""

from __future__ import annotations

import math
from dataclasses import dataclass

from evener_tui.protocol.messages import AssistantMessage
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.store.context import ContextItem
from evener_tui.session.store.state import State

_TAIL_SHARE = 0.15
_TAIL_LIMIT = 20_000
_REQUEST_SHARE = 0.25
_STALE = ("summary", "nudge", "inventory")  # they describe a context that is about to go


@dataclass(frozen=True)
class Cut:
    head: list[ContextItem]
    kept: dict[int, ContextItem]  # by position

    @property
    def dropped(self) -> list[ContextItem]:
        return [entry for position, entry in enumerate(self.head) if position not in self.kept]

    @property
    def possible(self) -> bool:
        return any(entry.kind not in _STALE for entry in self.dropped)

    def keeps(self, name: str) -> bool:
        return any(entry.carrier and entry.carrier.skill.source.name == name for entry in self.kept.values())


def cut(state: State, budget: Budget, spare: float = math.inf) -> Cut:
    """`spare` bounds, in tokens, the part of the tail that the model has already answered."""
    entries = state.context.sent
    sizes = [budget.measure([entry.message]) for entry in entries]
    start = _in_progress(state, entries)
    # Never more than half, so that asking to compact a short conversation does compact it.
    room = min(spare, min(_TAIL_SHARE * budget.window, _TAIL_LIMIT, sum(sizes) / 2) - sum(sizes[start:]))
    for position in range(start - 1, 0, -1):
        room -= sizes[position]
        if room < 0:
            break
        if entries[position].kind in ("request", "reply"):
            start = position
    asked = {at: each for at, each in enumerate(entries[:start]) if each.kind in ("request", "command") or each.carrier}
    unanswered = [at for at, entry in asked.items() if entry.input_id in state.unanswered]
    working = state.turn or state.awaiting_reply
    request = [at for at, entry in asked.items() if working and entry.turn == state.turns and not entry.carrier]
    if sum(sizes[position] for position in request) > _REQUEST_SHARE * budget.usable:
        request = []
    positions = [*sorted({*request, *unanswered}), *range(start, len(entries))]
    return Cut(entries[:start], {at: entries[at] for at in positions if entries[at].kind not in _STALE})


def _in_progress(state: State, entries: list[ContextItem]) -> int:
    """Where the part begins that the model has not answered yet, with the calls that it is the result of."""
    start = len(entries)
    while start and state.turn and entries[start - 1].kind != "summary":
        entry = entries[start - 1]
        if entry.turn != state.turns:
            break
        if isinstance(entry.message, AssistantMessage):
            return start - bool(entry.message.calls)
        start -= 1
    return start
