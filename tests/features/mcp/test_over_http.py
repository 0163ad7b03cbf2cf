import json
import stat
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from evener_tui.config.folders import logins_path, state_folder
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import AskAnswer, Response
from tests.features.mcp.plain_server import Server
from tests.features.mcp.sdk_server import Issuer, redirect_for, serving, visit
from tests.features.mcp.servers import configure, reports, result_of, servers_of, settled
from tests.support.agent import calls, running, texts_in, tools_in
from tests.support.model_server import ModelStub

pytestmark = pytest.mark.anyio


async def test_the_newer_protocol_with_a_header_a_question_and_a_new_tool(project, monkeypatch):
    monkeypatch.setenv("WEB", "abc-0123456789")
    with serving() as url:
        configure(web={"url": url, "headers": {"Authorization": "Bearer ${WEB}"}})
        async with running(project) as agent:
            assert await result_of(agent, "mcp__web__whoami") == "2026-07-28 Bearer [secret hidden: Authorization]"
            agent.replies(calls("mcp__web__greet"))
            await agent.send("go")
            await agent.answer(AskAnswer((Response(text="you"),)))
            assert texts_in(agent.request)[-1] == "Hello, you"
            await result_of(agent, "mcp__web__grow")
            await agent.until(lambda: len(servers_of(agent).named("web").listing.tools) == 4)
            await agent.send("go")
            assert "mcp__web__grown" in tools_in(agent.request)


async def test_sse_and_a_server_that_goes_away_and_comes_back(project):
    async with running(project) as agent:
        with serving(sse=True) as old, serving() as new:
            configure(old={"url": old}, new={"url": new + "?api_key=abc-0123456789"})
            await agent.call(wire.THREAD_RELOAD)
            assert (await result_of(agent, "mcp__old__whoami")).startswith("2025-")
        for name in ("old", "new"):
            said = await result_of(agent, f"mcp__{name}__whoami")
            assert f"The MCP server {name} failed. The connection" in said
        assert "abc-0123456789" not in agent.journal.read_text() + repr(await reports(agent))
        with serving(sse=True, port=urlsplit(old).port), serving(port=urlsplit(new).port):
            assert (await result_of(agent, "mcp__old__whoami")).startswith("2025-")
            assert (await result_of(agent, "mcp__new__whoami")).startswith("2026-")


async def test_an_address_that_is_no_server_says_what_it_answered(project):
    with ModelStub() as other:
        configure(web={"url": other.url + "/nothing"})
        async with running(project) as agent:
            assert "answered HTTP 404" in (await settled(agent))["web"].detail


async def test_a_forgotten_session_is_begun_again_and_the_call_runs_once(project):
    answering, sessions, ran = Server({}), [], []

    class Older(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            sessions.extend([uuid4().hex] * (message["method"] == "initialize"))
            status, body = 400, {"error": "No valid session ID provided"}
            if message["method"] == "initialize" or self.headers["mcp-session-id"] in sessions:
                ran.append(message["method"])
                status, body = 202, {}
                with suppress(KeyError):
                    body = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}}
                    status, result = 200, answering.answer(message["method"], message.get("params") or {})
                    body = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            self.send_response(200 if "id" in body else status)
            self.send_header("content-type", "application/json")
            self.send_header("mcp-session-id", "".join(sessions[-1:]))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Older) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        configure(web={"url": f"http://127.0.0.1:{server.server_port}/"})
        async with running(project) as agent:
            await settled(agent)
            sessions.clear()
            assert await result_of(agent, "mcp__web__echo") == "echo got {}"
        server.shutdown()
    assert (ran.count("initialize"), ran.count("tools/call")) == (2, 1)


async def log_in(agent, name="web"):
    assert "You are logged in" in (await visit((await agent.call(wire.MCP_LOGIN, name=name)).url)).text
    await agent.call(wire.MCP_LOGIN_WAIT, name=name)


async def test_tokens_are_private_refreshed_bound_and_hidden(project, plain):
    with serving(issuer := Issuer()) as url, serving() as elsewhere:
        configure(web={"type": "http", "url": url}, plain=plain.entry())
        async with running(project) as agent:
            assert (await settled(agent))["web"].state == "needs login"
            assert any("evener-tui mcp login web" in each.message for each in agent.setup.notices)
            await log_in(agent)
            assert (await result_of(agent, "mcp__web__whoami")).startswith("2026-07-28 [secret hidden: login token")
            assert stat.S_IMODE(logins_path().stat().st_mode) == 0o600

            issuer.access.clear()
            await agent.restart()
            assert (await result_of(agent, "mcp__web__whoami")).startswith("2026-07-28 [secret hidden: login token")
            assert len(issuer.issued) == 5
            assert "[secret hidden: " in await result_of(agent, "shell", command=f"cat {logins_path()}")
            inherited = await result_of(agent, "mcp__plain__env")

            configure(web={"url": elsewhere})
            await agent.call(wire.THREAD_RELOAD)
            assert await result_of(agent, "mcp__web__whoami") == "2026-07-28 None"

            files = [each for each in state_folder().rglob("*") if each.is_file() and each != logins_path()]
            seen = (
                json.dumps(agent.stub.requests) + inherited[::-1] + "".join(each.read_text("latin-1") for each in files)
            )
            assert agent.journal in files
            assert [each for each in issuer.issued if each in seen] == []


async def test_a_pasted_redirect_a_lapsed_login_and_logging_out(project):
    with serving(issuer := Issuer()) as url:
        configure(web={"url": url})
        async with running(project) as agent:
            address = (await agent.call(wire.MCP_LOGIN, name="web")).url
            redirect = await redirect_for(address)
            for wrong in (address, redirect.replace("state=", "state=x"), "http://[", ""):
                with pytest.raises(wire.WireError, match="not the address that this login led to"):
                    await agent.call(wire.MCP_LOGIN_PASTE, name="web", address=wrong)
            assert (await visit(redirect.replace("state=", "state=x"))).status_code == 404
            await agent.call(wire.MCP_LOGIN_PASTE, name="web", address=f" {redirect[7:50]}\n{redirect[50:]} ")
            await agent.call(wire.MCP_LOGIN_WAIT, name="web")
            assert "2026" in await result_of(agent, "mcp__web__whoami")

            await issuer.revoke_token(None)
            assert "web needs a login: use /mcp" in await result_of(agent, "mcp__web__whoami")
            await log_in(agent)
            assert "2026" in await result_of(agent, "mcp__web__whoami")
            assert len(issuer.clients) == 1

            await agent.call(wire.MCP_CHANGE, name="web", change="logout")
            assert (await settled(agent))["web"].state == "needs login"
            assert not issuer.refresh
            assert [each for each in issuer.issued if each in logins_path().read_text()] == []


async def test_a_client_that_was_registered_by_hand(project, free_tcp_port):
    issuer, redirect = Issuer(), f"http://localhost:{free_tcp_port}/callback"
    issuer.clients["mine"] = OAuthClientInformationFull(
        client_id="mine", redirect_uris=[redirect], token_endpoint_auth_method="none"
    )
    with serving(issuer) as url:
        configure(web={"url": url, "oauth": {"clientId": "mine", "callbackPort": free_tcp_port}})
        async with running(project) as agent:
            await log_in(agent)
            assert "2026" in await result_of(agent, "mcp__web__whoami")
    assert list(issuer.clients) == ["mine"]
