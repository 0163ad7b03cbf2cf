import os
import signal

import psutil
import pytest

from evener_tui.features.mcp import server
from evener_tui.features.mcp.sdk import stdio
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.features.mcp.servers import Plain, configure, reports, result_of, settled
from tests.support.agent import MODEL, calls, running, text_in, tools_in
from tests.support.model_server import ModelStub
from tests.support.program import started, until

pytestmark = pytest.mark.anyio


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_servers_that_cannot_start_cost_only_themselves(project, plain):
    configure(
        good=plain.entry(),
        missing={"command": "no-such-program --flag"},
        dies=plain.entry(fails_if=str(project)),
        wrong={"args": []},
        empty={"type": "http", "url": ""},
        unset={"url": "http://127.0.0.1:9/${TEAM}"},
    )
    async with running(project) as agent:
        assert "got" in await result_of(agent, "mcp__good__echo")
        states = {name: each.state for name, each in (await reports(agent)).items()}
        assert states == {
            "good": "connected",
            **dict.fromkeys(("empty", "unset"), "not set up"),
            **dict.fromkeys(("missing", "dies", "wrong"), "failed"),
        }
        dies, missing, unset, wrong = (each.message for each in agent.setup.notices if each.code == "mcp_server")
        assert dies.endswith("It exited with code 1.\nThe end of its stderr:\ncannot open the database")
        assert "was not found. Put its arguments in `args`" in missing
        assert "needs the environment variable TEAM" in unset
        assert "neither a `command` nor a `url`" in wrong


async def test_a_crash_is_told_and_restarts_are_bounded(project, plain, tmp_path):
    broken = tmp_path / "broken"
    configure(plain=plain.entry({"env": {"DB_TOKEN": "tok-1234567890"}}, fails_if=str(broken)))
    async with running(project) as agent:
        said = await result_of(agent, "mcp__plain__crash")
        assert "exited with code 1.\nThe end of its stderr:\nboom: [secret hidden: DB_TOKEN]" in said
        assert "may or may not have taken effect" in said
        assert "got" in await result_of(agent, "mcp__plain__echo")
        assert [each["params"]["name"] for each in plain.heard("tools/call")] == ["crash", "echo"]

        broken.touch()
        os.kill(plain.heard("start")[-1]["pid"], signal.SIGKILL)
        await agent.until(lambda: is_gone(plain.heard("start")[-1]["pid"]))
        for _ in range(5):
            said = await result_of(agent, "mcp__plain__echo")
        assert "cannot open the database" in said
        assert "only /mcp starts it again" in said
        assert len(plain.heard("start")) == 2 + server.RESTART_LIMIT
        broken.unlink()
        await agent.call(wire.MCP_CHANGE, name="plain", change="restart")
        assert "got" in await result_of(agent, "mcp__plain__echo")
        assert "tok-1234567890" not in agent.journal.read_text() + repr(await reports(agent))


async def test_hangs_floods_and_junk(project, plain, monkeypatch):
    monkeypatch.setattr(stdio, "_GRACE", 0.05)
    configure(plain=plain.entry(), quick=plain.entry({"timeout": 1000}))
    async with running(project) as agent:
        assert await result_of(agent, "mcp__plain__junk") == "junk got {}"
        half = '{"jsonrpc": "2.0", "id": ID, "result": {"content": [{"type": "text", "text": "cut \\ud83d"}]}}'
        assert await result_of(agent, "mcp__plain__junk", text=half) == "cut ?"
        assert "not valid MCP" in await result_of(agent, "mcp__plain__junk", text='{"id": ID, "result": null}')
        assert "no sign for 1 s" in await result_of(agent, "mcp__quick__hang")
        assert "floods its output" in await result_of(agent, "mcp__plain__flood", text="spam\n")
        assert "over the limit of 32 MiB" in await result_of(agent, "mcp__plain__flood", text="spam" * 10)
        assert await result_of(agent, "mcp__plain__echo") == "echo got {}"
        assert all(each.status == "completed" for each in agent.of(ev.TurnFinished))
    assert all(is_gone(each["pid"]) for each in plain.heard("start"))


