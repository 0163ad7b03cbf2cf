"""Web search is off until the user turns it on, and a guard keeps it off."""

import json

import pytest

from evener_tui.config.folders import config_folder
from evener_tui.protocol import events as ev
from tests.providers.exchange import MESSAGES, configure, play
from tests.providers.streams import HELLO, SEARCHING, messages, sse, tool_block
from tests.support.agent import running
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
MODEL = "anthropic/m"
ON = "web_search = true\n"


def offered(stub):
    return [any(tool["name"] == "web_search" for tool in each["tools"]) for each in stub.requests]


async def test_it_is_turned_on_in_the_model_dialog_and_shows_its_queries_and_sources(project, stub):
    launch = write(config_folder() / "launch.toml", f'# mine\nmodel = "{MODEL}"\n[skills]\nhints = false\n')
    configure(f'providers.anthropic = {{ base_url = "{stub.url}", api_key = "sk-0123456789abcdef" }}')
    play(stub, sse(HELLO[MESSAGES]), sse(SEARCHING[MESSAGES]))
    async with opened(project) as tui:
        await tui.type("hi\n")
        await tui.shows("Hello")
        await tui.type("/model\nweb search")
        await tui.shows("Turn web search on")
        await tui.type("\n")
        await tui.shows("Web search is on")
        await tui.type("when is high tide?\n")
        await tui.shows('Searched the web for "tide tables" · example.com')
        await tui.shows("Source: https://example.com/tides")
    assert offered(stub) == [False, True]
    assert launch.read_text().startswith("# mine")
    assert launch.read_text().index(ON) < launch.read_text().index("[skills]")


@pytest.mark.parametrize(
    ("users", "projects", "options"),
    [
        ("", ON, {}),
        (ON, "web_search = false", {}),
        (ON + '[rules]\nask = ["WebSearch"]', "", {}),
        (ON, '[rules]\ndeny = ["WebSearch"]', {"trust": False}),
        (ON, "", {"deny": ("Web*",)}),
        (ON, "", {"sandbox_net": False}),
    ],
)
async def test_what_keeps_it_off(project, users, projects, options):
    write(config_folder() / "launch.toml", users)
    write(project / ".evener/launch.toml", projects)
    async with running(project, **{"model": MODEL, "trust": True, **options}) as agent:
        play(agent.stub, sse(HELLO[MESSAGES]))
        await agent.send("hi")
    assert offered(agent.stub) == [False]


@pytest.mark.parametrize(("tools", "searches"), [("Read", False), ("Read, WebSearch", True)])
async def test_a_delegate_searches_only_if_its_role_may(project, tools, searches):
    write(config_folder() / "launch.toml", ON)
    write(config_folder() / "agents/scout.md", f"---\nname: scout\ndescription: Scouts.\ntools: {tools}\n---\nScout.")
    start, deltas = tool_block("a", json.dumps({"task": "look", "agent_type": "scout"}))
    async with running(project, model=MODEL) as agent:
        play(agent.stub, sse(messages(({**start, "name": "delegate"}, deltas))), sse(HELLO[MESSAGES]))
        await agent.send("hi")
    assert offered(agent.stub) == [True, searches, True]


async def test_an_account_that_refuses_it_costs_one_notice(project):
    write(config_folder() / "launch.toml", ON)
    async with running(project, model=MODEL) as agent:
        play(agent.stub, Reply(status=400, error="Web search is not enabled."), sse(HELLO[MESSAGES]))
        await agent.send("hi")
        await agent.send("again")
    assert ["has no web search" in each.message for each in agent.of(ev.Notice)] == [True]
    assert [each.status for each in agent.of(ev.TurnFinished)] == ["completed"] * 2
