"""What commands in `auto` can reach. Every host is a server of the test's own, or a name that is never looked up."""

import asyncio
import base64
import json
import os
import shlex
import socket
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.sandbox.network import network
from tests.support.agent import MODEL, calls, running
from tests.support.files import needs, write
from tests.support.hooks import run_headless
from tests.support.model_server import ModelStub, Reply
from tests.support.program import is_running, started, until
from tests.support.web import SocksHandler, free_port, serving

pytestmark = pytest.mark.anyio

CURL = "curl -sS --max-time 15"
PYTHON = shlex.quote(os.path.realpath(sys.executable))
ONCE, SESSION, DENY = ApprovalAnswer("once"), ApprovalAnswer("session"), ApprovalAnswer("deny", "Use the mirror.")


@pytest.fixture(autouse=True)
def _programs(monkeypatch):
    for program in ("bwrap", "nsenter", "curl"):
        needs(program)
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(network, "_LOOK_SECONDS", 0.05)


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def proxy(monkeypatch):
    """The user's own, through which any name leads to it."""
    with serving() as proxy:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:open%40sesame@127.0.0.1:{proxy.port}")
        yield proxy


@pytest.fixture
def session(project):
    return lambda **options: running(project, **{"permissions": "auto", **options})


def last_result(agent):
    return [each["content"] for each in agent.request["messages"] if each["role"] == "tool"][-1]


async def run(agent, command, *answers, **arguments):
    """The result as the model got it. It must ask exactly as often as there are answers."""
    agent.replies(calls("shell", command=command, **arguments))
    await agent.send("go on")
    for answer in answers:
        assert agent.status.question, last_result(agent)
        await agent.answer(answer)
    assert not agent.status.question
    return last_result(agent)


async def serve_inside(agent, port, address="127.0.0.1"):
    write(agent.project / "index.html", "from inside")
    await run(agent, f"{PYTHON} -m http.server {port} --bind {address}", background=True)


def raw(port):
    """A client that knows no proxy, as a database's does not."""
    return f"{CURL} --noproxy '*' localhost:{port}"


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_once_holds_for_one_command_and_nothing_is_sent_before_it(session, proxy):
    command = f"{CURL} pkg.example.test; {CURL} --proxytunnel pkg.example.test:443"
    async with session() as agent:
        agent.replies(calls("shell", command=command))
        await agent.send("go on")
        approval = agent.status.question.approval
        assert (approval.title, approval.body, proxy.seen) == ("Connect to pkg.example.test?", command, [])
        await agent.answer(ONCE)
        assert last_result(agent) == "from outside" * 2
        refused = await run(agent, f"{CURL} -o /dev/null pkg.example.test", DENY)
    assert "The sandbox refused a connection to pkg.example.test. It was denied. Use the mirror." in refused
    assert len(proxy.seen) == 3


async def test_a_yes_for_the_session_survives_a_restart_and_one_for_the_project_a_new_session(session, proxy):
    async with session() as agent:
        await run(agent, f"{CURL} a.example.test", SESSION)
        always = ApprovalAnswer("session", rules=("WebFetch(domain:b.example.test)",), always=True)
        await run(agent, f"{CURL} b.example.test", always)
        await agent.restart()
        assert await run(agent, f"{CURL} a.example.test") == "from outside"
    async with session() as agent:
        assert await run(agent, f"{CURL} b.example.test") == "from outside"
        await run(agent, f"{CURL} a.example.test", DENY)


async def test_rules_hold_and_a_bare_one_opens_nothing(session, proxy, config):
    write(config / "launch.toml", '[rules]\nask = ["WebFetch(domain:ask.example.test)"]\n')
    allow = ("WebFetch(domain:*.example.test)", "WebFetch")
    async with session(allow=allow, deny=("WebFetch(domain:no.example.test)",)) as agent:
        assert await run(agent, f"{CURL} yes.example.test") == "from outside"
        denied = await run(agent, f"{CURL} https://NO.example.test.")
        assert "denied by the deny rule WebFetch(domain:no.example.test)" in denied
        for _ in range(2):
            await run(agent, f"{CURL} ask.example.test", SESSION)
        await run(agent, f"{CURL} other.test", DENY)
    assert [each[1] for each in proxy.seen] == ["http://yes.example.test/", *["http://ask.example.test/"] * 2]


async def test_each_request_on_one_connection_is_judged_and_bodies_arrive_whole(session, proxy, project):
    body = write(project / "body", b"GET http://no.test/ HTTP/1.1\r\n\r\n" * 9000).read_bytes()
    post = f"{CURL} --data-binary @body"
    async with session(allow=("WebFetch(domain:a.test)",)) as agent:
        await run(agent, f"{post} a.test a.test b.test; {post} -H 'Transfer-Encoding: chunked' a.test a.test", DENY)
    assert [(each[1], each[3] == body) for each in proxy.seen] == [("http://a.test/", True)] * 4


