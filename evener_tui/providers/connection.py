"""The HTTP client for an endpoint."""

from __future__ import annotations

import ssl

import httpx2

from evener_tui import __version__
from evener_tui.providers.endpoint import Endpoint
from evener_tui.providers.provider import ProviderError

_CONNECT_SECONDS = 10


def open_client(endpoint: Endpoint, read_seconds: float) -> httpx2.AsyncClient:
    """It follows no redirect, which could carry a key to another host, and asks no proxy for loopback."""
    # Loading the system's certificates blocks for 40 ms. Where there is no TLS, a context that trusts nobody will do.
    needs_tls = endpoint.remote or endpoint.base_url.startswith("https:")
    try:
        return httpx2.AsyncClient(
            verify=needs_tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            headers={"user-agent": f"evener-tui/{__version__}", **endpoint.headers()},
            timeout=httpx2.Timeout(read_seconds, connect=_CONNECT_SECONDS),
            follow_redirects=False,
            trust_env=endpoint.remote,
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        # Its text can quote a proxy's password.
        raise ProviderError(
            f"The proxy or certificate settings cannot be used ({type(error).__name__}). Check that "
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY are http:// URLs, and that SSL_CERT_FILE exists."
        ) from None


async def read_at_most(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])
