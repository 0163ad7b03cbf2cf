"""One server's life in a session: started in the background, used, and restarted at the next use after a fault."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from evener_tui.config.error_log import explain
from evener_tui.config.secrets import hide
from evener_tui.extensions.mcp.entries import NotSetUp, ServerEntry
from evener_tui.extensions.mcp.logins import logins_stamp
from evener_tui.extensions.mcp.secrets import add_secrets_of
from evener_tui.extensions.mcp.sources import scripts_of
from evener_tui.features.mcp.forms import Ask, fill_in
from evener_tui.features.mcp.launch import ServerLaunch, SessionPlace, launch_of
from evener_tui.features.mcp.under_way import OpenRequests, OutOfTime
from evener_tui.features.mcp.values import NeedsLogin, Progress, ServerError, ServerFault, ServerListing, SessionExpired
from evener_tui.problem import Problem
from evener_tui.sandbox.output import Output
from evener_tui.text import printable

if TYPE_CHECKING:
    from evener_tui.features.mcp.sdk.connection import ServerConnection
    from evener_tui.providers.logins.attempt import Login

START_SECONDS = 60.0
SILENCE_SECONDS = 300.0  # of a call, unless the entry has a `timeout`
RESTART_LIMIT = 3  # with no answered request between them
_STDERR_SHOWN = 1000  # characters
_ERROR_LIMIT = 4000  # characters

T = TypeVar("T")


async def load_sdk() -> None:
    """It takes over a second, during which the session must go on answering."""
    await asyncio.to_thread(import_module, "evener_tui.features.mcp.sdk.connection")


class Server:
    """`state` is one of: starting, connected, failed, needs login, off, not set up, not confirmed."""

    def __init__(
        self, entry: ServerEntry, place: SessionPlace, on: bool, changed: Callable[[], None], ask: Ask
    ) -> None:
        self.entry, self.name, self.place = entry, entry.name, place
        self.listing = ServerListing()  # it outlasts a fault, so that the next call can restart the server
        self.errors: deque[str] = deque(maxlen=5)
        self.login: Login[None] | None = None  # one that the user has begun
        self.launch: ServerLaunch | None = None  # none if it cannot be started as it is written
        self.was_waited_for = False  # by a turn, since it last began to start
        self.after: asyncio.Task[None] | None = None  # the end of the server that this one replaces
        self._changed = changed
        self._task: asyncio.Task[None] | None = None
        self._connection: ServerConnection | None = None
        self._settled = asyncio.Event()
        self._restarts = 0
        silence = entry.definition.timeout_seconds or SILENCE_SECONDS
        self._under_way = OpenRequests(silence, partial(fill_in, server=entry.name, ask_user=ask))
        self.wanted_login: tuple[NeedsLogin, int | None] | None = None  # with the stamp of the tokens' file then
        self.state, self.detail = self._first_state(on)
        self.scripts: dict[str, str] = scripts_of(entry) if self.launch else {}  # as they were reviewed
        add_secrets_of(self.launch.definition if self.launch else entry.definition)
        self._stderr = Output(_STDERR_SHOWN, None)

    def _first_state(self, on: bool) -> tuple[str, str]:
        if self.entry.held:
            is_projects = self.entry.scope != "user" and self.entry.source.is_relative_to(self.place.project)
            review = "/trust" if is_projects else "/trust user"
            return "not confirmed", f"It starts once you have reviewed it with {review}."
        try:
            if self.entry.problem:
                raise Problem(self.entry.problem)
            self.launch = launch_of(self.entry, self.place)
        except (Problem, OSError) as error:
            state = "not set up" if isinstance(error, NotSetUp) else "failed"
            return state if on else "off", str(error)
        return "starting" if on else "off", ""

    @property
    def identity(self) -> object:
        """While this is equal, a reload leaves it running."""
        return self.entry, self.launch, self.scripts, self.state == "off"

    @property
    def is_local(self) -> bool:
        return self.entry.definition.transport == "stdio"

    @property
    def can_log_in(self) -> bool:
        headers = map(str.lower, self.entry.definition.headers)
        return bool(self.launch) and not self.is_local and "authorization" not in headers

    def start(self) -> None:
        """Begins a start that is due. A login in another terminal makes one due."""
        logged_in = self.state == "needs login" and self.wanted_login and self.wanted_login[1] != logins_stamp()
        if logged_in or (self.state == "starting" and self._task is None):
            self._begin()

    async def settled(self) -> None:
        """Waits until it is no longer starting."""
        self.start()
        while self.state == "starting":
            await self._settled.wait()

    def restart(self) -> None:
        """At the user's wish, so it counts against no limit."""
        if self.launch is None or self.state == "off":
            raise Problem(self.trouble())
        self._restarts = 0
        self._begin()

    async def switch(self, on: bool) -> None:
        if not on:
            await self.turn_off()
        elif self.state == "off":
            self._restarts = 0
            self._become(*self._first_state(on))
            if self.state == "starting":
                self._begin()

    async def turn_off(self) -> None:
        self.listing = ServerListing()
        self._become("off")
        if self.login:
            self.login.cancel()
        if task := self._task:
            self._drop()
            await asyncio.wait([task])

    def trouble(self) -> str:
        """Why it cannot be used now, and what to do about it."""
        lead = f"The MCP server {self.name}"
        if self.state == "needs login":
            return f"{lead} needs a login: {self._how_to_log_in}"
        if self.state == "off":
            return f"{lead} is off. /mcp turns it on."
        return f"{lead} {'failed' if self.state == 'failed' else f'is {self.state}'}. {self.detail}".strip()

    async def connection(self) -> ServerConnection:
        """Restarts it if it has failed. Raises `ServerError`."""
        if self.state == "failed" and self.launch:
            if self._restarts >= RESTART_LIMIT:
                raise ServerError(f"{self.trouble()}\nAfter {RESTART_LIMIT} restarts, only /mcp starts it again.")
            self._restarts += 1
            self._begin()
        await self.settled()
        if self._connection is None:
            raise ServerError(self.trouble())
        return self._connection

    async def request(
        self, send: Callable[[ServerConnection, Progress], Awaitable[T]], progress: Progress | None = None
    ) -> T:
        """Raises `ServerError`. Nothing that the server may have read is sent twice."""
        try:
            return await self._request(send, progress)
        except SessionExpired:
            return await self._request(send, progress)

    async def _request(
        self, send: Callable[[ServerConnection, Progress], Awaitable[T]], progress: Progress | None
    ) -> T:
        connection = await self.connection()

        def heard(text: str) -> None:
            wind_clock()
            if progress:
                progress(hide(text)[:_ERROR_LIMIT])

        try:
            async with self._under_way.request() as wind_clock:
                answer = await send(connection, heard)
        except NeedsLogin as error:
            if not error.for_more_scopes:
                raise ServerError(self._lost(connection, error)) from None
            self.wanted_login = (error, logins_stamp())  # its other tools go on working
            raise ServerError(
                self.note(f"{self.name} needs a login that grants more for this: {self._how_to_log_in}")
            ) from None
        except SessionExpired as error:
            raise SessionExpired(self._lost(connection, error)) from None
        except ServerFault as error:
            raise ServerFault(self._lost(connection, error)) from None
        except OutOfTime as error:
            late = ServerFault(f"{error}, so the request was cancelled.")
            raise ServerFault(self._lost(connection, late)) from None
        except ServerError as error:
            lead = f"The MCP server {self.name} answered: "
            raise ServerError(lead + self.note(str(error)), whole=lead + hide(str(error))) from None
        self._restarts = 0
        return answer

    def _lost(self, connection: ServerConnection, fault: ServerFault) -> str:
        """Gives up a connection that a request found broken, unless that has happened already, and says why."""
        if connection is self._connection:
            self._fail(fault)
            self._drop()
        return (
            f"The MCP server {self.name} was restarted." if self.state in ("starting", "connected") else self.trouble()
        )

    @property
    def _how_to_log_in(self) -> str:
        return f"use /mcp, or `evener-tui mcp login {self.name}`."

    async def begin_login(self) -> Login[None]:
        """The server restarts by itself once the login is complete."""
        if not (self.launch and self.can_log_in):
            why = "it runs on this machine" if self.is_local else "its entry has an Authorization header"
            raise Problem(f"{self.name} takes no login: {why}." if self.launch else self.trouble())
        await self.settled()
        await load_sdk()
        from evener_tui.features.mcp.sdk.oauth import begin_login

        if self.login:
            self.login.cancel()
        challenge = self.wanted_login[0].challenge if self.wanted_login else None
        self.login = await begin_login(self.launch.definition, challenge, self._login_ended)
        return self.login

    async def log_out(self) -> bool:
        """Says whether there were tokens to forget."""
        if not (self.launch and self.can_log_in):
            return False
        await load_sdk()
        from evener_tui.features.mcp.sdk.oauth import log_out

        return await log_out(self.launch.definition)

    def note(self, error: str) -> str:
        """Keeps it among the last errors, and returns it fit to be shown."""
        text = printable(hide(error))
        text = text[:_ERROR_LIMIT] + ("…" if len(text) > _ERROR_LIMIT else "")
        self.errors.append(f"{time.strftime('%H:%M:%S')} {text}")
        return text

    def _login_ended(self, problem: str) -> None:
        if problem:
            self.note(problem)
        elif self.state != "off":
            self.restart()

    def _begin(self) -> None:
        earlier = self._task or self.after
        self._drop()
        self.was_waited_for = False
        self._stderr = Output(_STDERR_SHOWN, None)
        self._become("starting")
        self._task = asyncio.create_task(self._serve(earlier))

    def _drop(self) -> None:
        self._connection = None
        if self._task and not self._task.cancelling():  # a second cancellation would cut its clearing up short
            self._task.cancel()

    async def _serve(self, earlier: asyncio.Task[None] | None) -> None:
        """Holds the connection open. The SDK needs one task to both open and close it."""
        assert self.launch
        task = asyncio.current_task()
        assert task
        try:
            if earlier:
                await asyncio.wait([earlier])  # it may hold a port or a lock
            await load_sdk()
            if changed := (await asyncio.to_thread(scripts_of, self.entry)).items() ^ self.scripts.items():
                raise ServerFault(f"{min(changed)[0]} has changed since you reviewed it. Use /reload, then /trust.")
            from evener_tui.features.mcp.sdk.connection import connected

            async with (
                asyncio.timeout(START_SECONDS) as starting,
                connected(self.name, self.launch, self._stderr.add, self._under_way.elicit) as connection,
            ):
                self.listing = await connection.listing(self.note)
                starting.reschedule(None)
                self._connection, self.wanted_login = connection, None
                self._become("connected", self.launch.remark)
                async for listing in connection.new_listings(self.note):
                    self.listing = listing
                    self._changed()
        except Exception as error:
            if task is self._task and self.state in ("starting", "connected"):
                late = ServerFault(f"It was not ready after {START_SECONDS:g} s.")
                self._fail(late if isinstance(error, TimeoutError) else error)

    def _fail(self, error: Exception) -> None:
        self._connection = None
        if isinstance(error, NeedsLogin):
            self.wanted_login = (error, logins_stamp())
            self._become("needs login")
            return
        said = self._stderr.latest(_STDERR_SHOWN).strip()
        remark = self.launch.remark if self.launch and self.state == "starting" else ""
        parts = [explain(error, "it"), remark, said and f"The end of its stderr:\n{said}"]
        self._become("failed", self.note("\n".join(filter(None, parts))))

    def _become(self, state: str, detail: str = "") -> None:
        self.state, self.detail = state, detail
        self._settled.set()
        self._settled = asyncio.Event()
        self._changed()
