"""What the providers' logins have in common: PKCE, the redirect's query, and asking the issuer."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import secrets
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import msgspec

from evener_tui.config.secrets import add_secrets, hide
from evener_tui.problem import Problem
from evener_tui.providers.transport.connection import TRANSPORT_ERRORS, client_for, read_at_most
from evener_tui.system.secret_patterns import Secret
from evener_tui.text import one_line

_ANSWER_SECONDS = 30
_ANSWER_LIMIT = 1 << 20

T = TypeVar("T")


class IssuerError(Problem):
    def __init__(self, message: str, *, code: str = "", transient: bool = False) -> None:
        super().__init__(message)
        self.code, self.transient = code, transient


def new_pkce() -> tuple[str, dict[str, str]]:
    """A verifier, and the parameters that give its challenge."""
    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    return verifier, {"code_challenge": challenge, "code_challenge_method": "S256"}


def granted_query(address: str) -> dict[str, str]:
    """The redirect's query, which has a `code`. Raises `Problem` if it tells of a refusal."""
    query = dict(parse_qsl(urlsplit(address).query))
    if "error" in query:
        raise Problem(f"It was refused: {one_line(query.get('error_description') or query['error'], 300).rstrip('.')}.")
    return query


def keep_secret(*tokens: str) -> None:
    """Also those that are handed to another host, and never saved here."""
    add_secrets(Secret("login token", each) for each in tokens if each)


async def ask(url: str, kind: type[T], **body: Any) -> T:
    """POSTs `data` or `json`, or else GETs. No redirect is followed. Raises `IssuerError`."""
    host = urlsplit(url).netloc
    try:
        async with (
            asyncio.timeout(_ANSWER_SECONDS),
            client_for(url, {"accept": "application/json"}, None) as client,
            client.stream("POST" if body else "GET", url, **body) as response,
        ):
            answer = await read_at_most(response, _ANSWER_LIMIT)
    except TRANSPORT_ERRORS as error:
        raise IssuerError(f"{host} cannot be reached ({type(error).__name__}).", transient=True) from None
    if not response.is_success:
        code, words = _read_error(answer)
        said = one_line(hide(words or code), 300).rstrip(".")
        message = f"{host} answered HTTP {response.status_code}" + (f": {said}." if said else ".")
        raise IssuerError(message, code=code, transient=response.status_code == 429 or response.is_server_error)
    try:
        return msgspec.json.decode(answer or b"{}", type=kind, strict=False)
    except (ValueError, RecursionError):
        raise IssuerError(f"The answer from {host} is not what its documentation describes.") from None


def _read_error(answer: bytes) -> tuple[str, str]:
    """The code and the message, in OAuth's form or in that of the vendors' APIs."""
    try:
        body = msgspec.json.decode(answer, type=dict[str, Any])
    except (ValueError, RecursionError):
        return "", ""
    if isinstance(error := body.get("error"), dict):
        return str(error.get("code") or ""), str(error.get("message") or "")
    return str(error or ""), str(body.get("error_description") or "")
