"""Whole sessions against a real llama-server with an 8k window, whose base URL is in EVENER_LIVE_URL."""

import contextlib

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from evener_tui.protocol.messages import TextDelta
from tests.providers.exchange import CHAT, PROTOCOLS, configure, live_address
from tests.session.scenes import endings, notices, of, outcomes
from tests.support.agent import running
from tests.support.files import write_skill

pytestmark = [pytest.mark.anyio, pytest.mark.live]

BODY = "Always mention the sea.\n" * 40


@contextlib.asynccontextmanager
async def live(project, protocol):
    write_skill(project / "skills", "sea", BODY)
    configure(f"[providers.{protocol}.models.local]\nmax_output_tokens = 48")  # a small model seldom stops by itself
    address = live_address("EVENER_LIVE_URL")
    async with running(project, model=f"{protocol}/local", base_url=address, permissions="ask") as agent:
        agent.patience = 900
        yield agent


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_selected_skill_is_delivered_and_the_answer_streams(project, protocol):
    async with live(project, protocol) as agent:
        await agent.send("Say hello.")
        before = agent.status.tokens
        events = await agent.send("Describe a lighthouse.", SkillItem("sea"))
    assert (outcomes(events), endings(events)) == ([("sea", "user_selection", "delivered")], ["completed"])
    first, second = agent.of(ev.ModelReplied)
    assert second.usage.input_tokens >= before + len(BODY.split())
    assert "".join(delta.text for delta in of(TextDelta, agent.live)) == first.message.text + second.message.text != ""


async def test_automatic_compaction_runs_to_the_end(project):
    async with live(project, CHAT) as agent:
        assert (agent.status.window, agent.status.window_assumed) == (8192, False)
        await agent.send("Say hello.", SkillItem("sea"))
        await agent.call(wire.SKILL_PIN, name="sea", pinned=True)
        for day in range(12):
            events = await agent.send(f"Day {day}. " + "The keeper climbed the stairs and lit the lamp. " * 90)
            assert endings(events) == ["completed"]
            if of(ev.CompactionPublished, events):
                break
    (published,) = agent.of(ev.CompactionPublished)
    assert [request.origin for request in agent.of(ev.CompactionRequested)] == ["automatic"]
    assert published.summary.strip()
    assert outcomes(events) == [("sea", "compaction_reload", "delivered")]
    assert agent.of(ev.ModelReplied)[-1].usage.input_tokens < 0.7 * published.tokens_before
    assert "prompt_cut" not in notices(agent.events)