async def test_the_users_proxy_gets_its_password_and_no_command_does(session, proxy):
    async with session(allow=("WebFetch(domain:a.test)",)) as agent:
        result = await run(agent, f"{CURL} a.test; {CURL} --proxytunnel a.test; env | grep -c {proxy.port}")
    assert result.startswith("from outsidefrom outside0")
    login = f"Basic {base64.b64encode(b'me:open@sesame').decode()}"
    assert [each[2].get("Proxy-Authorization") for each in proxy.seen] == [login, login, None]


async def test_a_socks_proxy_is_used_and_one_that_is_down_is_explained(session, monkeypatch):
    async with session(allow=("WebFetch(domain:a.test)",)) as agent:
        with serving(handler=SocksHandler) as socks:
            monkeypatch.setenv("ALL_PROXY", f"socks5://me:sesame@127.0.0.1:{socks.port}")
            assert await run(agent, f"{CURL} a.test") == "from outside"
        assert socks.seen[0] == ((b"me", b"sesame"), b"a.test", 80)
        assert "a.test is allowed, but cannot be reached: the user's own proxy" in await run(agent, f"{CURL} a.test")


async def test_a_name_that_leads_to_this_machine_asks_for_that_too(session, server, proxy, monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: look_up("127.0.0.1", *rest, **named))
    monkeypatch.setenv("no_proxy", "a.test")
    async with session(allow=("WebFetch(domain:a.test)",)) as agent:
        assert f"connection to localhost:{server.port}" in await run(agent, f"{CURL} a.test:{server.port}", DENY)
        assert await run(agent, f"{CURL} a.test:{server.port}", ONCE) == "from outside"
    assert (len(server.seen), proxy.seen) == (1, [])


async def test_this_machines_services_are_closed_port_by_port(session, server):
    async with session() as agent:
        assert "from outside" not in await run(agent, raw(server.port))
        nobody = await run(agent, f"{CURL} localhost:{(port := free_port())}; {CURL} --proxytunnel localhost:{port}")
        assert [each for each in ("Empty reply", "502", f"Nothing served localhost:{port}") if each not in nobody] == []
        assert await run(agent, f"{CURL} {server.url}", SESSION) == "from outside"
        assert await run(agent, raw(server.port)) == "from outside"
        with serving() as other:
            await run(agent, f"{CURL} {other.url}", DENY)
    assert (len(server.seen), other.seen) == (2, [])


async def test_a_rule_lets_a_local_port_through_unless_another_denies_it_by_any_name(session, server):
    allow = (f"WebFetch(domain:localhost:{server.port})",)
    async with session(allow=allow) as agent:
        assert await run(agent, raw(server.port)) == "from outside"
    async with session(allow=allow, deny=("WebFetch(domain:127.0.0.1)",)) as agent:
        await run(agent, f"{raw(server.port)}; {CURL} localhost:{server.port}")
    assert len(server.seen) == 1


async def test_the_call_waits_for_the_answer_even_if_the_command_does_not(session, proxy, project):
    async with session() as agent:
        agent.replies(calls("shell", command="curl -s --max-time 0.3 a.test; touch ended"))
        await agent.send("go on")
        await agent.until((project / "ended").exists)
        await asyncio.sleep(0.2)
        await agent.answer(SESSION)
        assert "allowed a.test only after the command had ended" in last_result(agent)


@pytest.mark.parametrize("background", [False, True])
async def test_an_interrupt_ends_the_question(session, proxy, background):
    async with session() as agent:
        agent.replies(calls("shell", command=f"{CURL} a.test", background=background))
        await agent.send("go on")
        await agent.until(lambda: agent.status.question)
        await agent.call(wire.TURN_INTERRUPT)
        await agent.until(lambda: not (agent.status.question or agent.status.jobs))
    assert proxy.seen == []


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
async def test_a_jobs_server_is_reached_by_commands_and_on_the_users_loopback(session, address):
    port = free_port()
    async with session(allow=(f"WebFetch(domain:localhost:{port})",)) as agent:
        await serve_inside(agent, port, address)
        await agent.until(lambda: any(f"localhost:{port}" in each.message for each in agent.of(ev.Notice)))
        assert await run(agent, f"{CURL} localhost:{port}; {raw(port)}") == "from inside" * 2
        ours = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN" and each.laddr.port == port]
        assert {each.ip for each in ours} <= {"127.0.0.1", "::1"}
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        assert (await reader.read()).endswith(b"from inside")
        writer.close()
    assert not is_open(port)


