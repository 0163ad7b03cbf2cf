"""Logins to ChatGPT and OpenRouter, against a loopback issuer."""

import asyncio
import json
import os
import shlex
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from msgspec.structs import replace

from evener_tui.appwire.server.connection import Connection
from evener_tui.cli.main import main
from evener_tui.config.folders import accounts_path
from evener_tui.config.secrets import hide
from evener_tui.problem import Problem
from evener_tui.protocol import methods as wire
from evener_tui.protocol.logins import Registration
from evener_tui.providers.logins.chatgpt import PlanToken
from evener_tui.providers.logins.saved import active_login, changing_accounts, read_accounts
from evener_tui.providers.registry import default_model
from tests.providers.streams import call_item, responses, sse
from tests.support.files import write
from tests.support.issuer import SCOPES, Issuer, point_at, program_at
from tests.support.model_server import ModelStub, Reply
from tests.support.program import until
from tests.support.sshd import Sshd
from tests.support.tui import opened

CHATGPT = wire.OnLogin("chatgpt")


@pytest.fixture
def stub(project, monkeypatch):
    monkeypatch.chdir(project)
    with ModelStub(lambda _: stub.replies.pop(0) if stub.replies else Reply()) as stub:
        stub.replies = []
        rows = [{"slug": "unlisted", "visibility": "hide"}, {"slug": "gpt-6.2-sol", "visibility": "list"}]
        stub.pages["/v1/models"] = {"models": rows}
        yield stub


@pytest.fixture
def issuer(stub, monkeypatch):
    with Issuer() as issuer:
        point_at(issuer.url, stub.url, monkeypatch.setattr, monkeypatch.setitem)
        yield issuer


async def visit(address):
    async with httpx2.AsyncClient(trust_env=False) as browser:
        return await browser.get(address)


async def log_in(issuer, account=None):
    here = Connection(None, lambda _: None)
    await visit(
        issuer.approve((await here.call(wire.LOGIN_START, wire.StartLogin(account or Registration("chatgpt")))).url)
    )
    return await here.call(wire.LOGIN_SAVE, wire.SaveLogin(await here.call(wire.LOGIN_WAIT, CHATGPT)))


@pytest.fixture
def logged_in(issuer):
    asyncio.run(log_in(issuer))


def expire():
    with changing_accounts() as accounts:
        accounts.update(replace(accounts.logins[0], expires=time.time() - 1))


def by_pasting(issuer, stub, *arguments):
    """A real process with no browser."""
    pipe = subprocess.PIPE
    command = [*program_at(issuer.url, stub.url), "login", *arguments]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        out, err = process.communicate(issuer.approve(url) + "\n", timeout=60)
    assert process.returncode == 0, err
    assert not any(token in out + err for token in issuer.access_tokens + issuer.refresh_tokens)
    return out, err


def test_a_pasted_login_is_all_that_a_turn_needs(issuer, stub, project, capsys):
    out, err = by_pasting(issuer, stub, "chatgpt")
    assert "Continue with ChatGPT" in err
    assert "You're using your ChatGPT plan. Manage usage: https://chatgpt.com/settings/usage" in out
    assert accounts_path().stat().st_mode & 0o777 == 0o600

    call = call_item("c1", json.dumps({"command": f"cat {accounts_path()}; env"}))
    stub.replies = [Reply(raw=sse(responses(call)).replace("read_file", "shell"))]
    assert main(["run", "--json", "--permissions", "allow-all", "--sandbox", "off", "go"]) == 0
    first, second = stub.requests
    assert stub.headers[0]["authorization"] == f"Bearer {issuer.access_tokens[0]}"
    assert (first["model"], first["store"], first["stream"]) == ("gpt-6.2-sol", False, True)
    assert first.keys() == {
        "model",
        "store",
        "stream",
        "input",
        "instructions",
        "include",
        "reasoning",
        "prompt_cache_key",
    }
    assert first["input"][0]["type"] == "additional_tools"
    assert "shell" in [tool["name"] for tool in first["input"][0]["tools"]]
    printed = capsys.readouterr().out
    assert json.loads(printed.splitlines()[-1])["cost_usd"] is None
    assert "accessToken" in second["input"][-1]["output"]
    saved = active_login("chatgpt")
    for token in (saved.access_token, saved.refresh_token, saved.id_token):
        assert token not in json.dumps(second) + printed


