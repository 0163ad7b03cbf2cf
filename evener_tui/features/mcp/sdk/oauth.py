"""Logging in where there may be no browser: the redirect comes back on loopback, or the user pastes it."""

from __future__ import annotations

import asyncio
import secrets
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qs, urlsplit

from mcp.client import oauth

from evener_tui.config.secrets import hide
from evener_tui.extensions.mcp.entries import Definition
from evener_tui.extensions.mcp.logins import replace_login, stored_login
from evener_tui.problem import Problem
from evener_tui.providers.transport.connection import client_for
from evener_tui.text import one_line

LOGIN_SECONDS = 600
_USER = "user"  # the SDK can serve many
_PAGE = "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n\r\n{}\n"


class _Store:
    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await asyncio.to_thread(stored_login, str(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await asyncio.to_thread(replace_login, str(key), expected, value, ttl)


def _auth(url: str, settings: oauth.ServerSettings | oauth.ServerSettingsLookup) -> oauth.UserAuth:
    app = oauth.OAuthApp(
        "evener-tui",
        store=_Store(),
        server_settings={url: settings} if isinstance(settings, oauth.ServerSettings) else settings,
        # A server on loopback can have its users log in elsewhere, over TLS.
        http_client_factory=partial(client_for, url.replace("http:", "https:", 1), {}, 30),
    )
    return app.auth(url, user_id=_USER)


def auth_for(definition: Definition) -> oauth.UserAuth:
    """It sends and refreshes the tokens of exactly this address, and never begins a login by itself."""
    wanted = definition.oauth
    scopes = wanted.scopes.split() if isinstance(wanted.scopes, str) else wanted.scopes
    settings = oauth.ServerSettings(scopes=scopes or None, allow_fixed_redirect_uri=bool(wanted.client_id))

    async def with_client(_: oauth.AuthContext) -> oauth.ServerSettings:
        """Once there are tokens, the entry's client is known only to the issuer that gave them."""
        nonlocal settings
        if settings.client is None:
            plain = _auth(definition.url, settings)
            found = await plain.get_tokens() or await plain.discover()
            issuer, secret = found.authorization_server.issuer, wanted.client_secret or None
            client = oauth.RegisteredClient(issuer=issuer, client_id=wanted.client_id, client_secret=secret)
            settings = replace(settings, client=client)
        return settings

    return _auth(definition.url, with_client if wanted.client_id else settings)


def login_problem(error: oauth.OAuthError) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} does not let a client register itself. Register one there, with the redirect "
            'http://localhost:PORT/callback, and add "oauth": {"clientId": "ID", "callbackPort": PORT} to the entry.'
        )
    cause = error.__cause__ if isinstance(error.__cause__, Problem) else error  # the file of tokens is damaged
    return one_line(". ".join(filter(None, [str(cause).rstrip("."), error.description])), 500) + "."


async def log_out(definition: Definition) -> bool:
    auth = _auth(definition.url, oauth.ServerSettings())
    try:
        if await auth.get_tokens() is None:
            return False
        await auth_for(definition).delete_tokens()
    except oauth.OAuthError as error:
        raise Problem(f"The tokens could not be removed. {login_problem(error)}") from None
    return True


class Login:
    """One attempt. It ends when the redirect arrives either way, when it is cancelled, or after `LOGIN_SECONDS`."""

    url: str  # for the user's browser
    _state: str
    _task: asyncio.Task[str]

    def __init__(self, auth: oauth.UserAuth) -> None:
        self._auth = auth
        self._session = secrets.token_hex(16)
        self._redirect: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._origin = self._state = ""

    @classmethod
    async def begin(cls, definition: Definition, challenge: object, ended: Callable[[str], None]) -> Login:
        """`ended` gets why it failed, or nothing if it succeeded. It is not called for one that is cancelled."""
        login = cls(auth_for(definition))
        listener = await login._listen(definition)
        port = listener.sockets[0].getsockname()[1]
        # A client that was registered by hand has the redirect that other agents use.
        is_fixed = bool(definition.oauth.client_id)
        login._origin = f"http://{'localhost' if is_fixed else '127.0.0.1'}:{port}"
        redirect = login._origin + ("/callback" if is_fixed else "/{issuer_hash}/callback")
        given = challenge if isinstance(challenge, oauth.Challenge) else None
        try:
            request = await login._auth.start_authorization(given, session_id=login._session, redirect_uri=redirect)
        except BaseException as error:
            listener.close()
            if isinstance(error, oauth.OAuthError):
                raise Problem(hide(f"The login could not begin. {login_problem(error)}")) from None
            raise
        login.url, login._state = request.url, request.state
        login._task = asyncio.create_task(login._finish())

        def finished(task: asyncio.Task[str]) -> None:
            listener.close()
            if not task.cancelled():
                ended(task.result())

        login._task.add_done_callback(finished)
        return login

    @property
    def is_waiting(self) -> bool:
        return not self._task.done()

    def cancel(self) -> None:
        self._task.cancel()

    def take(self, address: str) -> None:
        """The address that the browser was sent back to. If it is not that, the login goes on waiting."""
        address = "".join(address.split()).strip("\"'<>")  # a terminal may have wrapped it
        with suppress(ValueError):
            parts = urlsplit(address if "://" in address.partition("?")[0] else f"http://{address}")
            query = parse_qs(parts.query)
            if query.get("state") == [self._state] and query.keys() & {"code", "error"}:
                if not self._redirect.done():
                    self._redirect.set_result(f"{self._origin}{parts.path}?{parts.query}")
                return
        raise Problem(f"That is not the address that this login led to. It starts with {self._origin}/ and has code=.")

    async def outcome(self) -> str:
        """Waits for its end. Gives why it failed, or nothing."""
        await asyncio.wait([self._task])
        return "The login was cancelled." if self._task.cancelled() else self._task.result()

    async def _finish(self) -> str:
        try:
            address = await asyncio.wait_for(self._redirect, LOGIN_SECONDS)
            await self._auth.finish_authorization(address, session_id=self._session)
        except TimeoutError:
            return f"The login was not completed within {LOGIN_SECONDS // 60} minutes."
        except oauth.OAuthError as error:
            return hide(f"The login failed. {login_problem(error)}")
        return ""

    async def _listen(self, definition: Definition) -> asyncio.Server:
        """The same port each time, if it is free: a registration holds for one redirect, and `ssh -L` for one port."""
        fixed = definition.oauth.callback_port
        for port in [fixed] if fixed else [20000 + zlib.crc32(definition.url.encode()) % 10000, 0]:
            with suppress(OSError):
                return await asyncio.start_server(self._answer, "127.0.0.1", port)
        raise Problem(f"The login needs port {fixed} on 127.0.0.1, which cannot be opened. Is another login waiting?")

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)
            self.take(self._origin + head.decode("latin-1").split(" ")[1])
            writer.write(_PAGE.format("200 OK", await self.outcome() or "You are logged in. Close this tab.").encode())
        except Problem:
            writer.write(_PAGE.format("404 Not Found", "This is not a login that evener-tui waits for.").encode())
        except (OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass  # asyncio would print a cancelled handler's traceback
        finally:
            writer.close()