async def test_a_program_that_speaks_only_the_newer_protocol(project, plain):
    configure(plain=plain.entry(newest_only=True))
    async with running(project) as agent:
        assert await result_of(agent, "mcp__plain__echo") == "new"


async def test_turning_a_server_off_ends_its_call_and_an_interrupted_wait_loses_no_message(project, plain, tmp_path):
    configure(plain=plain.entry(gate=str(tmp_path / "gate")))
    async with running(project) as agent:
        await agent.submit("my words")
        await agent.until(lambda: "waiting up to 10 s for plain" in agent.status.activity)
        await agent.do(wire.TURN_INTERRUPT)
        (tmp_path / "gate").touch()
        agent.replies(calls("mcp__plain__hang"))
        await agent.call(wire.TURN_CONTINUE)
        await agent.until(lambda: plain.heard("tools/call"))
        await agent.do(wire.MCP_CHANGE, name="plain", change="off")
        assert "my words" in text_in(agent.request)
        assert "plain is off. /mcp turns it on.\n[The call may or may not have taken effect" in text_in(agent.request)


async def test_a_server_that_never_starts_is_given_up(project, plain, monkeypatch):
    monkeypatch.setattr(server, "START_SECONDS", 0.2)
    monkeypatch.setattr(stdio, "_GRACE", 0.05)
    configure(plain=plain.entry(gate="never"))
    async with running(project) as agent:
        assert (await settled(agent))["plain"].detail == "It was not ready after 0.2 s."
    assert all(is_gone(each["pid"]) for each in plain.heard("start"))


async def test_a_server_gets_a_providers_key_only_if_its_entry_names_it(project, plain, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-live-0123456789")
    monkeypatch.setenv("REGION", "north")
    configure(plain=plain.entry(), named=plain.entry({"env": {"KEY": "${OPENAI_API_KEY}", "MODE": "${UNSET:-fast}"}}))
    async with running(project) as agent:
        backwards = await result_of(agent, "mcp__plain__env")  # so that no mask hides it
        assert "REGION=htron" in backwards
        assert key[::-1] not in backwards
        assert f"KEY={key[::-1]} MODE=tsaf" in await result_of(agent, "mcp__named__env")


async def test_turning_off_is_remembered_and_reload_restarts_only_what_changed(project, plain, tmp_path):
    (tmp_path / "other").mkdir()
    other = Plain(tmp_path / "other")
    configure(plain=plain.entry(), other=other.entry())
    async with running(project) as agent:
        await agent.send("go")
        configure(plain=plain.entry(), other=other.entry({"env": {"A": 1}}))
        assert (await agent.call(wire.THREAD_RELOAD)).lines == ("MCP server other changed",)
        await settled(agent)
        assert (len(plain.heard("start")), len(other.heard("start"))) == (1, 2)
        await agent.call(wire.MCP_CHANGE, name="plain", change="off")
        assert is_gone(plain.heard("start")[0]["pid"])
        await agent.restart()
        await agent.send("go")
        assert "mcp__plain__echo" not in tools_in(agent.request)
        await agent.call(wire.MCP_CHANGE, name="plain", change="on")
        assert "got" in await result_of(agent, "mcp__plain__echo")


async def test_a_stuck_server_and_its_child_end_when_we_are_killed(project, plain):
    configure(plain=plain.entry())
    with ModelStub(lambda _: calls("mcp__plain__orphan")) as stub:
        flags = ("--dir", str(project), "--model", MODEL, "--base-url", stub.url, "--allow", "mcp__plain")
        async with started("run", "go", *flags) as process:
            await until(lambda: plain.heard("child"))
            process.kill()
            await until(lambda: all(is_gone(each["pid"]) for each in plain.heard("start") + plain.heard("child")))
