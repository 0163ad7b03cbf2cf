"""The HTTP proxy that confined commands are pointed to. It opens no TLS, and passes answers on untouched."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from evener_tui.sandbox.network.connections import CHUNK, Stream, join, pour
from evener_tui.sandbox.network.destination import Destination, destination_of

_REQUEST_LINE = re.compile(rb"([A-Z-]+) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+):([^\r\n]*)")


class Route(NamedTuple):
    stream: Stream
    proxy_headers: bytes | None = None  # unless it is None, the stream leads to a proxy, which takes whole addresses


class Refused(Exception):
    """The message says why, to the command."""


# Takes the scheme too. Raises `Refused`, or `OSError` if the destination cannot be reached.
Router = Callable[[Destination, str], Awaitable[Route]]


def proxy_variables(port: int) -> dict[str, str]:
    """`NO_PROXY` is empty, or else a request to a service of this machine would fail with no question.

    `NODE_USE_ENV_PROXY` is left to the model: with it, every process of Node 22 prints a warning, which fails tests.
    """
    proxies = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    # These outrank a proxy in the tool's own settings, which cannot be reached from inside.
    proxies_of_tools = ("npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY")
    return {
        **dict.fromkeys((*proxies, *proxies_of_tools), f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), ""),
        "npm_config_update_notifier": "false",  # or `npm test` would ask about the registry
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }


class _Request:
    def __init__(self, head: bytes) -> None:
        """Raises `ValueError` for any that the next server might read differently."""
        first, *lines = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
        start, headers = _REQUEST_LINE.fullmatch(first), [each for each in map(_HEADER.fullmatch, lines) if each]
        if not start or len(headers) != len(lines):
            raise ValueError("not HTTP")
        self._method, target, self._version = start.groups()
        self.is_tunnel = self._method == b"CONNECT"
        parts = re.fullmatch(rb"()([^/?#]+)()" if self.is_tunnel else rb"(?i)(http://)([^/?#]+)(.*)", target)
        if not parts:
            raise ValueError("not a request for a proxy")
        url = urlsplit(f"//{parts[2].decode('ascii')}")
        self.to = destination_of(url.hostname or "", url.port or (443 if self.is_tunnel else 80))
        self._path = b"/" + parts[3].removeprefix(b"/")
        self._headers = [each[0] for each in headers if not each[1].lower().startswith(b"proxy-")]
        values = [(each[1].lower(), each[2].strip().lower()) for each in headers]
        self.is_websocket = (b"upgrade", b"websocket") in values
        framing = [(name, value) for name, value in values if name in (b"content-length", b"transfer-encoding")]
        self.length: int | None = 0  # of its body; None if that comes in chunks
        if framing == [(b"transfer-encoding", b"chunked")]:
            self.length = None
        elif len(framing) == 1 and framing[0][0] == b"content-length" and framing[0][1].isdigit():
            self.length = int(framing[0][1])
        elif framing:
            raise ValueError("its length is unclear")

    def head_for(self, route: Route) -> bytes:
        target = self._path
        if route.proxy_headers is not None:
            target = b"http://" + self.to.authority.removesuffix(":80").encode() + target
        lines = [b" ".join((self._method, target, self._version)), *self._headers]
        return b"".join(line + b"\r\n" for line in lines) + (route.proxy_headers or b"") + b"\r\n"


async def serve(client: Stream, router: Router) -> None:
    """One connection. A client may use it for several hosts, so each request is read, and judged by itself."""
    request = await _next_request(client)
    while request:
        try:
            route = await router(request.to, "https" if request.is_tunnel else "http")
        except Refused as refusal:
            _fail(client, "403 Refused by the sandbox", str(refusal))
            return
        except OSError as error:
            # To one who waits for a local server, a page would look like that server's. A tunnel's answer cannot.
            if request.is_tunnel or not request.to.is_local:
                _fail(client, "502 Bad Gateway", f"{request.to} cannot be reached: {reason_of(error)}.")
            return
        with closing(route.stream):
            if request.is_tunnel:
                client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            elif request.is_websocket and route.proxy_headers is None:
                route.stream.writer.write(request.head_for(route))
            else:
                request = await _exchange(client, request, route)
                continue
            await join(client, route.stream)
            return


def reason_of(error: OSError) -> str:
    return error.strerror or str(error) or "no answer in time"


async def _exchange(client: Stream, first: _Request, route: Route) -> _Request | None:
    """Until the server has ended, or a request for another one comes. That is returned."""
    answers = asyncio.create_task(pour(route.stream, client))
    requests = asyncio.create_task(_send_requests(client, first, route))
    try:
        with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            await asyncio.wait([answers, requests], return_when=asyncio.FIRST_COMPLETED)
            if requests.done() and (other := requests.result()):
                return other
            if route.stream.writer.can_write_eof():
                route.stream.writer.write_eof()
        await answers  # a server may answer, and stop reading, before the whole body has come
        return None
    finally:
        answers.cancel()
        requests.cancel()
        await asyncio.gather(answers, requests, return_exceptions=True)


async def _send_requests(client: Stream, first: _Request, route: Route) -> _Request | None:
    request = first
    while True:
        route.stream.writer.write(request.head_for(route))
        if request.length is None:
            await _copy_chunks(client, route.stream)
        else:
            await _copy(client, route.stream, request.length)
        following = await _next_request(client)
        if not following or following.to != first.to or following.is_tunnel or following.is_websocket:
            return following
        request = following


async def _next_request(client: Stream) -> _Request | None:
    try:
        return _Request(await client.reader.readuntil(b"\r\n\r\n"))
    except EOFError:
        return None
    except (ValueError, asyncio.LimitOverrunError):
        _fail(client, "400 Bad Request", "The sandbox's proxy takes only well-formed CONNECT and http:// requests.")
        return None


async def _copy(source: Stream, sink: Stream, length: int) -> None:
    while length > 0:
        if not (data := await source.reader.read(min(length, CHUNK))):
            raise EOFError
        length -= len(data)
        sink.writer.write(data)
        await sink.writer.drain()


async def _copy_chunks(source: Stream, sink: Stream) -> None:
    """Their sizes are written afresh, and trailers are left out, so the server cannot find another end than we do."""
    while (size := int((await source.reader.readline()).partition(b";")[0], 16)) > 0:
        sink.writer.write(b"%x\r\n" % size)
        await _copy(source, sink, size)
        await source.reader.readline()
        sink.writer.write(b"\r\n")
    while (await source.reader.readline()).strip():
        pass
    sink.writer.write(b"0\r\n\r\n")


def _fail(client: Stream, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.writer.write(head.encode() + body)
