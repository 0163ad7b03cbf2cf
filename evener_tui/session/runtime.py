"""What every step of the loop works with, and the one way in which it changes anything."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Retrying
from evener_tui.sandbox.jobs import Jobs
from evener_tui.sandbox.workspace import Workspace
from evener_tui.session.configuration import Configuration, ToolSet
from evener_tui.session.feature import Features
from evener_tui.session.instructions.sources import SourceWatch
from evener_tui.session.store.hiding import without_secrets
from evener_tui.session.store.journal import session_exists
from evener_tui.session.store.store import Store
from evener_tui.session.store.tally import Tally
from evener_tui.session.turn.questions import Questions

if TYPE_CHECKING:
    from evener_tui.changes.recorder import Recorder


class Observer(Protocol):
    def committed(self, events: Sequence[ev.Event]) -> None: ...

    def announced(self, live: ev.Live) -> None: ...

    def changed(self) -> None:
        """Something that only the status shows is different."""


class Runtime:
    """One for the session, and one for each delegate at work. Only steps get it; their parts get what they need."""

    def __init__(
        self, store: Store, observer: Observer, config: Configuration, within: Runtime | Features[Runtime]
    ) -> None:
        """`within` is a delegate's parent, or the features of a session."""
        parent = within if isinstance(within, Runtime) else None
        self.store = store
        self.state = store.state
        self.observer = observer
        self.config = config
        self.root: Runtime = parent.root if parent else self
        self.depth: int = parent.depth + 1 if parent else 0
        self.features: Features[Runtime] = within.features if isinstance(within, Runtime) else within
        self.questions: Questions = parent.questions if parent else Questions(observer.changed, self.features.waiting)
        self.jobs: Jobs = parent.jobs if parent else Jobs(self.state.jobs, self.commit, config.workspace.temp_folder)
        self.can_be_woken = True  # not while only a script follows it, which expects no turn that it did not begin
        self.setup_revision = 0
        self.started_turn: ev.TurnStarted | None = None  # the latest that the features were told of
        self.sources = SourceWatch()
        self.miscounts = False  # the server was found to count only a part of each prompt
        self.activity = ""
        self.unsaved: list[ev.Live] = []  # of the step under way, for an interrupt and for late clients
        self.ended_early: dict[str, list[ev.Event]] = {}  # by call id: results that an interrupt found unrecorded

    @property
    def workspace(self) -> Workspace:
        """The session's as it is now, so that a delegate at work also gets a new mode and new rules."""
        return self.root.config.workspace

    @property
    def events(self) -> Sequence[ev.Event]:
        return self.store.events

    @cached_property
    def recorder(self) -> Recorder:
        """Only the session's own is used, also for its delegates."""
        from evener_tui.changes.recorder import Recorder
        from evener_tui.changes.records import Records

        return Recorder(self, Records(self.store.first_line, session_exists))

    async def uncovered(self) -> tuple[Path, ...] | None:
        """See `Workspace.uncovered`. A trial records nothing, and works in a folder that is thrown away."""
        root = self.root
        if not root.store.kept:
            return ()
        return await root.recorder.uncovered() if root.has_recorder else None

    @property
    def has_recorder(self) -> bool:
        return "recorder" in vars(self)

    @property
    def asker(self) -> tuple[str, str]:
        """For a question: a delegate's role and task. The session itself has neither."""
        return (self.state.role.name, self.state.role.task) if self.state.role else ("", "")

    def offer_tools(self, feature: str, tools: ToolSet | None) -> None:
        """In place of those that this feature offered before. Call it only between turns, or in `turn_started`."""
        added = {name: each for name, each in {**self.config.tools.added, feature: tools}.items() if each}
        self.config = self.config.with_tools(replace(self.config.tools, added=added))

    def setup_changed(self) -> None:
        self.setup_revision += 1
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
            self.config.workspace.permissions = self.state.mode
        self.observer.committed(events)

    def _with_totals(self, ending: ev.TurnFinished, transaction: Sequence[ev.Event]) -> ev.TurnFinished:
        """However a turn ends, it says what it cost and how long it took."""
        tally = self.state.tally if self.state.turn else Tally(time.time())
        spent = copy.copy(tally.spent)
        for event in transaction:
            if isinstance(event, ev.UsageRecorded | ev.ModelReplied):
                spent.add(event.usage)
        known = not spent.unpriced and (spent.priced or self.config.model.info.priced)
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
    def showing(self, activity: str) -> Iterator[None]:
        before = self.activity
        self.doing(activity)
        try:
            yield
        finally:
            if self.activity == activity:  # calls that run side by side end in any order
                self.doing(before)