async def test_a_jobs_server_that_has_just_gone_is_no_service_of_this_machine_to_ask_about(session, monkeypatch):
    port = free_port()
    async with session() as agent:
        await serve_inside(agent, port)
        await agent.until(lambda: any(each.code == "port_open" for each in agent.of(ev.Notice)))
        monkeypatch.setattr(network, "_LOOK_SECONDS", 600)
        agent.replies(calls("job", id=1, wait_ms=200), calls("job", id=1, action="stop"))
        await agent.send("stop it")
        assert f"Nothing served localhost:{port}" in await run(agent, f"{CURL} localhost:{port}")


async def test_a_taken_port_is_reported_and_opened_once_it_is_free(session):
    async with session() as agent:
        with serving() as users:
            await serve_inside(agent, users.port)
            await agent.until(lambda: any("is taken" in each.message for each in agent.of(ev.Notice)))
            assert await run(agent, f"{CURL} {users.url}") == "from inside"
        await agent.until(lambda: any(each.code == "port_open" for each in agent.of(ev.Notice)))


@pytest.mark.parametrize(
    "options",
    [{"permissions": "allow-all", "sandbox": "workspace-write"}, {"permissions": "allow-all"}, {}],
    ids=["workspace-write", "off", "auto"],
)
async def test_with_the_network_off_commands_reach_their_jobs_and_nothing_else(session, server, options):
    port = free_port()
    async with session(sandbox_net=False, allow=(f"WebFetch(domain:localhost:{server.port})",), **options) as agent:
        await serve_inside(agent, port)
        assert "from inside" in await run(agent, f"until {CURL} localhost:{port}; do sleep 0.05; done")
        await run(agent, f"{CURL} {server.url}")
        assert (is_open(port), server.seen) == (False, [])


async def test_without_nsenter_the_network_is_closed_and_the_user_is_told(session, server, home, monkeypatch):
    write(home / "bin/nsenter", "#!/bin/sh\necho not permitted >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    async with session() as agent:
        assert "ran" in await run(agent, f"{CURL} {server.url}; echo ran")
        assert any("can reach no host" in each.message for each in agent.of(ev.Notice))
    assert server.seen == []


async def test_what_is_no_http_gets_an_error(session):
    heads = ["hello", "GET / HTTP/1.1", "CONNECT a*.test:1 HTTP/1.1", "CONNECT a.test:99999 HTTP/1.1"]
    heads.append(r"POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked")
    send = r'exec 5<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf "$head\r\n\r\n" >&5; head -1 <&5'
    async with session() as agent:
        result = await run(agent, f"for head in {shlex.join(heads)}; do {send}; done")
    assert result.count("400 Bad Request") == len(heads)


@asynccontextmanager
async def headless(project, *replies):
    with ModelStub() as stub:
        script = iter(replies)
        stub.script = lambda _: next(script, Reply("done"))
        words = ("--permissions", "auto", "--model", MODEL, "--base-url", stub.url, "--dir", str(project))
        async with started("run", *words, "go") as process:
            yield process, stub


async def test_a_headless_run_refuses_at_once_and_says_how_to_allow_it(project, proxy):
    async with headless(project, calls("shell", command=f"{CURL} https://a.test")) as (process, stub):
        process.stdin.close()
        await asyncio.wait_for(process.communicate(), 20)
    assert "--allow" in stub.requests[-1]["messages"][-1]["content"]
    assert proxy.seen == []


def test_the_rule_that_a_headless_run_names_opens_the_host(project, proxy, capsys):
    reply, flags = calls("shell", command=f"{CURL} http://a.test"), ("--permissions", "auto", "--result", "-")
    run_headless(project, reply, *flags)
    (denied,) = json.loads(capsys.readouterr().out)["denied"]
    assert (denied["tool"], proxy.seen) == ("network", [])
    run_headless(project, reply, *flags, "--allow", *denied["allow"])
    assert (json.loads(capsys.readouterr().out)["denied"], len(proxy.seen)) == ([], 1)


async def test_nothing_outlives_a_kill(project):
    port = free_port()
    job = calls("shell", command=f"{PYTHON} -m http.server {port} --bind 127.0.0.1", background=True)
    async with headless(project, job, calls("job", id=1, wait_ms=30_000)) as (process, _):
        process.stdin.close()
        await until(lambda: is_open(port))
        family = psutil.Process(process.pid).children(recursive=True)
        assert any("holder.py" in word for each in family for word in each.cmdline())
    await until(lambda: not any(is_running(each.pid) for each in family))
    assert not is_open(port)
