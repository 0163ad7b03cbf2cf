"""What went wrong with one attempt, in plain words, and whether another could go better."""

from __future__ import annotations

import email.utils
import json
import re
import ssl
import time
from typing import Any

import httpx2

from evener_tui.config.secrets import hide
from evener_tui.protocol.logins import MANAGE_USAGE
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.provider import ContextOverflow, ProviderError
from evener_tui.providers.transport.connection import read_at_most
from evener_tui.providers.transport.overflow import is_overflow, stated_window
from evener_tui.text import one_line

_BODY_LIMIT = 64 << 10
_WORDS_LIMIT = 600

# Gemini, Groq, Ollama, llama-server. The model may well do better at the next attempt.
_MALFORMED_CALL = r"(?i)MALFORMED_FUNCTION_CALL|tool_use_failed|(error parsing|failed to parse) tool call"
_WAIT = r'(?i)(?:"retryDelay": "|(?:try again|retry) (?:in|after) )((?:\d{1,9}(?:\.\d+)? ?[hms][a-z]*)+)'
_OUT_OF_CREDIT = r"(?i)insufficient_quota|credit balance"
# An error inside a stream has no status of its own. These stand for one that is worth a retry.
_STATUS_OF_CODE = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529}
_STATUS_OF_CODE |= dict.fromkeys(("api_error", "server_error", "timeout_error", "server_is_overloaded"), 500)
_STATUS_OF_CODE |= {"subscription_sharing_usage_unavailable": 503}
_PLAN_REFUSALS = {  # OpenAI asks for no retry, and no guess at when a limit ends
    "subscription_sharing_usage_limit_exceeded": "Paused: you have reached a usage limit of your ChatGPT plan. "
    f"Try again later, or choose another model with /model. {MANAGE_USAGE}",
    "subscription_sharing_user_not_eligible": "This ChatGPT account cannot use its plan here: that needs Plus or Pro. "
    "Choose another account or model with /model.",
}


class Failure(ProviderError):
    """`words` are the server's own, if it said any; `retry_after` is how many seconds it asked for.

    `transient` is worth a few retries. `down` is worth many, from a server that has answered before.
    """

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        down: bool = False,
        words: str = "",
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.down = down
        self.words = words
        self.status = status
        self.retry_after = retry_after


def quote(endpoint: Endpoint, text: str, limit: int = _WORDS_LIMIT) -> str:
    """Outside text, made fit for a message. Keys go before the cut, which could leave half of one."""
    for secret in sorted(endpoint.secrets, key=len, reverse=True):
        # A short placeholder such as "x" is hidden only as a whole word.
        text = re.sub(re.escape(secret) if len(secret) > 7 else rf"\b{re.escape(secret)}\b", "[key]", text)
    return one_line(hide(text), limit)  # a key that is renewed is only among the known secrets


async def from_response(endpoint: Endpoint, response: httpx2.Response) -> ProviderError:
    """For any response but the one that was asked for."""
    text = (await read_at_most(response, _BODY_LIMIT)).decode(errors="replace")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^<>]*>", " ", text)  # often a proxy's HTML page
    if not response.is_success:
        names_model = response.request.method != "GET"
        return _explain(endpoint, response.status_code, body, _retry_after(response.headers), names_model=names_model)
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
    if isinstance(error, httpx2.ProxyError):
        return Failure(
            f"Cannot connect to {endpoint.address} through the proxy ({_cause(endpoint, error)}). "
            "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY.",
            down=True,
        )
    unconnected = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.InvalidURL)
    if unconnected and not _was_dropped(error):
        advice = "Check the address and your network" if endpoint.remote else "Start the server, or check the address"
        return Failure(f"Cannot connect to {endpoint.address} ({_cause(endpoint, error)}). {advice}.", down=True)
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        return Failure(f"{endpoint.address} stopped answering.", transient=True)
    return Failure(
        f"The connection to {endpoint.address} broke ({_cause(endpoint, error)}).", transient=True, down=True
    )


def _was_dropped(error: BaseException | None) -> bool:
    """A connection that is dropped in its TLS handshake is reported as one that was never made."""
    while error and not isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLEOFError):
        error = error.__cause__ or error.__context__
    return error is not None


def _cause(endpoint: Endpoint, error: BaseException) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "no answer"
    words = str(error) or ("closed by the other side" if _was_dropped(error) else type(error).__name__)
    return quote(endpoint, "refused or unreachable" if "All connection attempts" in words else words)


def _explain(
    endpoint: Endpoint, status: int | None, body: Any, retry_after: float | None, *, names_model: bool = True
) -> ProviderError:
    said, codes = _read_error(body)
    if refusal := next(filter(None, map(_PLAN_REFUSALS.get, codes)), None):
        return Failure(refusal)
    words = quote(endpoint, said)
    head = f"{endpoint.name} answered HTTP {status}" if status else f"{endpoint.name} reported an error"
    message = f"{head}: {words.rstrip('.')}." if words else f"{head}."
    if status is None:
        numbers = (int(code) if re.fullmatch(r"\d{3}", code, re.ASCII) else _STATUS_OF_CODE.get(code) for code in codes)
        status = next(filter(None, numbers), 400)
    evidence = " ".join([said, *codes])
    if re.search(_MALFORMED_CALL, evidence):  # first, since the words may quote anything that the model wrote
        reason = quote(endpoint, said, 200)
        return Failure(f"The model wrote a tool call that {endpoint.name} could not read ({reason}).", transient=True)
    if status == 413 or (status not in (402, 429) and is_overflow(evidence)):
        return ContextOverflow(message, stated_window(evidence), in_bytes=status == 413)
    if status == 402 or re.search(_OUT_OF_CREDIT, evidence):
        return Failure(f"{message} Add credit to the account, or choose another model.", words=words)
    if status in (401, 403) or "valid API key" in words:  # Gemini answers a wrong key with 400
        return Failure(f"{message} {endpoint.key_advice}", words=words if status == 403 else "", status=status)
    if status in (404, 405):
        name = "the model's name (/model lists them) and " if names_model else ""
        advice = f"Check {name}the base URL, {endpoint.address}"
        hint = "" if "/v1" in endpoint.address else ", which usually ends in /v1"
        return Failure(f"{message} {advice}{hint}.", words=words, status=status)
    if 300 <= status < 400:
        return Failure(f"{message} Redirects are not followed: set the base URL to the final address.")
    transient = status in (408, 429) or (status >= 500 and status != 501)
    wait = retry_after or _wait_in(body)
    return Failure(message, transient=transient, down=transient, words=words, status=status, retry_after=wait)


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
    if isinstance(param := error.get("param"), str) and " " in param:  # Xiaomi's explanation
        message = f"{message}: {param}"
    codes = [str(error[name]) for name in ("code", "type") if error.get(name)]
    return str(message), codes + ([f"n_ctx: {error['n_ctx']}"] if "n_ctx" in error else [])  # llama-server


def _wait_in(body: Any) -> float | None:
    """As in Gemini's `"retryDelay": "37s"` and Groq's "try again in 1m3.5s"."""
    if not (found := re.search(_WAIT, json.dumps(body))):
        return None
    seconds = {"ms": 0.001, "mill": 0.001, "s": 1, "m": 60, "h": 3600}
    return sum(float(n) * seconds[unit] for n, unit in re.findall(r"([\d.]+) ?(ms|mill|[hms])", found[1].lower()))


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, ""), re.ASCII):
            return float(value) * unit
    try:
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
