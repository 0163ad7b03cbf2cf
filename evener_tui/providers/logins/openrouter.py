"""OpenRouter's login, which ends in an ordinary key."""

from __future__ import annotations

import secrets
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Meta, Struct

from evener_tui.protocol.logins import Credentials
from evener_tui.providers.logins.attempt import Authorization, Login
from evener_tui.providers.logins.oauth import ask, granted_query, keep_secret, new_pkce

SITE = "https://openrouter.ai"


class _Key(Struct):
    key: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]


async def begin(*, has_browser: bool) -> Login[Credentials]:
    verifier, challenge = new_pkce()

    async def finish(answer: str) -> Credentials:
        code = granted_query(answer)["code"] if has_browser else answer
        proof = {"code": code, "code_verifier": verifier, "code_challenge_method": "S256"}
        key = (await ask(f"{SITE}/api/v1/auth/keys", _Key, json=proof)).key
        keep_secret(key)
        return Credentials("openrouter", access_token=key)

    async def authorize(origin: str) -> Authorization[Credentials]:
        state = secrets.token_urlsafe(24) if has_browser else ""  # it has no such parameter, so the path carries it
        way_back = {"callback_url": f"{origin}/{state}"} if has_browser else {"key_label": "evener-tui"}
        return Authorization(f"{SITE}/auth?{urlencode(way_back | challenge)}", state, finish)

    return await Login.begin(authorize, host="localhost")


async def revoke(_: Credentials) -> str:
    return f"The key itself works until you delete it at {SITE}/settings/keys."
