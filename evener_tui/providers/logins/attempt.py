"""Logging in where there may be no browser: the redirect comes back on loopback, or the user pastes it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct

from evener_tui.config.secrets import hide
from evener_tui.problem import Problem

LOGIN_SECONDS = 600
_PAGE = "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n\r\n{}\n"

T = TypeVar("T")


class Authorization(Struct, Generic[T], frozen=True):
    url: str  # for the user's browser
    state: str  # the redirect brings it back, in its query or as its path; empty if the page shows a code instead
    finish: Callable[[str], Awaitable[T]]  # given the redirect's address, or that code. Raises `Problem`.


class Login(Generic[T]):
    """One attempt. It ends when the redirect arrives either way, when it is cancelled, or after `LOGIN_SECONDS`."""

    url: str
    result: T  # once it has succeeded
    _task: asyncio.Task[str]

    def __init__(self) -> None:
        self._redirect: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._origin = self._state = ""

    @staticmethod
    async def begin(
        authorize: Callable[[str], Awaitable[Authorization[T]]],
        *,
        host: str = "127.0.0.1",
        ports: Sequence[int] = (0,),
        ended: Callable[[str], None] = lambda _: None,
    ) -> Login[T]:
        """It listens on the first of `ports` that is free, and gives `authorize` the origin to redirect to.

        `ended` gets why it failed, or nothing if it succeeded. It is not called for one that is cancelled.
        """
        login = Login[T]()
        listener = await login._listen(ports)
        login._origin = f"http://{host}:{listener.sockets[0].getsockname()[1]}"
        try:
            request = await authorize(login._origin)
        except BaseException:
            listener.close()
            raise
        login.url, login._state = request.url, request.state
        if login.takes_code:
            listener.close()
        login._task = asyncio.create_task(login._finish(request))

        def finished(task: asyncio.Task[str]) -> None:
            listener.close()
            if not task.cancelled():
                ended(task.result())

        login._task.add_done_callback(finished)
        return login

    @property
    def takes_code(self) -> bool:
        return not self._state

    @property
    def is_waiting(self) -> bool:
        return not self._task.done()

    def cancel(self) -> None:
        self._task.cancel()

    def take(self, pasted: str) -> None:
        """The address that the browser was sent back to, or the code. After any other, the login goes on waiting."""
        pasted = "".join(pasted.split()).strip("\"'<>")  # a terminal may have wrapped it
        answer = pasted if self.takes_code else self._checked(pasted)
        if not self._redirect.done():
            self._redirect.set_result(answer)

    async def outcome(self) -> str:
        """Waits for its end. Gives why it failed, or nothing."""
        await asyncio.wait([self._task])
        return "The login was cancelled." if self._task.cancelled() else self._task.result()

    def _checked(self, address: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(address if "://" in address.partition("?")[0] else f"http://{address}")
            query = parse_qs(parts.query)
            is_ours = query.get("state") == [self._state] or parts.path == f"/{self._state}"
            if self._state and is_ours and query.keys() & {"code", "error"}:
                return f"{self._origin}{parts.path}?{parts.query}"
        raise Problem(f"That is not the address that this login led to. It starts with {self._origin}/ and has code=.")

    async def _finish(self, request: Authorization[T]) -> str:
        try:
            self.result = await request.finish(await asyncio.wait_for(self._redirect, LOGIN_SECONDS))
        except TimeoutError:
            return f"The login was not completed within {LOGIN_SECONDS // 60} minutes."
        except Problem as error:
            return hide(f"The login failed. {error}")
        return ""

    async def _listen(self, ports: Sequence[int]) -> asyncio.Server:
        for port in ports:
            with suppress(OSError):
                return await asyncio.start_server(self._answer, "127.0.0.1", port)
        raise Problem(
            f"The login needs port {ports[0]} on 127.0.0.1, which cannot be opened. Is another login waiting?"
        )

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)
            self.take(self._checked(self._origin + head.decode("latin-1").split(" ")[1]))
            writer.write(_PAGE.format("200 OK", await self.outcome() or "You are logged in. Close this tab.").encode())
        except Problem:
            writer.write(_PAGE.format("404 Not Found", "This is not a login that evener-tui waits for.").encode())
        except (OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass  # asyncio would print a cancelled handler's traceback
        finally:
            writer.close()
