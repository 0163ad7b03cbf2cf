"""Running counts of one turn: what it has cost, and whether it is getting anywhere."""

from __future__ import annotations

from collections import defaultdict

from msgspec import Struct, field

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.messages import ToolCall, Usage
from evener_tui.protocol.results import Result

_DURATION = lazy_regex(r"\b\d{1,9}(?:\.\d{1,9})? ?(?:ms|s|seconds)\b")  # two runs that differ only in this are the same


class Spent(Struct):
    usd: float = 0.0
    priced: int = 0  # requests
    unpriced: int = 0

    def add(self, usage: Usage | None) -> None:
        if usage is None or usage.cost_usd is None:
            self.unpriced += 1
        else:
            self.usd, self.priced = self.usd + usage.cost_usd, self.priced + 1


class Tally(Struct):
    """Each try of a turn starts a new one."""

    began: float = 0.0
    spent: Spent = field(default_factory=Spent)
    steps: int = 0  # requests for an answer, its delegates' too
    replies: int = 0  # its own
    prolonged: int = 0  # times that the model was sent back
    achieved: bool = False  # the model gave an answer, or a call succeeded
    wasted: int = 0  # requests of any kind since the last progress
    # Each counts replies in a row.
    stalled: int = 0  # with calls that made no progress
    cut_calls: int = 0  # with a call that the output limit cut
    discarded: int = 0  # that were empty, or answered a cut prompt
    nudged: bool = False  # about these stalled replies
    _results: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # hashes, by call

    def start_afresh(self) -> None:
        self.stalled, self.wasted, self.nudged = 0, 0, False

    def is_progress(self, call: ToolCall, result: Result) -> bool:
        """Notes a result. A new one is progress if the call succeeded, or has given another before."""
        earlier = self._results[hash((call.name, call.arguments))]
        digest = hash((_DURATION.sub("", result.text), result.images))
        progress = digest not in earlier and (bool(earlier) or not result.is_error)
        earlier.add(digest)
        if progress:
            self.start_afresh()
        self.achieved |= not result.is_error
        return progress