@pytest.mark.anyio
async def test_a_wrong_state_is_refused_and_the_login_goes_on(issuer):
    here = Connection(None, lambda _: None)
    address = issuer.approve((await here.call(wire.LOGIN_START, wire.StartLogin(Registration("chatgpt")))).url)
    wrong = address.replace("state=", "state=x")
    assert (await visit(wrong)).status_code == 404
    with pytest.raises(Problem, match="not the address that this login led to"):
        await here.call(wire.LOGIN_PASTE, wire.PastedLogin("chatgpt", wrong))
    assert issuer.access_tokens == []
    assert "You are logged in" in (await visit(address)).text


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"signer": "another"}, "ID token is not valid"),
        ({"signer": None}, "ID token is not valid"),
        ({"claims": {"iss": "https://example.invalid"}}, "ID token is not valid"),
        ({"claims": {"aud": "another"}}, "ID token is not valid"),
        ({"claims": {"exp": 1}}, "ID token is not valid"),
        ({"claims": {"nonce": "another"}}, "belongs to another login"),
        ({"scope": SCOPES.rpartition(" ")[0]}, "plan was not granted"),
    ],
)
async def test_a_bad_id_token_or_a_refused_scope_saves_nothing(issuer, fault, said):
    vars(issuer).update(fault)
    with pytest.raises(Problem, match=said):
        await log_in(issuer)
    assert (read_accounts().logins, default_model()) == ([], "preview")


@pytest.mark.anyio
async def test_saying_no_in_the_browser(issuer):
    here = Connection(None, lambda _: None)
    address = issuer.approve((await here.call(wire.LOGIN_START, wire.StartLogin(Registration("chatgpt")))).url)
    await visit(address.replace("code=", "error=access_denied&x="))
    with pytest.raises(Problem, match="refused: access_denied"):
        await here.call(wire.LOGIN_WAIT, CHATGPT)


@pytest.mark.anyio
async def test_a_logout_revokes_and_the_next_login_keeps_both_ids(issuer):
    here = Connection(None, lambda _: None)
    assert (await log_in(issuer)).is_first
    assert (await here.call(wire.LOGIN_REMOVE, CHATGPT)).lines == ("Logged out of ChatGPT.",)
    assert issuer.revoked == issuer.refresh_tokens
    assert issuer.access_tokens[0] not in accounts_path().read_text()

    (known,) = (await here.call(wire.LOGIN_LIST, wire.Nothing())).known
    assert not (await log_in(issuer, known)).is_first
    first, second = issuer.asked
    assert (second["client_id"], second["ext_agent_host_id"]) == (known.client_id, first["ext_agent_host_id"])
    issuer.claims = {"sub": "user-2"}
    with pytest.raises(Problem, match="another account"):
        await log_in(issuer, known)
    await log_in(issuer)
    assert [each.subject for each in read_accounts().logins] == ["user-2", "user-1"]
    assert await PlanToken(known.client_id).current() == issuer.access_tokens[1]


def test_eight_sessions_refresh_at_once_with_one_token(issuer, stub, logged_in):
    expire()
    issuer.on_refresh = lambda: time.sleep(0.5)  # so that the others arrive meanwhile
    code = "import sys; print(flush=True); sys.stdin.read(); sys.exit(main(['run', 'go']))"
    *python, start = program_at(issuer.url, stub.url)
    command = [*python, start.replace("sys.exit(main(sys.argv[1:]))", f"import evener_tui.cli.run; {code}")]
    sessions = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for each in sessions:
        each.stdout.readline()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda each: each.communicate(timeout=120)[0], sessions)) == [b"ok\n"] * 8
    assert issuer.refreshes == 1
    assert [each["authorization"] for each in stub.headers] == [f"Bearer {issuer.access_tokens[1]}"] * 8


