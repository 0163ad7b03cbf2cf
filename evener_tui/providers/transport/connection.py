"""The HTTP client for an endpoint."""

from __future__ import annotations

import ssl
import urllib.request
from collections.abc import AsyncGenerator, Mapping
from urllib.parse import urlsplit

import httpx2

from evener_tui import __version__
from evener_tui.providers.endpoint import Endpoint, RenewedKey, is_remote
from evener_tui.providers.provider import ProviderError

TRANSPORT_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError)

_CONNECT_SECONDS = 10


class _Renewing(httpx2.Auth):
    """Sends the current key. If that is refused, the request goes once more with a new one."""

    def __init__(self, endpoint: Endpoint, key: RenewedKey) -> None:
        self._endpoint, self._key = endpoint, key

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        sent = await self._key.current()
        request.headers.update(self._endpoint.headers(sent))
        response = yield request
        if response.status_code == 401 and (renewed := await self._key.current(refused=sent)) != sent:
            request.headers.update(self._endpoint.headers(renewed))
            yield request


def open_client(endpoint: Endpoint, read_seconds: float) -> httpx2.AsyncClient:
    client = client_for(endpoint.base_url, endpoint.headers(), read_seconds)
    if endpoint.renewed_key:
        client.auth = _Renewing(endpoint, endpoint.renewed_key)
    return client


def client_for(url: str, headers: Mapping[str, str], read_seconds: float | None) -> httpx2.AsyncClient:
    """It follows no redirect, which could carry a key to another host, and asks no proxy for loopback."""
    remote = is_remote(url)
    # Loading the system's certificates blocks for 40 ms. Where there is no TLS, a context that trusts nobody will do.
    needs_tls = remote or url.startswith("https:")
    try:
        # Made here, since a client that ignores the environment's proxies would ignore SSL_CERT_FILE too.
        trusted = httpx2.create_ssl_context() if needs_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx2.AsyncClient(
            verify=trusted,
            headers={"user-agent": f"evener-tui/{__version__}", **headers},
            timeout=httpx2.Timeout(read_seconds, connect=_CONNECT_SECONDS),
            follow_redirects=False,
            trust_env=remote,
            transport=_through_desktop_proxy(url) if remote else None,
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        # Its text can quote a proxy's password.
        raise ProviderError(
            f"The proxy or certificate settings cannot be used ({type(error).__name__}). Check that "
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY are http:// or socks5:// URLs, and that SSL_CERT_FILE exists."
        ) from None


def _through_desktop_proxy(url: str) -> httpx2.AsyncHTTPTransport | None:
    """GNOME and KDE export a SOCKS5 proxy as socks://, and the library refuses any environment that holds one."""
    proxies = urllib.request.getproxies()
    if not any(each.startswith("socks://") for each in proxies.values()):
        return None
    address = urlsplit(url)
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return httpx2.AsyncHTTPTransport()
    return httpx2.AsyncHTTPTransport(
        proxy=proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"
    )


async def read_at_most(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])
