"""The tasks that a session has given to its delegates, as its own journal has them."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from evener_tui.protocol import events as ev
from evener_tui.session.store.slices import Slice


def names_of_delegates(events: Iterable[ev.Event]) -> dict[str, str]:
    """The id of each one's session, by what the model calls it: d1, d2, …"""
    ids = dict.fromkeys(each.session_id for each in events if isinstance(each, ev.DelegateStarted))
    return {f"d{number}": session_id for number, session_id in enumerate(ids, 1)}


class Assignment(msgspec.Struct):
    delegate: str  # the id of its session
    position: int  # in the delegate's journal, where this task begins
    paid_under: str  # the `call_id` of its usage in the parent's journal
    job_id: str = ""  # if it runs in the background
    usages: int = 0  # how many of its requests the parent has recorded


class Assignments(Slice):
    def __init__(self) -> None:
        self.latest: dict[str, Assignment] = {}  # by delegate
        self._by_payer: dict[str, Assignment] = {}

    def fold(self, event: ev.Event) -> None:
        match event:
            case ev.DelegateStarted():
                assignment = Assignment(event.session_id, event.position, event.call_id)
                self.latest[event.session_id] = self._by_payer[event.call_id] = assignment
            case ev.JobStarted() if event.delegate:  # it outlasts its call, whose id a model may use again
                assignment = self.latest[event.delegate]
                assignment.job_id, assignment.paid_under = event.job_id, f"job {event.job_id}"
                self._by_payer[assignment.paid_under] = assignment
            case ev.UsageRecorded() if event.call_id:
                self._by_payer[event.call_id].usages += 1
