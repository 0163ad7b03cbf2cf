"""A skill's checks, and the verdicts on them. These types are stored in journals."""

from __future__ import annotations

from typing import Literal

import msgspec

CheckStatus = Literal["met", "unmet", "pending", "not_applicable"]
# How a call that matches a rule went. `ran`: nobody knows how. `tried`: it was denied, not reached or not found.
CallOutcome = Literal["passed", "failed", "ran", "tried"]


class Check(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each tuple of rules means any one of them."""

    quote: str
    did: tuple[str, ...] = ()
    never: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    result: Literal["passed", "failed", "any"] = "passed"
    remind: bool = False

    @property
    def rules(self) -> tuple[str, ...]:
        return (*self.did, *self.never, *self.after, *self.before)


class MatchedPart(msgspec.Struct, frozen=True, omit_defaults=True):
    """One simple command that ran, within a command line."""

    matches: dict[str, CallOutcome]  # by rule
    targets: tuple[str, ...] = ()  # the last name in each path that it changes, wildcards included
    changes: Literal["targets", "layout", "anything"] = "targets"  # `layout`: it is a formatter


class CheckVerdict(msgspec.Struct, frozen=True, omit_defaults=True):
    quote: str
    status: CheckStatus
    seen: str = ""  # "no test passed after the last code edit"
    call: str = ""  # the one behind the verdict


class CheckHistory(msgspec.Struct, frozen=True):
    """Of one check, over the stored sessions in which it applied."""

    quote: str
    met: int = 0
    sessions: int = 0


class ChecksDraft(msgspec.Struct, frozen=True):
    path: str  # where it would be saved
    text: str
    dropped: tuple[str, ...] = ()  # why, for each check that the model drafted and that is left out
