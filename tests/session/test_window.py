"""A full window: what is summarised, what stays, and why compaction cannot loop."""

import json

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.providers.tokens import estimate
from tests.providers.exchange import configure
from tests.providers.streams import messages, sse, text_block
from tests.session.scenes import (
    REFUSED,
    TOO_LONG,
    block,
    endings,
    held_turn,
    names_in,
    notices,
    of,
    outcomes,
    prose,
    talk,
)
from tests.support.agent import calls, running, skills_in, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


async def test_a_long_tool_loop_compacts_and_keeps_its_request_and_its_pairs(project, skills):
    write_skill(skills, "rules", body := prose(1000, "rule"))
    write(project / "data.txt", prose(1500, "data"))
    async with running(project, window=12_000) as agent:
        agent.usually["note"] = block("rules")
        reads = [calls("read_file", file_path="data.txt")] * 8
        agent.replies(*reads, REFUSED, *reads)
        await agent.send("/rules read it all")
        await agent.do(wire.TURN_CONTINUE)
    assert endings(agent.events) == ["provider_error", "completed"]
    assert len(agent.of(ev.CompactionPublished)) >= 3
    for request in agent.requests():
        asked = [call["id"] for message in request["messages"] for call in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in request["messages"] if message["role"] == "tool"]
        assert "has no result" not in text_in(request)
        assert "[Result of" not in text_in(request)
        assert "/rules read it all" in text_in(request)
        assert skills_in(request) == [("rules", body)]
        assert len(json.dumps(request)) // 4 < 12_000


async def test_the_tail_is_recent_and_bounded_and_the_transcript_keeps_everything(project):
    async with running(project, window=20_000) as agent:
        for number in range(12):
            await agent.send(prose(700, f"turn{number}"))
        await agent.compact()
        await agent.send("go on")
    kept = texts_in(agent.request)[2:]
    assert 2000 < sum(map(estimate, kept)) <= 3000
    assert kept[-3] == prose(700, "turn11")
    assert all(word in texts_in(agent.requests("summary")[0])[-1] for word in ("Goals", "Decisions", "Files", "Next"))
    assert len(agent.of(ev.InputAdmitted)) == 13


async def test_a_fixed_prompt_larger_than_the_window_is_one_error_that_names_it(project, config):
    write(config / "AGENTS.md", prose(9000))
    async with running(project, window=8192) as agent:
        (failed,) = of(ev.InputFailed, await agent.send("hello"))
    assert failed.error_code == "context_budget"
    assert "holds about: AGENTS.md/CLAUDE.md 9" in failed.message
    assert agent.stub.requests == agent.of(ev.CompactionRequested) == []


async def test_a_window_full_of_reloads_says_so_and_is_not_compacted_again(project, skills):
    write_skill(skills, "big", prose(10_600))
    async with running(project, window=16_000) as agent:
        agent.usually["turn"] = lambda request: Reply(prompt_tokens=estimate(text_in(request)) + 1200)
        await agent.send("/big")
        await agent.call(wire.SKILL_PIN, name="big", pinned=True)
        for _ in range(6):
            await agent.send("a word")
    assert len(agent.of(ev.CompactionPublished)) <= 1
    assert "holds about: skill big 1" in agent.of(ev.Notice)[-1].message
    assert all(names_in(request) == ["big"] for request in agent.requests())


async def test_a_rejected_summary_request_is_tried_smaller_and_then_made_of_excerpts(project):
    async with running(project) as agent:
        agent.usually["summary"] = TOO_LONG
        await agent.send("the goal\n" + prose(5000))
        await talk(agent)
        (published,) = of(ev.CompactionPublished, await agent.compact())
        assert endings(await agent.send("go on")) == ["completed"]
    _, first, second = map(text_in, agent.requests("summary"))
    assert len(second) < len(first) / 2
    assert published.extractive
    assert estimate(published.summary) < 3100
    assert "User: the goal" in text_in(agent.request)


@pytest.mark.parametrize(
    "summary", [Reply(""), Reply("I cannot help with that.", finish="content_filter"), Reply("Goals:", finish="length")]
)
async def test_an_empty_refused_or_cut_summary_does_not_replace_the_conversation(project, summary):
    async with running(project) as agent:
        agent.replies(summary, to="summary")
        await agent.send("the goal")
        await talk(agent)
        await agent.compact()
        await agent.send("go on")
    assert "User: the goal" in text_in(agent.request)