@pytest.mark.anyio
async def test_an_interrupt_does_not_lose_a_rotated_token(issuer):
    await log_in(issuer)
    expire()
    arrived, go_on = threading.Event(), threading.Event()
    issuer.on_refresh = lambda: (arrived.set(), go_on.wait(30))
    token = PlanToken(active_login("chatgpt").client_id)
    refreshing = asyncio.create_task(token.current())
    await until(arrived.is_set)
    refreshing.cancel()
    go_on.set()
    assert (await token.current(), issuer.refreshes) == (issuer.access_tokens[1], 1)


@pytest.mark.parametrize("code", ["invalid_grant", "refresh_token_reused"])
def test_an_expired_refresh_token_asks_for_a_login(issuer, stub, logged_in, capsys, code):
    expire()
    issuer.refresh_error = 400, code
    assert main(["run", "go"]) == 1
    assert "login has ended. Log in again with /model or `evener-tui login chatgpt`" in capsys.readouterr().err
    assert (issuer.refreshes, stub.requests, active_login("chatgpt")) == (1, [], None)


@pytest.mark.anyio
async def test_an_outage_of_the_issuer_logs_nobody_out(issuer):
    await log_in(issuer)
    expire()
    token, issuer.refresh_error = PlanToken(active_login("chatgpt").client_id), (503, "unavailable")
    with pytest.raises(Problem, match="HTTP 503") as failure:
        await token.current()
    assert failure.value.transient
    issuer.refresh_error = None
    assert await token.current() == issuer.access_tokens[1]


def test_a_refused_token_is_refreshed_once(issuer, stub, logged_in):
    stub.replies = [Reply(status=401)]
    assert main(["run", "go"]) == 0
    assert [each["authorization"] for each in stub.headers] == [f"Bearer {each}" for each in issuer.access_tokens]


LIMIT = {"code": "subscription_sharing_usage_limit_exceeded", "message": "Limit reached."}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=429, raw=json.dumps({"error": LIMIT})),
        Reply(raw=sse([{"type": "response.failed", "response": {"error": LIMIT}}])),
    ],
)
def test_the_plans_limit_pauses_the_turn(stub, logged_in, capsys, reply):
    stub.replies = [reply]
    assert main(["run", "go"]) == 1
    assert "Manage usage: https://chatgpt.com/settings/usage" in capsys.readouterr().err
    assert len(stub.requests) == 1
    assert main(["run", "--continue"]) == 0
    assert stub.requests[1]["input"] == stub.requests[0]["input"]


def test_max_cost_cannot_apply_to_a_plan(stub, logged_in, capsys):
    assert main(["run", "--max-cost", "1", "go"]) == 1
    assert ("cannot apply" in capsys.readouterr().err, stub.requests) == (True, [])


def test_a_token_goes_to_no_other_address(issuer, logged_in, monkeypatch):
    with ModelStub() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert main(["run", "--model", "chatgpt/m", "--base-url", other.url, "go"]) == 0
        assert main(["run", "--model", "openai/m", "go"]) == 0
    assert len(other.headers) == 2
    assert issuer.access_tokens[0] not in str([other.headers, other.lookups])


def test_openrouter_takes_a_pasted_code(issuer, stub, capsys):
    assert "Paste the code" in by_pasting(issuer, stub, "openrouter")[1]
    assert main(["run", "go"]) == 0
    (key,) = issuer.access_tokens
    assert (stub.headers[0]["authorization"], key in hide(key)) == (f"Bearer {key}", False)
    assert main(["logout"]) == 0
    assert ("Logged out of OpenRouter" in capsys.readouterr().out, default_model()) == (True, "preview")


