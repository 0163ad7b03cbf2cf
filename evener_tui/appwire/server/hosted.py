"""A session in this process, and the clients that follow it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from evener_tui.appwire.server.features import FEATURES
from evener_tui.appwire.server.presence import Presence
from evener_tui.appwire.server.progress import ProgressNote
from evener_tui.appwire.server.skill_watch import SkillWatch
from evener_tui.config.options import Options
from evener_tui.config.worktrees import worktree_at
from evener_tui.extensions.environment.loading import Environment
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.jobs import UNATTENDED_SECONDS
from evener_tui.protocol.messages import ReasoningDelta, TextDelta
from evener_tui.protocol.reports import Status
from evener_tui.session.configuration import Configuration
from evener_tui.session.feature import Features
from evener_tui.session.opening import standing_notices
from evener_tui.session.runtime import Runtime
from evener_tui.session.session import Session
from evener_tui.session.store.store import Store

FRAME_SECONDS = 0.05
UNANSWERED_SECONDS = 15 * 60
CAPABILITIES = wire.Capabilities(skill_input=True, command_input=True, file_input=True)

_USER_JOINED = ev.ContextAdded("notice", "[The user has joined this session, and can answer questions.]")
_PAGE_BYTES = 1 << 20
T = TypeVar("T")


def setup_of(environment: Environment, options: Options, notices: Iterable[ev.Notice]) -> wire.Setup:
    catalog = environment.catalog
    plugins = (wire.PluginInfo(p.name, p.description, p.name not in options.disabled_plugins) for p in catalog.plugins)
    return wire.Setup(
        CAPABILITIES, catalog.inventory(), tuple(notices), tuple(plugins), options, environment.settings.hints
    )


def with_worktree(thread: wire.Thread) -> wire.Thread:
    place = worktree_at(thread.cwd)
    return replace(thread, worktree=place.name, checkout=str(place.in_checkout(Path(thread.cwd)))) if place else thread


def page_of(thread: wire.Thread, events: Sequence[ev.Event], params: wire.Read) -> wire.Page:
    taken, size = [], 0
    for event in events[params.cursor : params.cursor + params.limit]:
        if size > _PAGE_BYTES:
            break
        size += len(msgspec.json.encode(event))
        taken.append(event)
    cursor = min(params.cursor + len(taken), len(events))
    return wire.Page(thread, tuple(taken), cursor, more=cursor < len(events))


def _joined(lives: Iterable[ev.Live]) -> tuple[ev.Live, ...]:
    runs: list[list[ev.Live]] = []
    for live in lives:
        if runs and isinstance(live, TextDelta | ReasoningDelta) and type(live) is type(runs[-1][0]):
            runs[-1].append(live)
        else:
            runs.append([live])
    return tuple(
        replace(run[0], text="".join(getattr(live, "text", "") for live in run)) if run[1:] else run[0] for run in runs
    )


class Hosted:
    """Gathers what happens into updates, and ends the session when nothing needs it any more."""

    def __init__(self, store: Store, config: Configuration, ended: Callable[[Hosted], None]) -> None:
        self.runtime = Runtime(store, self, config, Features(FEATURES))
        self.session = Session(self.runtime)
        self.listeners: dict[wire.Listener, str] = {}  # with its client's id
        self._ended = ended
        self._events: list[ev.Event] = []
        self._cursor = 0
        self._live: list[ev.Live] = []
        self._notices: list[ev.Notice] = []
        self._serial = 0
        self._told: dict[str, object] = {}
        self._setup: tuple[tuple[Configuration, int], wire.Setup] | None = None
        self._flush_soon: asyncio.TimerHandle | None = None
        self._give_up: asyncio.TimerHandle | None = None
        self._unattended: asyncio.TimerHandle | None = None
        self._presence = Presence(self.session.id, self.changed, lambda: bool(self.listeners))
        self.skill_watch = SkillWatch(lambda: self.runtime.config.environment.catalog, self.announced)
        self._progress = ProgressNote(self.session)
        self.keeps_asking = False  # a question waits for as long as it takes, also with nobody attached
        self.closed = False

    @property
    def ref(self) -> str:
        return wire.ref_of(self.session.id)

    @property
    def _is_attended(self) -> bool:
        """By a client that can type /reload: only the TUI gives its id."""
        return any(self.listeners.values())

    def committed(self, events: Sequence[ev.Event]) -> None:
        if self._live:
            self.flush(with_state=False)
        if not self._events:
            self._cursor = len(self.runtime.store.events) - len(events)
        self._events += events
        if self._is_attended and any(isinstance(each, ev.TurnStarted | ev.TurnFinished) for each in events):
            self.skill_watch.look()
        if self.runtime.can_be_woken and any(isinstance(each, ev.JobEnded | ev.TurnFinished) for each in events):
            asyncio.get_running_loop().call_soon(self._wake)
        self.changed()

    def _wake(self) -> None:
        if not (self.closed or self.session.busy):
            self.session.wake()

    def announced(self, live: ev.Live) -> None:
        self._live.append(live)
        self._flush_soon = self._flush_soon or asyncio.get_running_loop().call_later(FRAME_SECONDS, self.flush)

    def changed(self) -> None:
        if self._flush_soon:
            self._flush_soon.cancel()
        self._flush_soon = asyncio.get_running_loop().call_later(0, self.flush)

    def thread(self) -> wire.Thread:
        header, setup = self.runtime.store.header, self._current_setup()
        state = wire.ThreadState(**msgspec.structs.asdict(setup), status=self._status(), queue=self.session.queue())
        thread = wire.Thread(self.ref, header.session_id, header.cwd, header.title, header.created, live=True)
        return with_worktree(replace(thread, evener=state))

    def read(self, params: wire.Read) -> wire.Page:
        self.flush()
        runtime = self.runtime
        page = page_of(self.thread(), runtime.store.events, params)
        return replace(page, live=() if page.more else _joined(runtime.unsaved), serial=self._serial)

    def join(self, listener: wire.Listener, client_id: str) -> None:
        """A client that is back takes the place of its old connection, which may not know yet that it is dead."""
        others = {each: known for each, known in self.listeners.items() if not (known and known == client_id)}
        self.listeners = {**others, listener: client_id}
        self.runtime.can_be_woken = self._is_attended
        self._told.setdefault("setup", self._current_setup())
        if client_id and self.runtime.store.header.headless:
            asyncio.get_running_loop().call_soon(self._tell_of_the_user)
        self.changed()

    def _tell_of_the_user(self) -> None:
        """A headless session's prompt says that nobody can answer, and a prompt never changes."""
        state = self.runtime.state
        if not (self.closed or state.turn or state.rewinding or _USER_JOINED in self.runtime.events):
            with suppress(Problem):  # the next input reports the disk
                self.runtime.commit(_USER_JOINED)

    def leave(self, listener: wire.Listener) -> None:
        self.flush()  # so that it knows whether it leaves a turn running
        self.listeners.pop(listener, None)
        self.runtime.can_be_woken = self._is_attended or not self.listeners
        self.flush()

    def unreachable(self, error: OSError) -> None:
        message = f"No other client can attach to this session: its socket could not be made ({error})."
        self._notices.append(ev.Notice("no_socket", message))
        self._setup = None

    def _status(self) -> Status:
        return replace(self.session.status(), others_waiting=self._presence.others_waiting)

    def _current_setup(self) -> wire.Setup:
        config, revision = self.runtime.config, self.runtime.setup_revision
        if self._setup is None or self._setup[0] != (config, revision):
            setup = setup_of(config.environment, config.options, [*standing_notices(config), *self._notices])
            for feature in self.runtime.features:
                setup = feature.setup(setup)
            self._setup = ((config, revision), setup)
        return self._setup[1]

    def _if_new(self, part: str, value: T) -> T | None:
        is_new = self._told.get(part) != value
        self._told[part] = value
        return value if is_new else None

    def flush(self, *, with_state: bool = True) -> None:
        if self._flush_soon:
            self._flush_soon.cancel()
        self._flush_soon = None
        if self.closed:
            return
        cursor = self._cursor if self._events else 0
        update = wire.Update(self.ref, self._serial + 1, tuple(self._events), _joined(self._live), cursor=cursor)
        self._events, self._live = [], []
        if with_state:
            update = replace(
                update,
                status=self._if_new("status", self._status()),
                queue=self._if_new("queue", self.session.queue()),
                setup=self._if_new("setup", self._current_setup()),
            )
        if update != wire.Update(self.ref, update.serial):
            self._serial += 1
            for listener in list(self.listeners):
                listener(update)
        self._progress.update()
        self._presence.show(
            "waiting" if self.runtime.questions.question else "working" if self.session.is_at_work else "idle"
        )
        self._end_if_unneeded()

    def _end_if_unneeded(self) -> None:
        unheard = not (self.listeners or self.keeps_asking) and self.runtime.questions.question is not None
        if unheard and self._give_up is None:
            self._give_up = asyncio.get_running_loop().call_later(UNANSWERED_SECONDS, self.end)
        elif self._give_up and not unheard:
            self._give_up.cancel()
            self._give_up = None
        only_jobs = not self.listeners and not self.session.is_at_work
        if only_jobs and not self.runtime.jobs.running:
            self.end()
        elif only_jobs and self._unattended is None:
            self._unattended = asyncio.get_running_loop().call_later(UNATTENDED_SECONDS, self._stop_jobs)
        elif self._unattended and not only_jobs:
            self._unattended.cancel()
            self._unattended = None

    def _stop_jobs(self) -> None:
        for command in self.runtime.jobs.commands.values():
            command.kill("stopped because nobody was attached")

    def end(self) -> None:
        if not self.closed:
            self.closed = True
            self._presence.end()
            self.skill_watch.close()
            for listener in list(self.listeners):
                listener(wire.Update(self.ref, self._serial + 1, lost=True))
            self._ended(self)

    async def close(self) -> None:
        """After `end`. What the last command changed may be recorded only now."""
        await self.session.close()
        self._progress.close()
