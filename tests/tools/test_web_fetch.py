import asyncio
import gzip
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from evener_tui.config.folders import config_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.rules.decide import decide
from evener_tui.tools import web_fetch
from evener_tui.tools.files.access import rules_of
from evener_tui.tools.web.addresses import fetching, stays
from tests.rules.judging import rules
from tests.support.agent import calls, running, text_in, tools_in
from tests.support.documents import pdf
from tests.support.files import write

pytestmark = pytest.mark.anyio

KEY = "sk-ant-Zq81x7Lm0PvT"
FEED = '<?xml version="1.0" encoding="windows-1251"?><title>Новости</title>'


class Site(ThreadingHTTPServer):
    """A server on loopback. A page's body is bytes, or an iterator of them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests = {}, []

    def page(self, body=b"", kind="text/plain", status=200, host="127.0.0.1", **headers):
        path = f"/docs/{len(self.pages)}"
        self.pages[path] = status, {"content_type": kind, **headers}, body.encode() if isinstance(body, str) else body
        return f"http://{host}:{self.server_port}{path}"

    def redirect(self, to, **headers):
        return self.page(status=302, location=to, **headers)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        status, headers, body = self.server.pages[self.path]
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)


@contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.005,)).start()
        try:
            yield site
        finally:
            site.shutdown()


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture
def fetch(agent):
    return lambda url, **more: agent("web_fetch", url=url, **more)


async def test_html_becomes_markdown_with_links_that_can_be_fetched(fetch, site):
    url = site.page(
        "<!doctype html><title>Guide</title><style>p{color:red}</style><script>run()</script><!-- hidden -->"
        '<h1>Use</h1><p>Call my_function, then <a href="../api">read on</a>. <img alt=logo src="data:image/png,AAAA">'
        "<pre>if a &lt; b:\n    x *= 2</pre><table><tr><th>k<th>v<tr><td>a<td>1</table>",
        "text/html",
    )
    assert (await fetch(url + "#use")).text == (
        f"Guide\n\n# Use\n\nCall my_function, then [read on](http://127.0.0.1:{site.server_port}/api). ![logo](data:…)"
        "\n\n```\nif a < b:\n    x *= 2\n```\n\n| k | v |\n| --- | --- |\n| a | 1 |"
    )


async def test_text_behind_a_megabyte_of_styles_and_unclosed_tags_is_reached(fetch, site):
    html = f"<style>{'.a{b:c}' * 150_000}</style><ul>{'<li>x' * 1000}</ul>{'<p>y' * 1000}"
    assert (await fetch(site.page(html, "text/html"))).text.split() == ["*", "x"] * 1000 + ["y"] * 1000


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ('{"a_b": "<b>é</b>"}', "application/vnd.api+json", '{"a_b": "<b>é</b>"}'),
        ("# <T>", "", "# <T>"),
        ("café".encode("latin-1"), "text/plain; charset=ISO-8859-1", "café"),
        ("café".encode("utf-16"), "text/plain; charset=utf-16", "café"),
        ("café".encode("utf-16"), "text/plain", "café"),
        ("\ufeff<p>café", "text/html; charset=iso-8859-1", "café"),
        (b"\x93Caf\xe9\x94 costs \x805", "text/plain; charset=iso-8859-1", "“Café” costs €5"),
        (b"<p>\x93Caf\xe9\x94 costs \x805", "text/html; charset=iso-8859-1", "“Café” costs €5"),
        (b'<meta http-equiv=content-type content="text/html; charset=latin1"><p>\x805', "text/html", "€5"),
        ("<meta charset=utf-16><p>café", "text/html", "café"),
        (FEED.encode("cp1251"), "application/rss+xml", FEED),
        (pdf("Net total: 12"), "application/pdf", "--- page 1 of 1 ---\nNet total: 12\n"),
        ("<p>Привет".encode("cp1251"), "TEXT/HTML; charset=windows-1251", "Привет"),
        ("<meta charset=shift_jis><p>日本語".encode("shift_jis"), "text/html", "日本語"),
        ("<p>日本語".encode() + b"\xff", "text/html", "日本語\ufffd"),
        (
            "<div id=app></div><script>go()</script>",
            "text/html",
            "[The page has no text. Its scripts, if any, are not run.]",
        ),
    ],
)
async def test_text_stays_text(fetch, site, body, kind, text):
    assert (await fetch(site.page(body, kind))).text == text


@pytest.mark.parametrize(
    "text", ["".join(f"ligne é {n}\n" for n in range(300)), "日本語" * 700], ids=["lines", "one line"]
)
async def test_the_pages_add_up_to_the_whole(agent, fetch, site, text):
    agent.output_limit, url, got = 1000, site.page(text), ""
    while more := re.fullmatch(r"(.*)\n\[.*offset (\d+)\.\]", page := (await fetch(url, offset=len(got))).text, re.S):
        got += more[1]
        assert len(page.encode()) <= 1000
        assert int(more[2]) == len(got)
    assert got
    assert got + page == text
    assert "past the end" in (await fetch(url, offset=len(text))).text


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ({"body": "%PDF-1.7", "kind": "application/pdf"}, "it is damaged"),
        ({"body": "PK", "kind": "application/zip"}, "application/zip, not text"),
        ({"body": b"\x7fELF\0", "kind": ""}, "binary, not text"),
        ({"body": "No such item", "status": 404}, "[HTTP 404 Not Found]\nNo such item"),
        ({"body": iter(lambda: b"x" * 65536, None)}, "limit of 5 MiB"),
        ({"body": gzip.compress(b"x" * (1 << 20)) * 1000, "content_encoding": "gzip"}, "limit of 5 MiB"),
        ({"body": "plain", "content_encoding": "gzip"}, "failed"),
        ({"body": "packed", "content_encoding": "br"}, "compressed with br"),
        ({"body": "half", "content_length": "100"}, "failed"),
        ({"body": "x", "kind": "text/plain; charset=hex"}, "unknown encoding"),
        ({"body": "<div>" * 2000, "kind": "text/html"}, "nested too deeply"),
        ({"status": 302, "location": "/docs/0"}, "more than 10 times"),
        ({"status": 302, "location": "file:///notes"}, "cannot be fetched"),
        ({"status": 302, "location": "http://[bad"}, "failed"),
    ],
)
async def test_what_cannot_be_read_is_explained(fetch, site, page, said):
    result = await fetch(site.page(**page))
    assert result.is_error
    assert said in result.text


async def test_an_interrupt_ends_the_conversion(fetch, site):
    def converters():
        return [each for each in psutil.Process().children() if url in each.cmdline()]

    url = site.page("<ol>" + "<li>x" * 500_000, "text/html")
    task = asyncio.ensure_future(fetch(url))
    while not (started := converters()) and not task.done():
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert [each.is_running() for each in started] == [False]


async def test_a_silent_or_absent_server_is_given_up_on(fetch, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server, monkeypatch.context() as patch:
        patch.setattr(web_fetch, "FETCH_SECONDS", 0.05)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        assert "limit of 0.05 s" in (await fetch(url)).text
    assert "Fetching from 127.0.0.1 failed" in (await fetch(url)).text


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("file:///notes", "must start with http"),
        ("ftp://HERE/", "must start with http"),
        ("HERE", "must start with http"),
        ("http://", "must start with http"),
        ("http://HERE/\0", "not valid"),
        ("http://127.0.0.1:99999/", "not valid"),
        ("http://me:secret@HERE/", "no credentials"),
        (f"http://HERE/?k={KEY}", "holds a key"),
        (f"http://HERE/?k={KEY.replace('-', '%2D')}", "holds a key"),
        ("http://HERE/" + "x" * 8000, "8,000 characters"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_bad_address_is_refused_before_any_question(agent, fetch, site, monkeypatch, url, said):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    agent.workspace.permissions = "ask"
    assert said in (await fetch(url.replace("HERE", f"127.0.0.1:{site.server_port}"))).text
    assert agent.asked == site.requests == []


async def test_no_credentials_are_sent(fetch, site, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write(home / ".netrc", "default login me password secret\n").chmod(0o600)
    with serving() as proxy:  # it stands in for the web, where the environment's settings count
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        proxy.pages["http://site.invalid/"] = 302, {"location": "/b", "set_cookie": "id=1"}, b""
        proxy.pages["http://site.invalid/b"] = 200, {}, f"far {KEY}".encode()
        assert (await fetch("http://site.invalid/")).text.endswith("far [secret hidden: ANTHROPIC_API_KEY]")
        assert (await fetch(site.page("near"))).text == "near"
    assert (len(proxy.requests), len(site.requests)) == (2, 1)
    sent = {name.lower() for headers in proxy.requests + site.requests for name in headers}
    assert sent == {"host", "accept", "accept-encoding", "connection", "user-agent"}


async def test_nothing_is_fetched_with_the_network_off(agent, fetch, site):
    agent.workspace.network = False
    assert "--sandbox-net off" in (await fetch(site.page("x"))).text
    assert site.requests == []


@pytest.mark.parametrize("mode", ["plan", "ask", "accept-edits"])
async def test_each_host_asks_and_so_does_a_redirect_that_leaves_it(agent, fetch, site, mode):
    agent.workspace.permissions, agent.answer = mode, "session"
    near, far = site.page("near"), site.page("far", host="localhost")
    assert (await fetch(site.redirect(near))).text == f"[Redirected to {near}]\nnear"
    assert f"redirects to {far} which was not fetched" in (await fetch(site.redirect(far))).text
    assert len(site.requests) == 3
    assert (await fetch(far)).text == "far"
    assert (await fetch(site.redirect(far))).text == f"[Redirected to {far}]\nfar"
    assert [each.title for each in agent.asked] == ["Fetch from 127.0.0.1?", "Fetch from localhost?"]


@pytest.mark.parametrize("rule", [{"deny": ["WebFetch(domain:localhost)"]}, {"ask": ["WebFetch"]}])
async def test_a_redirect_gets_past_no_rule(agent, fetch, site, rule):
    agent.workspace.rules = rules(**rule)
    assert "not fetched" in (await fetch(site.redirect(site.page("far", host="localhost")))).text
    assert len(site.requests) == 1


def test_a_redirect_stays_only_on_its_port_or_on_its_way_up_to_https():
    plain, secure, other = map(fetching, ("http://a.invalid/", "https://a.invalid/x", "http://a.invalid:81/"))
    assert [stays(*pair) for pair in ((plain, secure), (secure, plain), (plain, other))] == [True, False, False]


@pytest.mark.parametrize(
    ("domain", "url", "allows", "denies"),
    [
        ("a.invalid", "https://A.invalid.:8443/x", True, True),
        ("a.invalid", "https://www.a.invalid", False, False),
        ("a.invalid", "https://a.invalid.b.invalid/a.invalid", False, False),
        ("*.a.invalid", "https://x.y.a.invalid", True, True),
        ("*.a.invalid", "https://a.invalid", False, False),
        ("*.a.invalid", "https://xa.invalid", False, False),
        ("a.*", "https://a.b.invalid", False, False),
        ("*", "https://a.invalid", True, True),
        ("BÜCHER.invalid", "https://bücher.invalid", True, True),
        ("localhost:3000", "http://localhost:3000", True, True),
        ("localhost:3000", "http://localhost:3001", False, False),
        ("::1", "http://[::1]:3000", True, True),
        ("https://a.invalid/docs", "https://a.invalid/other", False, True),
    ],
)
def test_which_hosts_a_rule_covers(workspace, domain, url, allows, denies):
    def verdict(action):
        workspace.rules = rules(**{action: [f"WebFetch(domain:{domain})"]})
        return decide([fetching(url)], rules_of(workspace, set()), "ask", "web_fetch")

    assert (verdict("allow").allowed, bool(verdict("deny").refusal)) == (allows, denies)


@pytest.mark.parametrize("saved", [False, True])
async def test_an_answer_is_kept_for_the_session_or_the_project(project, site, saved):
    url = site.page("the page's text")
    for first_day in (True, False):
        async with running(project, permissions="ask") as agent:
            agent.replies(calls("web_fetch", url=url), calls("web_fetch", url=url))
            await agent.send("look")
            if question := agent.status.question:
                assert question.approval.body == url
                await agent.answer(ApprovalAnswer("session", rules=question.approval.rules * saved, always=saved))
            assert len(agent.of(ev.ApprovalAnswered)) == (first_day or not saved)
            assert text_in(agent.request).count("the page's text") == 2
            (entry,) = (await agent.call(wire.PERMISSIONS_READ)).entries
            assert entry.text == ("WebFetch(domain:127.0.0.1)" if saved else "fetching from 127.0.0.1")


@pytest.mark.parametrize("setting", ['disabled_tools = ["shell"]', '[rules]\ndeny = ["Bash"]'])
async def test_settings_that_disable_shell_disable_it_too(project, site, setting):
    write(config_folder() / "launch.toml", setting)
    async with running(project) as agent:
        agent.replies(calls("web_fetch", url=site.page("x")))
        await agent.send("look")
        assert "web_fetch" not in tools_in(agent.request)
    assert site.requests == []


def test_its_libraries_are_not_imported_until_it_is_used():
    script = "import sys, evener_tui.session.toolbox; print('bs4' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
