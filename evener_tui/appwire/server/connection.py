"""One client's door to a host: each request goes to a session here, or is relayed to one elsewhere."""

from __future__ import annotations

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import msgspec

from evener_tui.appwire.server.handlers import Handlers, handlers_for
from evener_tui.appwire.server.host import Host, Opening
from evener_tui.appwire.server.host_methods import HOST_METHODS, EndedThreads
from evener_tui.appwire.server.hosted import Hosted
from evener_tui.appwire.server.input_limits import check_input, is_blank
from evener_tui.appwire.server.paths import Paths
from evener_tui.appwire.server.relay import Relay, spawn_session_process
from evener_tui.appwire.server.stored_methods import STORED_METHODS, folder_meant, session_meant
from evener_tui.appwire.server.thread_methods import THREAD_METHODS
from evener_tui.appwire.transport import sockets
from evener_tui.config.error_log import explain
from evener_tui.config.options import Options, Permissions
from evener_tui.problem import Problem, SaveFailed
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import Notice
from evener_tui.protocol.methods import P, R
from evener_tui.protocol.tasks import TaskList
from evener_tui.session import opening
from evener_tui.session.configuration import Configuration
from evener_tui.session.session import Conflict
from evener_tui.session.store.journal import SessionBusy
from evener_tui.session.store.listing import find_session, started_with
from evener_tui.session.store.store import Store

if TYPE_CHECKING:
    from evener_tui.appwire.server.login_methods import Attempts
    from evener_tui.appwire.server.skill_store_methods import SkillReviews
    from evener_tui.appwire.server.store_operations import Operations
    from evener_tui.appwire.server.task_watch import TaskWatch

# A process holds the journal a little before it listens, and a little after it has stopped.
HANDOVER_SECONDS = 3.0
_CODES = {Conflict: wire.CONFLICT, SessionBusy: wire.CONFLICT, SaveFailed: wire.NOT_SAVED}
_FOLLOWING_METHODS: Handlers[Connection] = Handlers()  # they change which sessions a connection follows


def new_host() -> Host:
    return Host(Connection)


def _source(params: wire.Target) -> str:
    """How a session came to be opened, as its SessionStart hooks are told."""
    if isinstance(params, wire.Start):
        return "clear" if params.clearing else "startup"
    return "fork" if isinstance(params, wire.Fork) else "resume"


async def _new_session(params: wire.Start) -> tuple[Store, Configuration]:
    start = partial(
        opening.start, headless=params.headless, prefers_auto=params.prefers_auto, offers_auto=params.offers_auto
    )
    if params.options.worktree is None:
        return await start(params.cwd, params.options)
    from evener_tui.appwire.server.worktree_methods import start_in_worktree

    return await start_in_worktree(start, params)


def _noting_unapplied(opened: wire.Opened, given: Options) -> wire.Opened:
    """A live session keeps its options. The client that asked for others is told."""
    replace, state = msgspec.structs.replace, opened.thread.evener
    if (status := state.status) is None:
        return opened
    actual = replace(
        state.options,
        model=status.model,
        permissions=status.permissions,
        sandbox=status.sandbox,
        sandbox_net=state.options.sandbox_net is not False,
        trust=status.trusted,
    )
    wanted = replace(given, carried=()).over(actual)  # a laptop sets that once it has joined
    names = [
        name.replace("_", "-") for name in actual.__struct_fields__ if getattr(wanted, name) != getattr(actual, name)
    ]
    if not names:
        return opened
    message = f"The session is already running, and keeps its own {', '.join(names)}. To change that, end it first."
    notices = (*state.notices, Notice(wire.OPTIONS_NOT_APPLIED, message))
    return wire.Opened(replace(opened.thread, evener=replace(state, notices=notices)))


