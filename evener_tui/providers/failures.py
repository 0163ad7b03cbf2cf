"""What went wrong with one attempt, in plain words, and whether another could go better."""

from __future__ import annotations

import email.utils
import json
import re
import time
from typing import Any

import httpx2

from evener_tui.providers.connection import read_at_most
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.overflow import is_overflow, stated_window
from evener_tui.providers.provider import ContextOverflow, ProviderError
from evener_tui.text import one_line

_BODY_LIMIT = 64 << 10
_WORDS_LIMIT = 600

_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
# An error inside a stream has no status of its own. These stand for one that is worth a retry.
_STATUS_OF_CODE = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529}
_STATUS_OF_CODE |= dict.fromkeys(("api_error", "server_error", "timeout_error", "server_is_overloaded"), 500)


class Failure(ProviderError):
    """`words` are the server's own, if it said any; `retry_after` is how many seconds it asked for."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        words: str = "",
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.words = words
        self.status = status
        self.retry_after = retry_after


def quote(endpoint: Endpoint, text: str, limit: int = _WORDS_LIMIT) -> str:
    """Outside text, made fit for a message. Keys go before the cut, which could leave half of one."""
    for secret in sorted(endpoint.secrets, key=len, reverse=True):
        # A short placeholder such as "x" is hidden only as a whole word.
        text = re.sub(re.escape(secret) if len(secret) > 7 else rf"\b{re.escape(secret)}\b", "[key]", text)
    return one_line(text, limit)


async def from_response(endpoint: Endpoint, response: httpx2.Response) -> ProviderError:
    """For any response but the one that was asked for."""
    text = (await read_at_most(response, _BODY_LIMIT)).decode(errors="replace")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^<>]*>", " ", text)  # often a proxy's HTML page
    if not response.is_success:
        return _explain(endpoint, response.status_code, body, _retry_after(response.headers))
    if isinstance(body, dict) and body.get("error"):
        return from_event(endpoint, body)
    return Failure(
        f"{endpoint.address} did not answer with an event stream. Check that it is the base URL of a model "
        f"server that can stream. It sent: {quote(endpoint, text, 200) or 'nothing'}"
    )


def from_event(endpoint: Endpoint, event: Any) -> ProviderError:
    """For an error that came with HTTP 200."""
    return _explain(endpoint, None, event, None)


def from_transport(endpoint: Endpoint, error: Exception) -> Failure:
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | httpx2.InvalidURL):
        advice = "Check the address and your network" if endpoint.remote else "Start the server, or check the address"
        return Failure(f"Cannot connect to {endpoint.address} ({_cause(endpoint, error)}). {advice}.")
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        return Failure(f"{endpoint.address} stopped answering.", transient=True)
    return Failure(f"The connection to {endpoint.address} broke ({_cause(endpoint, error)}).", transient=True)


def _cause(endpoint: Endpoint, error: BaseException) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "no answer"
    words = str(error) or type(error).__name__
    return quote(endpoint, "refused or unreachable" if "All connection attempts" in words else words)


def _explain(endpoint: Endpoint, status: int | None, body: Any, retry_after: float | None) -> ProviderError:
    said, codes = _read_error(body)
    words = quote(endpoint, said)
    head = f"{endpoint.name} answered HTTP {status}" if status else f"{endpoint.name} reported an error"
    message = f"{head}: {words.rstrip('.')}." if words else f"{head}."
    if status is None:
        numbers = (int(code) if re.fullmatch(r"\d{3}", code, re.ASCII) else _STATUS_OF_CODE.get(code) for code in codes)
        status = next(filter(None, numbers), 400)
    evidence = " ".join([said, *codes])
    if status == 413 or (status != 429 and is_overflow(evidence)):
        return ContextOverflow(message, stated_window(evidence))
    if status == 402 or _OUT_OF_CREDIT.search(evidence):
        return Failure(f"{message} Add credit to the account, or choose another model.")
    if status in (401, 403) or "valid API key" in words:  # Gemini answers a wrong key with 400
        return Failure(f"{message} {endpoint.key_advice}", status=status)
    if status in (404, 405):
        advice = f"Check the model's name (/model lists them) and the base URL, {endpoint.address}"
        hint = "" if "/v1" in endpoint.address else ", which usually ends in /v1"
        return Failure(f"{message} {advice}{hint}.", words=words, status=status)
    if 300 <= status < 400:
        return Failure(f"{message} Redirects are not followed: set the base URL to the final address.")
    transient = status in (408, 429) or (status >= 500 and status != 501)
    return Failure(message, transient=transient, words=words, retry_after=retry_after)


def _read_error(body: Any) -> tuple[str, list[str]]:
    """The message and the codes, wherever this server puts them."""
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if not isinstance(body, dict):
        return str(body or ""), []
    error = body["error"] if isinstance(body.get("error"), dict) else body
    message = error.get("message") or error.get("error") or error.get("detail") or json.dumps(error)
    if isinstance(details := error.get("metadata"), dict) and details.get("raw"):  # OpenRouter's upstream
        message = f"{message}: {details['raw']}"
    codes = [str(error[name]) for name in ("code", "type") if error.get(name)]
    return str(message), codes + ([f"n_ctx: {error['n_ctx']}"] if "n_ctx" in error else [])  # llama-server


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, ""), re.ASCII):
            return float(value) * unit
    try:
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
