"""One GET, with its redirects, that carries no credentials and takes only text or a PDF, of a limited size."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

import httpx2

from evener_tui.providers.transport.connection import TRANSPORT_ERRORS, client_for, read_at_most
from evener_tui.rules.effects import Effect, Fetches
from evener_tui.text import one_line
from evener_tui.tools.tool import ToolError
from evener_tui.tools.web.addresses import fetching, stays

SIZE_LIMIT = 5 << 20  # bytes, once decompressed
_MOST_REDIRECTS = 10
_HEADERS = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8", "accept-encoding": "gzip, deflate"}
_TEXT = re.compile(r"text/.*|.*[/+-](json|jsonl|ndjson|xml|yaml|toml|javascript|sh|sql|pdf)")
INSTEAD = "If you need it, download it with shell."


@dataclass(frozen=True)
class Moved:
    """A redirect that was not followed, because the user has to be asked or a rule forbids it."""

    to: Fetches


@dataclass(frozen=True)
class Download:
    url: str
    failure: str  # "404 Not Found"; empty for a success
    media_type: str
    charset: str  # empty if the server named none
    body: bytes


async def download(fetch: Fetches, allows: Callable[[Effect], bool]) -> Download | Moved:
    """Follows a redirect that stays with its server, or that `allows` lets through without a question."""
    for _ in range(_MOST_REDIRECTS + 1):
        answer = await _get(fetch)
        if isinstance(answer, Download) or not (stays(fetch, answer.to) or allows(answer.to)):
            return answer
        fetch = answer.to
    raise ToolError(f"The page redirects more than {_MOST_REDIRECTS} times. It may need cookies, which are not kept.")


async def _get(fetch: Fetches) -> Download | Moved:
    """Each request has a client of its own, so no cookie outlives it."""
    try:
        client = await asyncio.to_thread(client_for, fetch.url, _HEADERS, None)
        async with client, client.stream("GET", fetch.url) as response:
            if response.next_request:
                return _moved(str(response.next_request.url))
            return await _document(fetch.url, response)
    except (*TRANSPORT_ERRORS, UnicodeError) as error:
        reason = one_line(str(error), 200).rstrip(".") or type(error).__name__
        raise ToolError(f"Fetching from {fetch.host} failed: {reason}.") from None


def _moved(url: str) -> Moved:
    try:
        return Moved(fetching(url))
    except ToolError as error:
        raise ToolError(f"The page redirects to an address that cannot be fetched. {error}") from None


async def _document(url: str, response: httpx2.Response) -> Download:
    failure = "" if response.is_success else one_line(f"{response.status_code} {response.reason_phrase}", 80)
    media_type = one_line(response.headers.get("content-type", "").partition(";")[0].lower(), 100)
    if media_type and not _TEXT.fullmatch(media_type):
        advice = f"Its status is {failure}." if failure else INSTEAD
        raise ToolError(f"The answer is {media_type}, not text. {advice}")
    if (packing := response.headers.get("content-encoding", "").lower()) in ("br", "zstd"):
        raise ToolError(f"The page is compressed with {packing}, which was not asked for. {INSTEAD}")
    body = await read_at_most(response, SIZE_LIMIT + 1)
    if len(body) > SIZE_LIMIT:
        raise ToolError(f"The page is over the limit of {SIZE_LIMIT >> 20} MiB. {INSTEAD}")
    charset = one_line(response.charset_encoding or "", 40)
    return Download(url, failure, media_type, charset, body)
