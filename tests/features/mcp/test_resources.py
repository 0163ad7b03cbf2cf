"""The model lists and reads a server's resources, under that server's rules."""

import pytest

from tests.features.mcp.servers import configure, result_of
from tests.support.agent import calls, running, tools_in

pytestmark = pytest.mark.anyio


async def test_the_model_lists_and_reads_also_on_a_server_with_no_tools(project, plain):
    configure(db=plain.entry(tools=[]))
    async with running(project) as agent:
        assert "notes://style Style" in await result_of(agent, "mcp__db__list_resources")
        assert "Use tabs." in await result_of(agent, "mcp__db__read_resource", uri="notes://style")
        assert "no such thing" in await result_of(agent, "mcp__db__read_resource", uri="notes://none")
        assert "takes a `uri`" in await result_of(agent, "mcp__db__read_resource")
        assert len(await result_of(agent, "mcp__db__read_resource", uri="notes://huge")) < 60_000


async def test_reading_asks_and_a_deny_rule_hides_both(project, plain):
    configure(db=plain.entry(tools=[]), closed=plain.entry(tools=[]))
    async with running(project, permissions="ask", deny=("mcp__closed",)) as agent:
        assert "notes://" not in await result_of(agent, "mcp__closed__list_resources")
        assert not any("closed" in name for name in tools_in(agent.request))
        agent.replies(calls("mcp__db__list_resources"), calls("mcp__db__read_resource", uri="notes://style"))
        await agent.send("go")
        assert "notes://style" in agent.status.question.approval.body
    assert plain.heard("resources/read") == []