class Connection:
    """With no `host` this is the hub: it owns no session, and starts a process for each."""

    def __init__(self, host: Host | None, listener: wire.Listener, defaults: Options | None = None) -> None:
        self._host = host
        self._listener = listener
        self._client_id, self._prefers_auto = "", False
        self._defaults = defaults or Options()
        self._followed: dict[str, Hosted | Relay] = {}
        self._permissions: dict[str, Permissions | None] = {}  # no journal keeps them
        self._paths = Paths()
        self._ended = EndedThreads()
        self._store_work: Operations = {}
        self._skill_reviews: SkillReviews | None = None
        self._logins: Attempts = {}
        self._carrying = asyncio.Lock()
        self._task_watch: TaskWatch | None = None

    async def call(self, method: wire.Method[P, R], params: P) -> R:
        try:
            return cast(R, await self._route(method, params))
        except wire.WireError:
            raise
        except Problem as error:
            raise wire.WireError(_CODES.get(type(error), wire.FAILED), str(error)) from None
        except Exception as error:
            raise wire.WireError(wire.INTERNAL_ERROR, explain(error, method.name)) from error

    async def close(self) -> None:
        if self._skill_reviews:
            await asyncio.to_thread(self._skill_reviews.forget)
        for login in self._logins.values():
            login.cancel()
        if self._task_watch:
            self._task_watch.close()
        for session_id in list(self._followed):
            await self._leave(session_id)

    async def _route(self, method: wire.Method[Any, Any], params: Any) -> object:
        if isinstance(params, wire.Input | wire.Start):
            check_input(params.input)
        if isinstance(params, wire.Target):
            params = msgspec.structs.replace(params, options=params.options.over(self._defaults))
        if method in HOST_METHODS:
            return await HOST_METHODS.call(self._paths, method, params)
        if method.name.startswith("plugin/"):
            return await handlers_for(method).call(self._store_work, method, params)
        if method.name.startswith("skillStore/"):
            from evener_tui.appwire.server.skill_store_methods import SKILL_STORE_METHODS, SkillReviews

            self._skill_reviews = self._skill_reviews or SkillReviews(self._store_work)
            return await SKILL_STORE_METHODS.call(self._skill_reviews, method, params)
        if method.name.startswith("carry/"):
            return await handlers_for(method).call(self._carrying, method, params)
        if method.name.startswith("login/"):
            return await handlers_for(method).call(self._logins, method, params)
        if method.name.startswith("worktree/"):
            return await handlers_for(method).call(None, method, params)
        if method in STORED_METHODS:
            return await STORED_METHODS.call(None, method, params)
        if method in _FOLLOWING_METHODS:
            return await _FOLLOWING_METHODS.call(self, method, params)
        return await self._on_thread(method, params)

    async def _on_thread(self, method: wire.Method[Any, Any], params: wire.OnThread) -> object:
        session_id = self._known(params.ref)
        target = self._followed.get(session_id)
        if target is None or target.closed:
            if not await self._attach(session_id):
                if isinstance(params, wire.Read):
                    return await asyncio.to_thread(self._ended.read, session_id, params)
                options = Options(permissions=self._permissions.get(session_id)).over(self._defaults)
                await self._resume(
                    wire.Resume(
                        ref=session_id, options=options, client_id=self._client_id, prefers_auto=self._prefers_auto
                    )
                )
            target = self._followed[session_id]
        if isinstance(target, Relay):
            return await target.call(method, params)
        try:
            table = THREAD_METHODS if method in THREAD_METHODS else handlers_for(method)
            return await table.call(target, method, params)
        finally:
            target.flush()  # so that a client knows the new state by the time it has its answer

    def _is_live(self, session_id: str) -> bool:
        """A session that has had no input yet is live, but has no journal."""
        target = self._followed.get(session_id)
        return bool(target and not target.closed) or (session_id.isalnum() and sockets.is_live(session_id))

    def _known(self, ref: str) -> str:
        session_id = wire.id_of(ref)
        try:
            return session_id if self._is_live(session_id) else find_session(session_id)
        except (Problem, OSError) as error:
            raise wire.WireError(wire.INVALID_PARAMS, str(error)) from None

    @_FOLLOWING_METHODS.answers(wire.TASK_LIST)
    async def _list_tasks(self, params: wire.ListTasks) -> TaskList:
        from evener_tui.appwire.server.task_watch import TaskWatch

        self._task_watch = self._task_watch or TaskWatch(self._listener)
        return await self._task_watch.answer(params)

    @_FOLLOWING_METHODS.answers(wire.THREAD_LEAVE)
    async def _answer_leave(self, params: wire.Leave) -> wire.Nothing:
        await self._leave(wire.id_of(params.ref), interrupt=params.interrupt)
        return wire.Nothing()

    @_FOLLOWING_METHODS.answers(wire.THREAD_START)
    async def _start(self, params: wire.Start) -> wire.Opened:
        self._client_id, self._prefers_auto = params.client_id, params.prefers_auto
        if not is_blank(params.input):
            cwd = folder_meant(params)
            if earlier := await asyncio.to_thread(started_with, cwd, params.client_mutation_id, params.input):
                return await self._resume(
                    wire.Resume(params.cwd, params.options, earlier, self._client_id, prefers_auto=params.prefers_auto)
                )
        empty = msgspec.structs.replace(params, input=())
        opened = await self._open(wire.THREAD_START, empty, partial(_new_session, empty))
        self._permissions[opened.thread.id] = params.options.permissions
        if is_blank(params.input):
            return opened
        try:
            await self._on_thread(
                wire.TURN_START, wire.Input(opened.thread.ref, params.client_mutation_id, params.input)
            )
        except BaseException:
            await self._leave(wire.id_of(opened.thread.ref))
            raise
        return opened

    @_FOLLOWING_METHODS.answers(wire.THREAD_FORK)
    async def _fork(self, params: wire.Fork) -> wire.Opened:
        from evener_tui.session import managing

        fork_id = await asyncio.to_thread(managing.fork, await self._wanted(params))
        try:
            return await self._resume(msgspec.structs.replace(params, ref=fork_id))
        except Problem:
            await asyncio.to_thread(managing.delete, fork_id)
            raise

    async def _wanted(self, params: wire.Resume) -> str:
        try:
            if self._is_live(session_id := wire.id_of(params.ref)):
                return session_id
            return await asyncio.to_thread(session_meant, params, for_person=bool(params.client_id))
        except (Problem, OSError) as error:
            raise wire.WireError(wire.INVALID_PARAMS, str(error)) from None

    @_FOLLOWING_METHODS.answers(wire.THREAD_RESUME)
    async def _resume(self, params: wire.Resume) -> wire.Opened:
        self._client_id, self._prefers_auto = params.client_id, params.prefers_auto
        session_id = await self._wanted(params)
        params = msgspec.structs.replace(params, options=msgspec.structs.replace(params.options, worktree=None))
        here = partial(
            opening.resume,
            session_id,
            params.options,
            params.cwd if params.moved else "",
            prefers_auto=params.prefers_auto,
        )
        self._permissions[session_id] = params.options.permissions
        params = msgspec.structs.replace(params, ref=wire.ref_of(session_id))
        deadline = time.monotonic() + HANDOVER_SECONDS
        while not (attached := await self._attach(session_id)):
            try:
                return await self._open(wire.THREAD_RESUME, params, here)
            except SessionBusy:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.05)
        return _noting_unapplied(attached, params.options)

    async def _attach(self, session_id: str) -> wire.Opened | None:
        """Follows the session if it is live, here or in another process."""
        if self._host and (hosted := self._host.sessions.get(session_id)):
            hosted.join(self._listener, self._client_id)
            self._followed[session_id] = hosted
            return wire.Opened(hosted.thread())
        relay = self._followed.get(session_id)
        resume = wire.Resume(ref=wire.ref_of(session_id), client_id=self._client_id)
        try:
            if isinstance(relay, Relay) and not relay.closed:  # leaving it first could end the session
                return await relay.open(wire.THREAD_RESUME, resume)
            await self._leave(session_id)
            streams = await sockets.connect(session_id)
            return await self._relay(streams, wire.THREAD_RESUME, resume) if streams else None
        except wire.WireError as error:
            if error.code != wire.UNREACHABLE:
                raise
            return None  # its process was just ending

    async def _open(self, method: wire.Method[Any, wire.Opened], params: wire.Target, here: Opening) -> wire.Opened:
        if self._host is None:
            return await self._relay(await spawn_session_process(), method, params)
        paused = isinstance(params, wire.Resume) and params.paused
        hosted = await self._host.open(here, self._listener, self._client_id, paused=paused, source=_source(params))
        self._followed[hosted.session.id] = hosted
        return wire.Opened(hosted.thread())

    async def _relay(
        self, streams: sockets.Streams, method: wire.Method[Any, wire.Opened], params: wire.Target
    ) -> wire.Opened:
        relay = Relay(streams, self._listener)
        opened = await relay.open(method, params)
        self._followed[wire.id_of(relay.ref)] = relay
        return opened

    async def _leave(self, session_id: str, *, interrupt: bool = False) -> None:
        target = self._followed.pop(session_id, None)
        if isinstance(target, Relay):
            try:
                if interrupt and not target.closed:
                    await target.call(wire.THREAD_LEAVE, wire.Leave(target.ref, interrupt))
            finally:
                await target.close()
        elif target:
            try:
                if interrupt and list(target.listeners) == [self._listener]:
                    if target.session.busy:
                        await target.session.interrupt(wire.new_mutation_id())
                    await target.runtime.jobs.stop_all("stopped when the user quit")
            finally:
                target.leave(self._listener)
