"""One session as a client knows it, from before it exists and across every dropped link."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from evener_tui.client.draft_store import project_key
from evener_tui.client.follower import Follower
from evener_tui.client.links import Links
from evener_tui.client.shown_warnings import record_shown
from evener_tui.config.options import Options
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import Items, title_of
from evener_tui.protocol.methods import P, R
from evener_tui.protocol.reports import QueuedInput, Status

if TYPE_CHECKING:
    from evener_tui.client.carry.courier import Courier

PREFERS_AUTO = True  # the mode where none is set, since the user is there to see it and to undo
_RETRY_SECONDS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)


class Display(Protocol):
    """Whatever shows a conversation. It is told everything once, in order."""

    def previewed(self, host: str, preview: wire.Preview) -> None:
        """No session exists yet, and this is what one would have."""

    def show_tail(self, events: Sequence[ev.Event]) -> None:
        """The end of a long session. It stays in sight while all of it is read, until `drop_tail`."""

    def drop_tail(self) -> None: ...

    def opened(self, host: str, thread: wire.Thread) -> None:
        """All that was shown before is void. The session's events follow, from its first."""

    def show(self, event: ev.Event | ev.Live) -> None: ...

    def show_notices(self, notices: Sequence[ev.Notice]) -> None:
        """What the session found when it started or reloaded, and has not said before."""

    def forget_streamed(self) -> None:
        """The link is back, and the answer under way will be told again from its beginning."""

    def redraw(self) -> None: ...