async def test_a_servers_overflow_leads_to_one_compaction_and_one_retry(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        await talk(agent)
        agent.replies(TOO_LONG)
        events = await agent.send("/tidy")
    assert (len(of(ev.CompactionPublished, events)), endings(events)) == (1, ["completed"])
    assert (outcomes(events), names_in(agent.request)) == ([("tidy", "user_slash", "delivered")], ["tidy"])


async def test_a_second_overflow_fails_visibly_and_withdraws_the_input(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        await talk(agent)
        agent.replies(TOO_LONG, TOO_LONG)
        events = await agent.send("/tidy this")
        assert (len(of(ev.CompactionPublished, events)), endings(events)) == (1, ["context_budget"])
        assert outcomes(events) == [("tidy", "user_slash", "context_budget")]
        assert of(ev.InputFailed, events)
        assert endings(await agent.send("smaller")) == ["completed"]
    assert "/tidy this" not in text_in(agent.request)
    assert names_in(agent.request) == []


async def test_a_compaction_never_summarises_away_what_the_model_has_not_answered(project, skills):
    write_skill(skills, "tidy")
    write(project / ".evener" / "commands" / "plan.md", body := prose(2000, "step").strip())
    async with running(project) as agent:
        await talk(agent)
        agent.replies(REFUSED, REFUSED)
        await agent.send("/plan")
        await agent.send("/tidy exactly this")
        assert of(ev.CompactionPublished, await agent.compact())
        await agent.do(wire.TURN_CONTINUE)
    assert skills_in(agent.request, "command") == [("plan", body)]
    assert "/tidy exactly this" in text_in(agent.request)
    assert names_in(agent.request) == ["tidy"]


async def test_switching_to_a_smaller_window_compacts_to_fit_it(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        models = [{"id": "stub", "context_length": 200_000}, {"id": "small", "context_length": 8192}]
        agent.stub.pages["/v1/models"] = {"data": models}
        agent.usually["note"] = block("tidy")
        await agent.send("/tidy")
        await agent.send(prose(40_000))
        before = len(agent.stub.requests)
        assert notices(await agent.do(wire.MODEL_SET, name="openai-compatible/small")) == ["model_changed"]
        await agent.restart(model=None)
        assert endings(await agent.send("go on")) == ["completed"]
    assert (agent.status.window, names_in(agent.request)) == (8192, ["tidy"])
    for request in agent.stub.requests[before:]:
        assert (request["model"], estimate(text_in(request)) < 7168) == ("small", True)


async def test_a_return_to_a_provider_goes_to_the_server_it_was_given_also_after_a_restart(project):
    async with running(project) as agent:
        await agent.send("first")
        await agent.call(wire.MODEL_SET, name="preview")
        await agent.restart(model=None, base_url=None)
        await agent.call(wire.MODEL_SET, name="openai-compatible/stub")
        assert endings(await agent.send("back again")) == ["completed"]
    assert "back again" in text_in(agent.request)


async def test_the_context_report_adds_up_and_shows_the_next_request(project, skills):
    write_skill(skills, "tidy", prose(2000))
    async with running(project, window=32_000) as agent:
        assert agent.status.tokens_estimated
        await agent.send("/tidy")
        assert not agent.status.tokens_estimated
        report = await agent.call(wire.CONTEXT_READ, with_request=True)
        assert sum(part.tokens for part in report.parts) == pytest.approx(agent.status.tokens, abs=5)
        await agent.send("next")
    assert {part.label for part in report.parts} == {"prompt", "catalog", "tools", "skill tidy", "conversation"}
    assert report.reserve == 4000
    assert json.loads(report.request)["messages"][:-1] == agent.request["messages"][:-1]


async def test_a_switch_of_protocol_keeps_skills_and_calls_and_waits_for_the_turn(project, skills):
    write_skill(skills, "tidy", "THE BODY")
    async with running(project) as agent:
        configure(f'[providers.other]\nbase = "anthropic-compatible"\nbase_url = "{agent.stub.url}"')
        release = await held_turn(agent, calls=(("use_skill", {"skill_name": "tidy"}),))
        with pytest.raises(wire.WireError, match="A turn is running"):
            await agent.call(wire.MODEL_SET, name="other/m")
        release.set()
        await agent.idle()
        await agent.call(wire.MODEL_SET, name="other/m")
        agent.stub.script = lambda _: Reply(raw=sse(messages(text_block("still here"))))
        assert endings(await agent.send("go on")) == ["completed"]
    (result,) = agent.stub.requests[-1]["messages"][2]["content"]
    assert (agent.stub.paths[-1], result["type"]) == ("/v1/messages", "tool_result")
    assert "THE BODY" in str(result["content"])
