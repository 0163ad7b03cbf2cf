"""One bad entry costs only itself, and every call has an end."""

import asyncio
import sys

import pytest

from evener_tui.features.mcp import under_way
from evener_tui.features.mcp.sdk import stdio
from evener_tui.features.mcp.values import Elicitation, Elicited
from evener_tui.protocol import events as ev
from tests.features.mcp.servers import configure, result_of
from tests.support.agent import MODEL, calls, running, text_in
from tests.support.model_server import ModelStub, Reply
from tests.support.program import started

pytestmark = pytest.mark.anyio

OBJECT = {"type": "object"}


def tools(*names):
    return [{"name": name, "inputSchema": OBJECT} for name in names]


@pytest.mark.parametrize("newest_only", [False, True])
async def test_a_bad_tool_costs_one_tool(project, plain, newest_only):
    bad = [{"name": "listy", "inputSchema": {"type": "array"}}, {"name": "bare"}, 3]
    configure(plain=plain.entry(tools=[*bad, *tools("echo")], newest_only=newest_only))
    async with running(project) as agent:
        assert await result_of(agent, "mcp__plain__echo") in ("echo got {}", "new")
        (warning,) = (each for each in agent.setup.notices if each.code == "mcp_server")
    assert [each.split(" (")[0] for each in warning.details] == ["listy", "bare", "one with no name"]
    assert "listy (inputSchema" in warning.message


async def test_a_small_timeout_is_in_seconds(project, plain):
    configure(plain=plain.entry({"timeout": 60}, tools=tools("slow")))
    async with running(project) as agent:
        assert await result_of(agent, "mcp__plain__slow") == "slow got {}"


async def test_progress_without_a_result_has_an_end(project, plain, monkeypatch):
    monkeypatch.setattr(under_way, "_SILENCES_IN_ALL", 1.2)
    monkeypatch.setattr(stdio, "_GRACE", 0.05)
    configure(plain=plain.entry({"timeout": 1000}, tools=tools("busy")))
    async with running(project) as agent:
        assert "no result after 1.2 s" in await result_of(agent, "mcp__plain__busy")
    assert [each.status for each in agent.of(ev.TurnFinished)] == ["completed"]


async def test_a_question_that_is_asked_again_and_again_has_an_end_under_run(project, plain):
    configure(plain=plain.entry({"timeout": 1000}, tools=tools("nag")))
    replies = [calls("mcp__plain__nag"), Reply("gave up")]
    impatient = (
        "import runpy, evener_tui.features.mcp.under_way as limits; limits._SILENCES_IN_ALL = 1.2; "
        "runpy.run_module('evener_tui', run_name='__main__')"
    )
    with ModelStub(lambda _: replies.pop(0)) as stub:
        flags = ("--dir", str(project), "--model", MODEL, "--base-url", stub.url, "--allow", "mcp__plain")
        async with started("run", "go", *flags, program=(sys.executable, "-c", impatient)) as process:
            await asyncio.wait_for(process.communicate(), 60)
    assert (process.returncode, "no result after 1.2 s" in text_in(stub.requests[-1])) == (0, True)


async def test_the_time_that_the_user_takes_to_answer_is_not_counted():
    async def slow_user(_):
        await asyncio.sleep(0.25)
        return Elicited("accept")

    requests = under_way.OpenRequests(0.02, slow_user)
    async with requests.request():
        assert (await requests.elicit(Elicitation("Sure?", {}))).action == "accept"
        await asyncio.sleep(0)
