"""Going on through the proxy that the user's own variables name. Commands never see its address or its password."""

from __future__ import annotations

import asyncio
import base64
import urllib.request
from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

from evener_tui.sandbox.network.connections import CONNECT_SECONDS, Stream
from evener_tui.sandbox.network.destination import Destination

_PORTS = {"http": 80, "https": 443, "socks": 1080, "socks5": 1080, "socks5h": 1080}


class UsersProxy:
    """Its methods raise `OSError`, whose text never quotes the address."""

    def __init__(self, url: str) -> None:
        try:
            self._url = urlsplit(url if "://" in url else f"http://{url}")
            usual_port = _PORTS[self._url.scheme]
            self._port = self._url.port or usual_port
        except (ValueError, KeyError):
            raise OSError("the user's proxy variable is not an http://, https:// or socks5:// address") from None
        self._login = [unquote(each or "").encode() for each in (self._url.username, self._url.password)]
        self.speaks_http = self._url.scheme.startswith("http")

    @property
    def authorization(self) -> bytes:
        """A header's line, or nothing."""
        if not self._url.username:
            return b""
        return b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(b":".join(self._login))

    async def connect(self) -> Stream:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                secure = self._url.scheme == "https"
                return Stream(*await asyncio.open_connection(self._url.hostname, self._port, ssl=secure))
        except (OSError, ValueError) as error:
            raise OSError(f"the user's own proxy cannot be reached ({type(error).__name__})") from None

    async def tunnel(self, to: Destination) -> Stream:
        with ExitStack() as unless_open:
            stream = await self.connect()
            unless_open.callback(stream.close)
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await (self._http_tunnel if self.speaks_http else self._socks_tunnel)(stream, to)
            except (EOFError, ValueError, LookupError, asyncio.LimitOverrunError):
                raise OSError("the user's own proxy gave an answer that cannot be understood") from None
            unless_open.pop_all()
        return stream

    async def _http_tunnel(self, stream: Stream, to: Destination) -> None:
        authority = to.authority.encode()
        stream.writer.write(b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (authority, authority, self.authorization))
        status = int((await stream.reader.readuntil(b"\r\n\r\n")).split()[1])
        if status // 100 != 2:
            raise OSError(f"the user's own proxy answered {status}")

    async def _socks_tunnel(self, stream: Stream, to: Destination) -> None:
        """RFC 1928, with the password of RFC 1929."""
        reader, writer = stream
        writer.write(b"\5\2\0\2" if self._url.username else b"\5\1\0")
        _, method = await reader.readexactly(2)
        if method == 2:
            writer.write(b"\1" + b"".join(map(_counted, self._login)))
            _, method = await reader.readexactly(2)
        if method != 0:
            raise OSError("the user's own proxy refused the login")
        writer.write(b"\5\1\0\3" + _counted(to.host.encode()) + to.port.to_bytes(2))
        _, failure, _, kind, length = await reader.readexactly(5)
        if failure:
            raise OSError(f"the user's own proxy answered with SOCKS error {failure}")
        await reader.readexactly({1: 3, 3: length, 4: 15}[kind] + 2)  # the rest of an address, and a port


def users_proxy(to: Destination, scheme: str) -> UsersProxy | None:
    proxies = urllib.request.getproxies()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or to.is_local or urllib.request.proxy_bypass(to.authority):
        return None
    return UsersProxy(url)


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data
