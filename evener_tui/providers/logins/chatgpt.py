"""Sign in with ChatGPT, as OpenAI describes it for open-source apps: developers.openai.com/siwc."""

from __future__ import annotations

import asyncio
import secrets
import time
from typing import Annotated, Any
from urllib.parse import urlencode

from msgspec import Meta, Struct
from msgspec.structs import replace

from evener_tui.problem import Problem
from evener_tui.protocol.logins import Credentials, Registration
from evener_tui.providers.logins.attempt import Authorization, Login
from evener_tui.providers.logins.oauth import IssuerError, ask, granted_query, keep_secret, new_pkce
from evener_tui.providers.logins.saved import changing_accounts, host_id, read_accounts
from evener_tui.providers.transport.failures import Failure
from evener_tui.text import one_line

ISSUER = "https://auth.openai.com"
_RESOURCE = "https://api.openai.com/v1"
_PLAN_SCOPE = "chatgpt.tokens.use.direct"
_SCOPES = f"openid profile email offline_access resource.invoke {_PLAN_SCOPE}"
_UNREGISTERED = "dynamic_agent_client"  # the callback then brings a client id of this user's own
_REFRESH_EARLY = 300  # seconds
_CLOCK_LEEWAY = 60
_ENDED = (  # the refresh token will never work again
    *("invalid_grant", "invalid_refresh_token", "token_expired"),
    *("refresh_token_expired", "refresh_token_invalidated", "refresh_token_reused"),
)
_LOG_IN = "Log in again with /model or `evener-tui login chatgpt`."


class _Tokens(Struct):
    access_token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    refresh_token: str = ""
    id_token: str = ""
    expires_in: float = 3600
    scope: str | None = None


async def begin(known: Registration | None) -> Login[Credentials]:
    """With no `known` account, OpenAI registers this program for the one that the user chooses."""
    verifier, challenge = new_pkce()
    state, nonce = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    client = {"client_id": known.client_id} if known else {"client_id": _UNREGISTERED, "agent_name_hint": "evener-tui"}
    client["ext_agent_host_id"] = await asyncio.to_thread(host_id)

    async def authorize(origin: str) -> Authorization[Credentials]:
        redirect = {"redirect_uri": f"{origin}/auth/callback"}
        wanted = {"response_type": "code", "scope": _SCOPES, "resource": _RESOURCE, "state": state, "nonce": nonce}
        url = f"{ISSUER}/api/accounts/authorize?{urlencode(client | redirect | wanted | challenge)}"
        proof = redirect | {"code_verifier": verifier}
        return Authorization(url, state, lambda address: _redeem(granted_query(address), proof, nonce, known))

    return await Login.begin(authorize)


async def _redeem(query: dict[str, str], proof: dict[str, str], nonce: str, known: Registration | None) -> Credentials:
    client_id = query.get("client_id") or (known.client_id if known else "")
    if client_id in ("", _UNREGISTERED) or (known and client_id != known.client_id):
        raise Problem("OpenAI did not send back this account's client id. Try again, and paste the whole address.")
    tokens = await _ask_for_tokens(grant_type="authorization_code", client_id=client_id, code=query["code"], **proof)
    claims = await _verified(tokens.id_token, client_id, nonce)
    if known and claims["sub"] != known.subject:
        raise Problem(f"That is another account than {known.label}. To add it: `evener-tui login chatgpt --new`.")
    if _PLAN_SCOPE not in (tokens.scope or query.get("scope", "")).split():
        raise Problem("The use of your ChatGPT plan was not granted. It needs Plus or Pro, and your yes on that page.")
    return _with(tokens, Credentials("chatgpt", client_id, claims["sub"], one_line(str(claims.get("email", "")), 200)))


async def _ask_for_tokens(**form: str) -> _Tokens:
    tokens = await ask(f"{ISSUER}/api/accounts/oauth/token", _Tokens, data=form | {"resource": _RESOURCE})
    keep_secret(tokens.access_token, tokens.refresh_token, tokens.id_token)
    return tokens


def _with(tokens: _Tokens, login: Credentials) -> Credentials:
    return replace(
        login,
        access_token=tokens.access_token,
        refresh_token=tokens.refresh_token or login.refresh_token,
        id_token=login.id_token or tokens.id_token,  # only the first was verified
        expires=time.time() + tokens.expires_in,
    )


async def _verified(id_token: str, client_id: str, nonce: str) -> dict[str, Any]:
    import jwt

    published = await ask(f"{ISSUER}/.well-known/jwks.json", dict[str, Any])
    try:
        claims = jwt.decode(
            id_token,
            jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(id_token)["kid"]],
            algorithms=["RS256"],
            audience=client_id,
            issuer=ISSUER,
            leeway=_CLOCK_LEEWAY,
            options={"require": ["exp", "sub", "nonce"]},
        )
    except (jwt.PyJWTError, KeyError) as error:
        reason = "No published key has signed it" if isinstance(error, KeyError) else one_line(str(error), 200)
        raise Problem(f"The ID token is not valid. {reason}. Check this machine's clock, and try again.") from None
    if claims["nonce"] != nonce:
        raise Problem("The ID token is not valid. It belongs to another login. Try again.")
    return claims


class PlanToken:
    """The access token of one account. It is read for each request, since any session may have refreshed it."""

    def __init__(self, client_id: str) -> None:
        self._client_id = client_id

    async def current(self, refused: str = "") -> str:
        try:
            login = read_accounts().find("chatgpt", self._client_id)
            if login and _needs_refresh(login, refused):
                # A thread is not cancelled with its turn, so a token that has been rotated is always saved.
                login = await asyncio.to_thread(self._refreshed, refused)
        except Problem as error:
            transient = isinstance(error, IssuerError) and error.transient
            if not (transient and login and login.expires > time.time() and login.access_token != refused):
                advice = "" if transient else f" {_LOG_IN}"
                raise Failure(f"Your ChatGPT login was not renewed. {error}{advice}", transient=transient) from None
        if not (login and login.access_token):
            raise Failure(f"Your ChatGPT login has ended. {_LOG_IN}")
        return login.access_token

    def _refreshed(self, refused: str) -> Credentials | None:
        """Under the lock: a refresh token that is spent twice ends the login for every session."""
        with changing_accounts() as accounts:
            login = accounts.find("chatgpt", self._client_id)
            if login and _needs_refresh(login, refused):
                form = {"client_id": login.client_id, "refresh_token": login.refresh_token}
                try:
                    accounts.update(_with(asyncio.run(_ask_for_tokens(grant_type="refresh_token", **form)), login))
                except IssuerError as error:
                    if error.code not in _ENDED:
                        raise
                    accounts.forget_tokens(login)
        return accounts.find("chatgpt", self._client_id)


def _needs_refresh(login: Credentials, refused: str) -> bool:
    return bool(login.access_token) and (login.access_token == refused or login.expires < time.time() + _REFRESH_EARLY)


async def revoke(login: Credentials) -> str:
    """Gives what is left for the user to do, if anything."""
    form = {"token": login.refresh_token, "token_type_hint": "refresh_token", "client_id": login.client_id}
    try:
        await ask(f"{ISSUER}/api/accounts/oauth/revoke", object, data=form)
    except Problem as error:
        return f"OpenAI did not confirm it: {error} Disconnect evener-tui in ChatGPT's settings."
    return ""