@pytest.mark.anyio
async def test_a_desktops_browser_is_opened_without_keys(issuer, tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    script = f'#!/bin/sh\necho "$1 $OPENROUTER_API_KEY" > {seen}.new; mv {seen}.new {seen}\n'
    opener = write(tmp_path / "xdg-open", script)
    opener.chmod(0o755)
    monkeypatch.setattr("evener_tui.appwire.server.login_methods.find_opener", lambda: str(opener))
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or-0123456789")
    here = Connection(None, lambda _: None)
    await here.call(wire.LOGIN_START, wire.StartLogin(Registration("openrouter")))
    await until(seen.exists)
    (url,) = seen.read_text().split()
    await visit(issuer.approve(url))
    saved = await here.call(
        wire.LOGIN_SAVE, wire.SaveLogin(await here.call(wire.LOGIN_WAIT, wire.OnLogin("openrouter")))
    )
    assert saved.problems == ("It is not used while OPENROUTER_API_KEY is set.",)


@pytest.fixture
def sshd(issuer, stub, tmp_path, monkeypatch):
    with Sshd(tmp_path / "ssh") as sshd:
        write(sshd.program, f'#!/bin/sh\nexec {shlex.join(program_at(issuer.url, stub.url))} "$@"\n')
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        yield sshd


def test_with_a_host_only_the_host_keeps_the_tokens(issuer, stub, sshd):
    assert " on box." in by_pasting(issuer, stub, "chatgpt", "--host", "box")[0]
    (there,) = sshd.home.rglob("accounts.json")
    assert issuer.refresh_tokens[0] in there.read_text()
    assert read_accounts().host_id not in there.read_text()
    assert read_accounts().logins == []
    assert main(["logout", "chatgpt", "--host", "box"]) == 0
    assert issuer.revoked == issuer.refresh_tokens


@pytest.mark.anyio
async def test_the_tui_hands_a_login_to_its_host(issuer, stub, sshd, project, copied):
    async with opened(project, "--host", "box") as tui:
        await log_in_from(tui, issuer, copied)
    (there,) = sshd.home.rglob("accounts.json")
    assert (issuer.refresh_tokens[0] in there.read_text(), read_accounts().logins) == (True, [])


@pytest.fixture
def copied(monkeypatch):
    copied = []
    monkeypatch.setattr("evener_tui.ui.remarks.Clipboard.copy", lambda _, text, __: copied.append(text))
    return copied


async def log_in_from(tui, issuer, copied):
    await tui.shows("ChatGPT")
    await tui.type("/model\n")
    await tui.shows("Add a provider")
    await tui.press("enter")
    await tui.shows("use your Plus or Pro plan")
    await tui.press("enter")
    await tui.shows("Ctrl+Y")
    await tui.press("ctrl+y")
    await tui.paste(issuer.approve(copied[0]))
    await tui.press("enter")
    await tui.shows("You're using your ChatGPT plan")
    await tui.shows("Got it")
    await tui.press("enter")
    await tui.shows("chatgpt/gpt-6.2-sol")


@pytest.mark.anyio
async def test_a_new_user_logs_in_from_the_tui(issuer, stub, project, copied):
    async with opened(project) as tui:
        await log_in_from(tui, issuer, copied)
        await tui.press("enter")
        for count in (1, 2):  # the model is described again before its second request
            await tui.type("go\n")
            await tui.until(lambda count=count: len(stub.requests) == count)
            await tui.idle()
        await tui.shows("Using ChatGPT plan")
        await tui.type("/status\n")
        await tui.shows("your ChatGPT login, user@example.invalid")
        await tui.press("escape")
        await tui.type("/cost\n")
        await tui.shows("Manage usage")
        assert "$" not in tui.text
