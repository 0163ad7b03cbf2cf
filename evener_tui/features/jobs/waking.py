"""Whether a job's end may start a turn. Such turns share the limits of the one that the user began."""

from __future__ import annotations

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.slices import Slice
from evener_tui.session.store.tally import Tally
from evener_tui.session.turn.endings import at_limit

MOST_WAKINGS = 10  # for one message of the user's, since no limit is set by default


class SinceTheUser(Slice):
    """What has happened since the user last began a turn, or continued one."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.wakings = 0
        self.was_rewound = False
        self._is_waking = False

    def fold(self, event: ev.Event) -> None:
        match event:
            case ev.ContextAdded(prolongs=True) if event.jobs:  # it comes just before its turn's start
                self._is_waking = True
            case ev.TurnStarted() if self._is_waking:
                self.wakings, self._is_waking = self.wakings + 1, False
            case ev.TurnStarted():
                self.tally, self.wakings, self.was_rewound = Tally(), 0, False
            case ev.ModelReplied() | ev.UsageRecorded():
                self._is_waking = False
                self.tally.spent.add(event.usage)
                if isinstance(event, ev.ModelReplied) or event.is_step:
                    self.tally.steps += 1
            case ev.Rewound():
                self.was_rewound = True


def may_wake(session: Runtime) -> bool:
    state, since = session.state, session.store.slice(SinceTheUser)
    if state.turn or state.inputs or state.compaction_from("user") or state.rewinding or session.config.problem:
        return False
    has_completed = state.last_turn is not None and state.last_turn.status == "completed" and not since.was_rewound
    is_wanted = session.config.environment.settings.jobs_wake and since.wakings < MOST_WAKINGS
    return has_completed and is_wanted and not shared_limit(session)


def shared_limit(session: Runtime) -> ev.TurnFinished | None:
    return at_limit(replace(session.state, tally=session.store.slice(SinceTheUser).tally), session.config)
