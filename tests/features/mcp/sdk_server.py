"""A server that is built with the SDK, on loopback: streamable HTTP or SSE, with OAuth if it is given an `Issuer`."""

import secrets
import socket
import threading
from contextlib import contextmanager
from typing import Annotated

import httpx2
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel


class Issuer:
    """It lets everybody in at once, and a refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.issued = {}, {}, {}, {}, []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.issued.append(code)
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(code=code, scopes=[], expires_at=2e9, client_id=client.client_id, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.issued += [access, refresh]
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


class Name(BaseModel):
    name: str


def _built(origin, issuer):
    auth = AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("test", auth_server_provider=issuer, auth=auth if issuer else None, log_level="CRITICAL")

    @server.tool()
    async def whoami(ctx: Context) -> str:
        token = get_access_token()
        return f"{ctx.protocol_version} {token.token if token else ctx.headers.get('authorization')}"

    @server.tool()
    async def grow(ctx: Context) -> None:
        server.add_tool(lambda: "hello", name="grown")
        await ctx.notify_tools_changed()

    def ask_for_name() -> Elicit[Name]:
        return Elicit("Who is there?", Name)

    @server.tool()
    def greet(who: Annotated[Name, Resolve(ask_for_name)]) -> str:
        return f"Hello, {who.name}"

    return server


@contextmanager
def serving(issuer=None, *, sse=False, port=0):
    """Gives its address."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        built = _built(origin, issuer)
        app = built.sse_app() if sse else built.streamable_http_app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=0))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"{origin}/{'sse' if sse else 'mcp'}"
        finally:
            server.should_exit = True
            thread.join()


async def redirect_for(url):
    """Where a browser is sent back to, once its user has logged in."""
    async with httpx2.AsyncClient() as browser:
        return (await browser.get(url)).headers["location"]


async def visit(url):
    async with httpx2.AsyncClient() as browser:
        return await browser.get(url, follow_redirects=True)
