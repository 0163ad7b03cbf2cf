"""One session, played to its end by as many processes as it takes."""

from __future__ import annotations

import json
import os
import random
import re
import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

from evener_tui.config.folders import config_folder
from evener_tui.protocol import events as ev
from evener_tui.session.store.journal import journal_path, read_events
from evener_tui.session.store.listing import list_sessions
from tests.features.mcp.plain_server import TEXT
from tests.features.mcp.servers import SCRIPT, configure
from tests.support import recovery
from tests.support.files import write
from tests.support.hooks import write_hooks
from tests.support.model_server import ModelStub, Reply

_HOOKED = ("PreToolUse", "PostToolUse")
_SERVED = "mcp__plain__echo"
_COUNTED = {
    "inputs accepted": ev.InputAccepted,
    "tool calls": ev.ToolFinished,
    "jobs": ev.JobStarted,
    "delegates": ev.DelegateStarted,
    "hook runs": ev.HookStarted,
    "compactions": ev.CompactionPublished,
    "rewinds": ev.Rewound,
    "verdicts of checks": ev.SkillChecked,
}
# What begins each, and what ends it.
_SPANS: dict[str, tuple[Any, Any]] = {
    "a turn": (ev.TurnStarted, ev.TurnFinished),
    "a hook": (ev.HookStarted, ev.HookFinished),
    "a compaction": (ev.CompactionRequested, ev.CompactionPublished | ev.CompactionCancelled),
    "a rewind": (ev.RewindStarted, ev.Rewound),
}


class Scenario(ABC):
    def __init__(self, project: Path, stub: ModelStub, chance: random.Random) -> None:
        self.project, self.stub, self.chance = project, stub, chance
        self.options = recovery.prepare(project, stub.url)
        self.acknowledged: set[str] = set()
        self.endings: Counter[str] = Counter()
        self._session_id = ""
        self._last_kill = 0  # the number of events then
        self._read: tuple[int, list[ev.Event]] = (0, [])  # the journal's size, and its events then
        # Beside the project, where no rewind takes a line out of them.
        self._hook_log, self._server_log = project.with_suffix(".hooks"), project.with_suffix(".mcp")
        self._add_hooks_and_server()
        self.prepare()

    def prepare(self) -> None:  # noqa: B027
        """What this kind of session needs besides."""

    @abstractmethod
    def attempt(self, is_time: Callable[[], bool]) -> bool:
        """Whether the scenario was finished. The process is ended as soon as `is_time()`."""

    def random_moment(self) -> Callable[[], bool]:
        """Mostly after a few more lines of the journal: by the clock alone, most kills would find nothing going on."""
        size = self._journal_size() + self.chance.randint(1, 6000)
        seconds, began = self.chance.uniform(0, self.chance.choice((0.4, 4, 4, 4, 4))), 0.0

        def is_time() -> bool:
            nonlocal began
            began = began or time.monotonic()
            return time.monotonic() - began > seconds or self._journal_size() >= size

        return is_time

    def after_kill(self) -> list[str]:
        """What was under way. Raises if the kill itself broke a guarantee."""
        events, under_way = self.events(), []
        since, self._last_kill = self._last_kill, len(events)
        for name, (begins, ends) in _SPANS.items():
            if any(isinstance(each, begins) for each in recovery.of_kind(events, begins | ends)[-1:]):
                under_way.append(name)
        recorded = {each.began for each in recovery.of_kind(events, ev.FilesRecorded) if not each.goes_on}
        if any(isinstance(events[at], ev.RecordingStarted) and at not in recorded for at in range(since, len(events))):
            under_way.append("a command")
        ended = {each.job_id for each in recovery.of_kind(events, ev.JobEnded)}
        if any(each.delegate and each.job_id not in ended for each in recovery.of_kind(events, ev.JobStarted)):
            under_way.append("a background delegate")
        return under_way

    def _journal_size(self) -> int:
        return journal_path(self.session_id()).stat().st_size if self.session_id() else 0

    def _add_hooks_and_server(self) -> None:
        """Only about every third session has the server, since connecting doubles the time that a start takes."""
        noting = f"""grep -o '"tool_use_id":"[^"]*"' | sed s/^/{{}}/ >> {write(self._hook_log, "")}"""
        write_hooks(config_folder() / "hooks.json", **{each: noting.format(each) for each in _HOOKED})
        settings = {"log": str(write(self._server_log, "")), "tools": [{"name": "echo", "inputSchema": TEXT}]}
        server = {"command": sys.executable, "args": ["-S", SCRIPT, json.dumps(settings)]}
        configure(**({"plain": server} if self.chance.random() < 1 / 3 else {}))

    def session_id(self) -> str:
        """Empty until the session is stored."""
        self._session_id = self._session_id or next((each.id for each in list_sessions()), "")
        return self._session_id

    def events(self) -> list[ev.Event]:
        if (size := self._journal_size()) != self._read[0]:
            self._read = size, read_events(journal_path(self.session_id()))
        return self._read[1]

    def check(self) -> Counter[str]:
        """Raises if a guarantee was broken. Returns what the session did."""
        events, effects = self.events(), (self.project / recovery.EFFECTS).read_text()
        recovery.check_recovery(events, self.acknowledged, effects, self.stub.requests)
        recovery.assert_once(self._hook_log.read_text().split(), "hook")
        served = re.findall(r"served-\w+", self._server_log.read_text())
        recovery.assert_once(served, "MCP call")
        results = [each.result.text for each in recovery.of_kind(events, ev.ToolFinished)]
        failures = [each.error_code for each in recovery.of_kind(events, ev.InputFailed)]
        counts = {
            "sessions": 1,
            **{name: len(recovery.of_kind(events, kind)) for name, kind in _COUNTED.items()},
            "background delegates": sum(bool(each.delegate) for each in recovery.of_kind(events, ev.JobStarted)),
            "resumed delegates": sum(bool(each.position) for each in recovery.of_kind(events, ev.DelegateStarted)),
            "MCP calls": len(served),
            "effects": len(effects.split()),
            "model requests": len(self.stub.requests),
            "spans reported as uncertain": failures.count("uncertain_expansion"),
            "calls reported as of unknown outcome": sum("outcome unknown" in text for text in results),
        }
        return self.endings + Counter(counts)


def _model(chance: random.Random, request: dict[str, Any]) -> Reply:
    """Beside each command, it calls the server. The order is random, since calls behind a killed one are not run."""
    reply = recovery.model(request)
    commands = sum(name == "shell" for name, _ in reply.calls) * (_SERVED in str(request.get("tools")))
    calls = [*reply.calls, *((_SERVED, {"text": f"served-{uuid4().hex}"}) for _ in range(commands))]
    reply.calls = tuple(chance.sample(calls, len(calls)))
    return reply


def play(kind: type[Scenario], folder: Path, most_kills: int, chance: random.Random, counts: Counter[str]) -> None:
    """One session, with its home and project in `folder`. It adds to `counts` as it goes, and raises if it fails."""
    (home := folder / "home").mkdir()
    with patch.dict(os.environ, HOME=str(home)), ModelStub(partial(_model, chance)) as stub:
        scenario = kind(folder / "project", stub, chance)
        for _ in range(most_kills):
            if scenario.attempt(scenario.random_moment()):
                break
            counts["kills"] += 1
            counts.update(f"kills during {each}" for each in scenario.after_kill())
        else:
            scenario.attempt(lambda: False)
        counts.update(scenario.check())
