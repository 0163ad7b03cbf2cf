"""One session, played to its end by as many processes as it takes."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections import Counter
from pathlib import Path

from evener_tui.protocol import events as ev
from evener_tui.session.store.journal import journal_path, read_events
from evener_tui.session.store.listing import list_sessions
from tests.support import recovery
from tests.support.model_server import ModelStub

_COUNTED = {
    "inputs accepted": ev.InputAccepted,
    "tool calls": ev.ToolFinished,
    "jobs": ev.JobStarted,
    "delegates": ev.DelegateStarted,
    "compactions": ev.CompactionPublished,
    "rewinds": ev.Rewound,
}


class Scenario(ABC):
    def __init__(self, project: Path, stub: ModelStub, chance: random.Random) -> None:
        self.project, self.stub, self.chance = project, stub, chance
        self.options = recovery.prepare(project, stub.url)
        self.acknowledged: set[str] = set()
        self.endings: Counter[str] = Counter()
        self._session_id = ""

    @abstractmethod
    def attempt(self, lifetime: float | None) -> float | None:
        """How long the rest of the scenario took, or nothing if the process was ended first."""

    def cuts_opening(self) -> bool:
        """Mostly a lifetime starts once the session is open, or most kills would find it doing nothing new."""
        return self.chance.random() < 0.2

    def session_id(self) -> str:
        """Empty until the session is stored."""
        if not self._session_id:
            self._session_id = next((each.id for each in list_sessions() if each.cwd == str(self.project)), "")
        return self._session_id

    def events(self) -> list[ev.Event]:
        return read_events(journal_path(self.session_id())) if self.session_id() else []

    def check(self) -> Counter[str]:
        """Raises if a guarantee was broken. Returns what the session did."""
        events, effects = self.events(), (self.project / recovery.EFFECTS).read_text()
        recovery.check_recovery(events, self.acknowledged, effects, self.stub.requests)
        results = [each.result.text for each in recovery.of_kind(events, ev.ToolFinished)]
        failures = [each.error_code for each in recovery.of_kind(events, ev.InputFailed)]
        counts = {
            "sessions": 1,
            **{name: len(recovery.of_kind(events, kind)) for name, kind in _COUNTED.items()},
            "effects": len(effects.split()),
            "model requests": len(self.stub.requests),
            "spans reported as uncertain": failures.count("uncertain_expansion"),
            "calls reported as of unknown outcome": sum("outcome unknown" in text for text in results),
        }
        return self.endings + Counter(counts)


def soak(kind: type[Scenario], folder: Path, kills: int, chance: random.Random) -> Counter[str]:
    totals: Counter[str] = Counter()
    whole = None  # the first session is left alone, to learn how long one takes
    while totals["kills"] < kills:
        with ModelStub(recovery.model) as stub:
            scenario = kind(folder / f"project-{totals['sessions']}", stub, chance)
            while True:
                lifetime = chance.uniform(0, whole * 0.15) if whole and totals["kills"] < kills else None
                if took := scenario.attempt(lifetime):
                    break
                totals["kills"] += 1
            whole = whole or took
            totals += scenario.check()
    return totals
