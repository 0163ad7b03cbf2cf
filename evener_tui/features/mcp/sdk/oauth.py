"""Logging in to a server, and sending and refreshing its tokens."""

from __future__ import annotations

import asyncio
import secrets
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mcp.client import oauth

from evener_tui.config.secrets import hide
from evener_tui.extensions.mcp.entries import Definition
from evener_tui.extensions.mcp.logins import replace_login, stored_login
from evener_tui.problem import Problem
from evener_tui.providers.logins.attempt import Authorization, Login
from evener_tui.providers.transport.connection import client_for
from evener_tui.text import one_line

_USER = "user"  # the SDK can serve many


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


async def begin_login(definition: Definition, challenge: object, ended: Callable[[str], None]) -> Login[None]:
    auth, session = auth_for(definition), secrets.token_hex(16)
    is_fixed = bool(definition.oauth.client_id)  # registered by hand, with the redirect that other agents use

    async def finish(address: str) -> None:
        try:
            await auth.finish_authorization(address, session_id=session)
        except oauth.OAuthError as error:
            raise Problem(login_problem(error)) from None

    async def authorize(origin: str) -> Authorization[None]:
        redirect = origin + ("/callback" if is_fixed else "/{issuer_hash}/callback")
        given = challenge if isinstance(challenge, oauth.Challenge) else None
        try:
            request = await auth.start_authorization(given, session_id=session, redirect_uri=redirect)
        except oauth.OAuthError as error:
            raise Problem(hide(f"The login could not begin. {login_problem(error)}")) from None
        return Authorization(request.url, request.state, finish)

    # The same port each time, if it is free: a registration holds for one redirect, and `ssh -L` for one port.
    fixed = definition.oauth.callback_port
    ports = [fixed] if fixed else [20000 + zlib.crc32(definition.url.encode()) % 10000, 0]
    return await Login.begin(authorize, host="localhost" if is_fixed else "127.0.0.1", ports=ports, ended=ended)
