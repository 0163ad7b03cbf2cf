"""Which addresses may be fetched, and the host that each one means."""

from __future__ import annotations

from urllib.parse import unquote

import httpx2

from evener_tui.config.secrets import known_secrets
from evener_tui.rules.effects import Fetches
from evener_tui.tools.tool import ToolError

_LONGEST_URL = 8000


def fetching(written: str) -> Fetches:
    """The library that will connect reads the address, so the host that is judged is the host that is reached."""
    if len(written) > _LONGEST_URL:
        raise ToolError(f"The address is over the limit of {_LONGEST_URL:,} characters.")
    if known_secrets().occurs_in_any_case(f"{written} {unquote(written)}"):  # a host's name is sent in lower case
        raise ToolError("The address holds a key or another secret, which is never sent.")
    try:
        url = httpx2.URL(written.strip()).copy_with(fragment=None)
        host = url.raw_host.decode("ascii").lower().rstrip(".") if url.host else ""
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"The address is not valid: {str(error).rstrip('.')}.") from None
    if url.scheme not in ("http", "https") or not host:
        raise ToolError("The address must start with http:// or https:// and a host. For a file, use read_file.")
    if url.userinfo:
        raise ToolError("The address holds a user name or password, and web_fetch sends no credentials.")
    if url.port is not None and not 0 < url.port < 1 << 16:
        raise ToolError(f"The address is not valid: there is no port {url.port}.")
    return Fetches(str(url), host)


def stays(before: Fetches, after: Fetches) -> bool:
    """Whether a redirect stays with the server: on its port and scheme, or from plain http up to https."""
    was, now = ((httpx2.URL(each.url).scheme, each.port) for each in (before, after))
    return before.host == after.host and (was == now or (was, now) == (("http", 80), ("https", 443)))
