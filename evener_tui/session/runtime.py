"""What every step of the loop works with, and the one way in which it changes anything."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from evener_tui.mcp.servers import Servers
from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Retrying
from evener_tui.sandbox.jobs import Jobs
from evener_tui.session.equipment import Equipment
from evener_tui.session.instructions.sources import SourceWatch
from evener_tui.session.rewind.recording import Recording
from evener_tui.session.store.hiding import without_secrets
from evener_tui.session.store.store import Store
from evener_tui.session.store.tally import Tally
from evener_tui.session.turn.questions import Questions

if TYPE_CHECKING:
    from evener_tui.hooks.runner import HookRunner


class Observer(Protocol):
    def committed(self, events: Sequence[ev.Event]) -> None: ...

    def announced(self, live: ev.Live) -> None: ...

    def changed(self) -> None:
        """Something that only the status shows is different."""


class Runtime:
    """One for the session, and one for each delegate at work. Only steps get it; their parts get what they need."""

    def __init__(self, store: Store, observer: Observer, equipment: Equipment, parent: Runtime | None = None) -> None:
        self.store = store
        self.state = store.state
        self.observer = observer
        self.equipment = equipment
        self.root: Runtime = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.questions: Questions = parent.questions if parent else Questions(observer.changed)
        self.jobs: Jobs = parent.jobs if parent else Jobs(self.state.jobs, self.commit, equipment.workspace.temp_folder)
        self.recording: Recording = parent.recording if parent else Recording(self)
        self.servers: Servers = parent.servers if parent else Servers(self._servers_changed, self.questions.ask)
        self.served_for: ev.TurnStarted | None = None  # the turn for which the servers' tools were last taken
        self.sources = SourceWatch()
        self.miscounts = False  # the server was found to count only a part of each prompt
        self.opened_by = "startup"  # or resume, fork or clear
        self.activity = ""
        self.unsaved: list[ev.Live] = []  # of the step under way, for an interrupt and for late clients
        self.ended_early: dict[str, list[ev.Event]] = {}  # by call id: results that an interrupt found unrecorded

    @cached_property
    def hook_runner(self) -> HookRunner:
        """Only the session's own is used, also for its delegates."""
        from evener_tui.hooks.runner import HookRunner

        return HookRunner(self.state.hook_runs, self.commit)

    @property
    def has_run_hooks(self) -> bool:
        return "hook_runner" in vars(self)

    @property
    def asker(self) -> tuple[str, str]:
        """For a question: a delegate's role and task. The session itself has neither."""
        return (self.state.role.name, self.state.role.task) if self.state.role else ("", "")

    def take_served_tools(self) -> None:
        """Puts what the servers offer now into the prompt."""
        equipment = self.equipment
        if self.servers or equipment.tools.served:
            from evener_tui.mcp.served import served_by

            served = served_by(self.servers, equipment.environment.settings.disabled_tools, equipment.tools.served)
            if served is not equipment.tools.served:
                self.equipment = equipment.with_served(served)

    def _servers_changed(self) -> None:
        if self.state.turn is None:
            self.take_served_tools()
        self.observer.changed()

    def fresh_id(self, kind: str) -> str:
        """Unique in this journal, provided that it is committed before the next is taken."""
        return f"{kind}-{len(self.store.events)}"

    def commit(self, *events: ev.Event) -> None:
        """Write, fsync, apply, publish. It never awaits, so nothing sees half a transaction."""
        if not events:
            return
        events = tuple(
            without_secrets(self._with_totals(each, events) if isinstance(each, ev.TurnFinished) else each)
            for each in events
        )
        self.store.commit(events)
        for event in events:
            if isinstance(event, ev.ModelReplied | ev.TurnFinished):
                self.unsaved.clear()
                self.ended_early.clear()
            elif isinstance(event, ev.ToolFinished):
                self._forget_output(event.call_id)
        if self.state.mode and any(isinstance(event, ev.ModeChosen) for event in events):
            self.equipment.workspace.permissions = self.state.mode
        self.observer.committed(events)

    def _with_totals(self, ending: ev.TurnFinished, transaction: Sequence[ev.Event]) -> ev.TurnFinished:
        """However a turn ends, it says what it cost and how long it took."""
        tally = self.state.tally if self.state.turn else Tally(time.time())
        spent = copy.copy(tally.spent)
        for event in transaction:
            if isinstance(event, ev.UsageRecorded | ev.ModelReplied):
                spent.add(event.usage)
        known = not spent.unpriced and (spent.priced or self.equipment.model.info.priced)
        seconds = round(time.time() - tally.began, 1) if tally.began else 0.0
        return replace(ending, cost_usd=round(spent.usd, 8) if known else None, seconds=seconds)

    def announce(self, live: ev.Live) -> None:
        if isinstance(live, ev.ToolOutput | ev.Notice):
            live = without_secrets(live)
        if isinstance(live, Retrying):
            self.unsaved.clear()
        elif isinstance(live, ev.ToolOutput):
            self._forget_output(live.call_id)
        if not isinstance(live, Retrying | ev.Notice):
            self.unsaved.append(live)
        self.observer.announced(live)

    def _forget_output(self, call_id: str) -> None:
        self.unsaved = [each for each in self.unsaved if isinstance(each, ev.ToolOutput) and each.call_id != call_id]

    def doing(self, activity: str) -> None:
        if activity != self.activity:
            self.activity = activity
            self.observer.changed()

    @contextmanager
    def meanwhile(self, activity: str) -> Iterator[None]:
        before = self.activity
        self.doing(activity)
        try:
            yield
        finally:
            if self.activity == activity:  # calls that run side by side end in any order
                self.doing(before)
