"""Where a compaction cuts: what is summarised, and what stays word for word."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise

from msgspec import Struct

from evener_tui.protocol.messages import AssistantMessage
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.store.context import ContextItem
from evener_tui.session.store.state import State

_TAIL_SHARE = 0.15
_TAIL_LIMIT = 20_000
_PINNED_SHARE = 0.33
_STALE = ("summary", "nudge", "inventory")  # they describe a context that is about to go


class Cut(Struct, frozen=True):
    head: list[ContextItem]  # what the summary covers; some of it may also be kept
    kept: dict[int, ContextItem]  # by position

    @property
    def dropped(self) -> list[ContextItem]:
        return [entry for position, entry in enumerate(self.head) if position not in self.kept]

    @property
    def possible(self) -> bool:
        return any(entry.kind not in _STALE for entry in self.dropped)

    def keeps(self, name: str) -> bool:
        return any(entry.carrier and entry.carrier.skill.source.name == name for entry in self.kept.values())


def cut(state: State, budget: Budget, spare: float = math.inf, carry: Collection[str] = ()) -> Cut:
    """`spare` bounds, in tokens, the part of the tail that the model has already answered.

    `carry` has the invocations of instructions to keep wherever they are.
    """
    entries = state.context.sent
    sizes = [after - before for before, after in pairwise(budget.running_totals())]
    start = _in_progress(state, entries)
    # Never more than half, so that asking to compact a short conversation does compact it.
    room = min(spare, min(_TAIL_SHARE * budget.window, _TAIL_LIMIT, sum(sizes) / 2) - sum(sizes[start:]))
    for position in range(start - 1, 0, -1):
        room -= sizes[position]
        if room < 0:
            break
        if entries[position].kind in ("request", "reply"):
            start = position
    start = min(start, _first_owed_result(state, entries))
    carry = {*carry, *_pinned(state, budget)}
    protected = (at for at, entry in enumerate(entries[:start]) if _is_protected(state, entry, carry))
    positions = [*protected, *range(start, len(entries))]
    return Cut(entries[:start], {at: entries[at] for at in positions if entries[at].kind not in _STALE})


def _pinned(state: State, budget: Budget) -> list[str]:
    """The latest of each pinned instruction, unless it would crowd out the work."""
    held = (each for each in state.context.held() if each.instruction.lifetime == "pinned")
    latest = {(each.instruction.kind, each.instruction.name): each for each in held}
    return [each.invocation for each in latest.values() if each.instruction.tokens <= _PINNED_SHARE * budget.usable]


def _is_protected(state: State, entry: ContextItem, carry: Collection[str]) -> bool:
    """The input being worked on stays, and so does whatever no model has read. Skills are reloaded instead."""
    if entry.input_id in state.unanswered:
        return True
    if entry.carrier:
        return False
    return (entry.input_id in state.working_on and (entry.kind == "request" or bool(entry.holds))) or any(
        held.invocation in state.obligations or held.invocation in carry for held in entry.holds
    )


def _first_owed_result(state: State, entries: list[ContextItem]) -> int:
    """A tool's result cannot be kept without its call, so one that no model has read starts the tail at that call."""
    owed = (state.context.positions.get(invocation) for invocation in state.obligations)
    results = [at for at in owed if at is not None and entries[at].kind == "result" and not entries[at].carrier]
    return next(at for at in range(min(results), -1, -1) if entries[at].kind == "reply") if results else len(entries)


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