class Conversation:
    def __init__(
        self, links: Links, host: str, target: wire.Target, display: Display, *, may_start_in_auto: bool = True
    ) -> None:
        self.host, self.target, self.cwd = host, target, target.cwd
        self.client = links.to(host)
        self.setup = self._hosts_setup = wire.Setup()
        self.courier: Courier | None = None  # for another host, once it has been previewed or opened
        self.follower: Follower | None = None
        self.launching = False  # nothing is created until the first input
        self.outage = ""  # why the session is out of reach
        self.jobs_stopped = 0  # by `close`
        self.name = ""  # the one that it was given, or else the start of its first input
        self.links, self._display = links, display
        self._may_start_in_auto = may_start_in_auto
        self._client_id = wire.new_mutation_id()
        self._opening = asyncio.Lock()
        self._reconnecting: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()
        self._noticed: set[ev.Notice] = set()
        self._following = (host, self._take)
        links.followers.append(self._following)

    @property
    def options(self) -> Options:
        """The session's own once there is one, and until then those that were asked for."""
        return self.setup.options if self.follower else self.target.options

    @property
    def checkout(self) -> str:
        """`cwd` or, in a task's worktree, the folder that it stands for."""
        return (self.follower and self.follower.thread.checkout) or self.cwd

    @property
    def status(self) -> Status | None:
        return self.follower.status if self.follower else None

    @property
    def queue(self) -> tuple[QueuedInput, ...]:
        return self.follower.queue if self.follower else ()

    @property
    def busy(self) -> bool:
        return bool(self.status and self.status.busy)

    @property
    def jobs(self) -> tuple[str, ...]:
        """The ids of those that are running."""
        return self.status.jobs if self.status else ()

    @property
    def own_commands(self) -> list[str]:
        """Those of `jobs` that were typed after `!`."""
        return [each for each in self.jobs if each.startswith("!")]

    @property
    def ref(self) -> str:
        if self.follower is None:
            raise Problem("That needs a session. Send a message to start one.")
        return self.follower.ref

    @property
    def saved_id(self) -> str:
        return wire.id_of(self.ref) if self.status and self.status.saved else ""

    @property
    def resume_command(self) -> str:
        host = f" --host {shlex.quote(self.host)}" if self.host else ""
        return f"evener-tui{host} --resume {wire.id_of(self.ref) if self.jobs else self.saved_id}"

    @property
    def project_key(self) -> str:
        return project_key(self.host, self.cwd)

    @property
    def draft_key(self) -> str:
        """Until a session has a journal, its draft is the project's."""
        return self.saved_id if self.saved_id.isalnum() else self.project_key

    async def preview(self) -> None:
        """Becomes the launcher for its target, of which nothing is created."""
        preview = await self.client.call(wire.CATALOG_READ, self.target)
        self.launching, self.cwd = True, preview.cwd
        self._display.previewed(self.host, preview)
        self._set_up(preview.setup)
        await self._start_carrying()

    async def open_from_its_end(self) -> None:
        """As `open`, but a long session's end is shown first."""
        if isinstance(self.target, wire.Resume):
            with suppress(wire.WireError):  # opening will report it
                if events := (await self.client.call(wire.THREAD_TAIL, self.target)).events:
                    self._display.show_tail(events)
        try:
            await self.open()
        finally:
            self._display.drop_tail()

    async def open(self) -> None:
        async with self._opening:
            if self.follower:
                return
            if isinstance(self.target, wire.Resume):
                thread = await self._resume(self.target)
            else:
                clearing = isinstance(self.target, wire.Start) and self.target.clearing
                start = wire.Start(
                    self.cwd,
                    self.target.options,
                    client_id=self._client_id,
                    clearing=clearing,
                    prefers_auto=PREFERS_AUTO and self._may_start_in_auto,
                    offers_auto=not self._may_start_in_auto,
                )
                thread = (await self.client.call(wire.THREAD_START, start)).thread
            key = project_key(self.host, thread.cwd)
            shown_before = await asyncio.to_thread(record_shown, key, thread.evener.notices)
            self.launching, self.cwd, self._noticed = False, thread.cwd, set()
            self.name = thread.title
            self._display.opened(self.host, thread)
            if isinstance(self.target, wire.Resume):  # old warnings go above its history, and only new ones below
                self._notice(shown_before)
            self.follower = Follower(self.client, thread, self._updated)
            try:
                await self.follower.catch_up()
            except wire.WireError:
                self._take(None)
            await self._start_carrying()

    async def carry_for(self, items: Items) -> None:
        """Returns once the host has what this input needs from this machine, however long the link is down."""
        while self.host:
            await self.reachable()
            assert self.courier
            try:
                await self.courier.bring(items)
                return
            except wire.WireError as error:
                if not (error.code == wire.UNREACHABLE and self.outage):
                    raise

    async def call(self, method: wire.Method[P, R], params: P) -> R:
        """Fails at once while the link is down. What must wait for the link goes through the outbox."""
        if self.outage:
            raise wire.WireError(wire.UNREACHABLE, f"The session is out of reach. {self.outage}")
        return await self.client.call(method, params)

    async def reachable(self) -> None:
        """Returns once the session is open and the link is up, however long that takes."""
        await self.open()
        while self._reconnecting:
            await asyncio.shield(self._reconnecting)

    async def acknowledges(self, method: wire.Method[P, R], params: P) -> bool:
        """Makes the call. False means that the link dropped before the reply: it may or may not have arrived."""
        try:
            await self.client.call(method, params)
        except wire.WireError as error:
            if error.code == wire.UNREACHABLE and self.outage:
                return False
            raise
        return True

    async def catch_up(self) -> None:
        """Returns once the display has had every event so far: a call's answer can overtake its update."""
        assert self.follower
        self._display.forget_streamed()
        await self.follower.catch_up()

    async def has_candidates(self, name: str, error: Problem) -> bool:
        """Whether resuming `name` failed with `error` although a search for it finds sessions."""
        if not (name and isinstance(error, wire.WireError) and error.code == wire.INVALID_PARAMS):
            return False
        return bool((await self.call(wire.THREAD_SEARCH, wire.Search(name[:1000]))).threads)

    async def rename(self, ref: str, name: str) -> None:
        """This session, or another of its host."""
        await self.call(wire.THREAD_RENAME, wire.Named(ref, name))
        if self.follower and ref == self.ref:
            self.name = name

    def retry_now(self) -> None:
        self._hurry.set()

    async def close(self, *, interrupt: bool = False) -> None:
        """Stops following. Afterwards `busy` says whether a turn was left running."""
        try:
            if self.follower and not self._reconnecting:
                jobs = set(self.jobs)
                with suppress(wire.WireError):
                    await self.client.call(wire.THREAD_LEAVE, wire.Leave(self.ref, interrupt))
                self.jobs_stopped = len(jobs.difference(self.jobs))
        finally:
            self.links.followers.remove(self._following)
            if self.courier:
                self.courier.stop()
            if self._reconnecting:
                self._reconnecting.cancel()

    async def _resume(self, target: wire.Resume) -> wire.Thread:
        target = replace(target, client_id=self._client_id, prefers_auto=PREFERS_AUTO)
        return (await self.client.call(wire.method_to_open(target), target)).thread

    def _take(self, update: wire.Update | None) -> None:
        if self.follower:
            self.follower.take(update or wire.Update(self.ref, 0, lost=True))

    def _updated(self, update: wire.Update) -> None:
        if update.lost:
            self.outage = self.outage or "The link dropped."
            self._reconnecting = self._reconnecting or asyncio.create_task(self._reconnect())
        for event in update.events:
            self._display.show(event)
            if isinstance(event, ev.InputAccepted) and not self.name:
                self.name = title_of(event.items)
        if update.setup:
            self._set_up(update.setup)
        for live in update.live:
            self._display.show(live)
        if update.lost or update.status or not self._opening.locked():  # history is not shown page by page
            self._display.redraw()

    async def _start_carrying(self) -> None:
        if self.host and self.courier is None:
            await asyncio.to_thread(import_module, "evener_tui.client.carry.courier")  # or it would stall a key
            from evener_tui.client.carry.courier import Courier

            agreed = self.host in self.links.carries_to
            self.courier = Courier(self.client, self.host, self._carrying_changed, for_this_run=agreed)
        if self.courier:
            self.courier.start(self.ref if self.follower else "")

    def _carrying_changed(self) -> None:
        self._set_up(self._hosts_setup)
        self._display.redraw()

    def _set_up(self, setup: wire.Setup) -> None:
        self._hosts_setup = setup
        self.setup = self.courier.with_mine(setup) if self.courier else setup
        self._notice(self.setup.notices)

    def _notice(self, notices: Sequence[ev.Notice]) -> None:
        self._display.show_notices([notice for notice in notices if notice not in self._noticed])
        self._noticed = set(notices)

    async def _reconnect(self) -> None:
        attempt = 0
        while self.outage:
            self._hurry.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), _RETRY_SECONDS[min(attempt, len(_RETRY_SECONDS) - 1)])
            try:
                await self._rejoin()
                self.outage = ""
            except wire.WireError as error:
                self.outage, attempt = str(error), attempt + 1
            self._display.redraw()
        self._reconnecting = None

    async def _rejoin(self) -> None:
        if self.follower:
            try:
                await self._resume(wire.Resume(self.cwd, self.setup.options, self.ref))
            except wire.WireError as error:
                if error.code != wire.INVALID_PARAMS or self.saved_id:
                    raise
                # A session is stored only from its first input. This one had none, so a new one takes its place.
                thread, options = self.follower.thread, self.setup.options
                if self.target.options.worktree:  # its unused worktree has gone with it
                    self.cwd, options = thread.checkout, replace(options, worktree=thread.worktree)
                self.follower, self.target = None, wire.Target(self.cwd, options)
        await self.open()
        await self.catch_up()
        await self._start_carrying()
