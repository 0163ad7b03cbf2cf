"""What a turn and a session cost, and the limits on a turn."""

from itertools import count

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.providers.exchange import configure
from tests.session.scenes import endings, notices, of
from tests.support.agent import MODEL, calls, running, text_in
from tests.support.files import write
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

PRICES = "[providers.openai-compatible.models.stub]\ninput_price = 2\noutput_price = 10\n"


def costing(prompt_tokens, reply=None):
    """With 100 tokens of output, which cost $0.001."""
    return Reply("x" * 400, reply.calls if reply else (), chunk_chars=400, prompt_tokens=prompt_tokens)


def endless(agent, purpose="turn"):
    """Each step costs 4,500 x $2 + 100 x $10 a million: one cent."""
    serial = count()
    agent.usually[purpose] = lambda _: costing(4500, calls("shell", command=f"echo {next(serial)}"))


async def test_a_turns_cost_includes_its_delegates_and_summaries(project):
    configure(PRICES)
    async with running(project) as agent:
        agent.replies(costing(3000))
        await agent.send("first")
        agent.replies(costing(4000, calls("delegate", task="look")))
        agent.replies(costing(5000, calls("compact_context", note_to_self="N")), costing(6000))
        agent.replies(costing(7000), to="delegate")
        agent.replies(costing(8000), to="summary")
        await agent.send("second")
        await agent.restart()
        report = await agent.call(wire.COST_READ)
    # $0.002 a thousand tokens in, and $0.001 a reply.
    assert [each.cost_usd for each in agent.of(ev.TurnFinished)] == [0.007, 0.065]
    assert (agent.status.cost_usd, agent.status.cost_partial) == (pytest.approx(0.072), False)
    by_purpose = {each.label: round(each.cost_usd, 6) for each in report.by_purpose}
    assert by_purpose == {"conversation": 0.04, "delegates": 0.015, "compaction": 0.017}
    assert [(each.label, each.requests) for each in (*report.by_model, *report.by_turn)] == [
        (MODEL, 6),
        ("first", 1),
        ("second", 5),
    ]


async def test_an_unknown_price_is_null_and_refuses_a_limit_on_cost(project):
    async with running(project) as agent:
        await agent.send("hello")
        assert (b'"cost_usd":null' in agent.journal.read_bytes(), agent.status.cost_usd) == (True, None)
        await agent.restart(max_cost=1.0)
        with pytest.raises(wire.WireError, match="no price is known"):
            await agent.send("again")
        await agent.restart(max_cost=0)
        assert endings(await agent.send("again")) == ["completed"]


@pytest.mark.parametrize(("setting", "code"), [("max_cost = 0.025", "cost_limit"), ("max_steps = 3", "step_limit")])
async def test_a_limit_stops_the_turn_cleanly_and_it_can_go_on(project, config, setting, code):
    configure(PRICES)
    write(config / "launch.toml", setting)
    write(project / ".evener/launch.toml", "max_cost = 50\nmax_steps = 500")
    async with running(project, trust=True) as agent:
        endless(agent)
        events = await agent.send("go")
        assert (endings(events), len(agent.requests()), len(of(ev.ToolFinished, events))) == ([code], 3, 3)
        agent.replies("done")
        assert endings(await agent.do(wire.TURN_CONTINUE)) == ["completed"]


async def test_a_delegate_cannot_outspend_the_turn(project):
    configure(PRICES)
    async with running(project, max_cost=0.035) as agent:
        agent.replies(costing(4500, calls("delegate", task="go on for ever")))
        endless(agent, "delegate")
        assert endings(await agent.send("go")) == ["cost_limit"]
    assert len(agent.stub.requests) == 4


async def test_an_effort_goes_only_to_a_model_that_takes_one(project):
    async with running(project, effort="low") as agent:
        await agent.send("one")
        assert ("reasoning_effort" in agent.request, notices(agent.setup.notices)) == (False, ["effort_ignored"])
        configure("[providers.openai-compatible.models.stub]\ntakes_effort = true")
        await agent.restart(effort=None)
        await agent.call(wire.EFFORT_SET, effort="high")
        await agent.restart()
        await agent.send("two")
    assert (agent.request["reasoning_effort"], agent.status.effort) == ("high", "high")


async def test_a_key_in_a_message_is_refused_on_request_and_otherwise_warned_of(project):
    key = "sk-test-0123456789abcdef"
    async with running(project) as agent:
        await agent.send("hello")
        configure(f'[providers.later]\nbase = "openai"\napi_key = "{key}"')
        with pytest.raises(wire.WireError, match="holds one of your API keys"):
            await agent.submit(f"use {key}", refuse_keys=True)
        assert key not in agent.journal.read_text()
        assert notices(await agent.send(f"use {key}")) == ["key_in_input"]
    assert key in text_in(agent.request)
