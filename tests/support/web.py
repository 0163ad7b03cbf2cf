"""Servers on this machine's loopback, for commands in the sandbox to reach."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.command, self.path, dict(self.headers), self._body()))
        page = self.server.pages.get(urlsplit(self.path).path)
        self.send_response(404 if page is None else 200)
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(page or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(page or b"")

    do_POST = do_HEAD = do_GET

    def do_CONNECT(self):
        """As a proxy, it is every host itself."""
        self.server.seen.append((self.command, self.path, dict(self.headers), b""))
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def _body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def log_message(self, *_):
        pass


@contextmanager
def serving(pages=None, handler=_Handler):
    """A web server that also acts as a proxy. `seen` has the method, target, headers and body of each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.pages, server.seen = {"/": b"from outside"} if pages is None else pages, []
        server.port = server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class SocksHandler(_Handler):
    """A SOCKS5 proxy that wants a password, and is every host itself."""

    def handle(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        assert (self.rfile.read(1), 2 in counted()) == (b"\5", True)
        self.wfile.write(b"\5\2")
        login = (self.rfile.read(1), counted(), counted())[1:]
        self.wfile.write(b"\1\0")
        assert self.rfile.read(4) == b"\5\1\0\3"
        self.server.seen.append((login, counted(), int.from_bytes(self.rfile.read(2))))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
