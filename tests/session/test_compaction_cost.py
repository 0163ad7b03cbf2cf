"""A compaction asks its question at the end of the conversation that the provider has cached."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import CompactionChoice
from tests.session.scenes import block, names_in, prose, talk
from tests.support.agent import asks_for_both, calls, purpose_of, running, text_in
from tests.support.caching import cached_bytes
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


def reads(project, *sizes):
    for at, tokens in enumerate(sizes):
        write(project / f"{at}.txt", prose(tokens, f"file{at}"))
    return [calls("read_file", file_path=f"{at}.txt") for at in range(len(sizes))]


@pytest.mark.parametrize("how", ["with a skill", "with none", "by the model", "by the user"])
async def test_one_request_reuses_the_prefix_with_its_tools(project, skills, how):
    write_skill(skills, "rules")
    async with running(project, window=64_000) as agent:
        agent.usually["note"] = f"THE NOTE {block('rules')}"
        agent.replies(*reads(project, *[5000] * (11 if how.startswith("with") else 6)))
        if how == "by the model":
            agent.replies(calls("compact_context", note_to_self="N"))
        await agent.send("read" if how == "with none" else "/rules read")
        if how == "by the user":
            await agent.compact()
    sent = zip(agent.stub.requests, cached_bytes(agent.stub.requests), strict=True)
    ((cached, total),) = [size for request, size in sent if purpose_of(request) != "turn"]
    assert cached > 0.95 * total
    (published,) = agent.of(ev.CompactionPublished)
    assert published.summary == "What happened so far."
    if how == "with a skill":
        assert (published.note, names_in(agent.request)) == ("THE NOTE", ["rules"])


@pytest.mark.parametrize("obeys", [True, False], ids=["in the conversation", "of the record, after a call"])
async def test_the_summariser_sees_every_step_that_the_model_has_seen(project, obeys):
    async with running(project, window=64_000) as agent:
        agent.replies(*reads(project, *[6000] * 6, *[450] * 30))
        if not obeys:
            agent.replies(calls("write_file", file_path="made", content="x"), to="summary")
        await agent.send("read")
    asked = agent.requests("summary")[-1]
    before = agent.stub.requests[agent.stub.requests.index(agent.requests("summary")[0]) - 1]
    seen = [at for at in range(36) if f"file{at} " in text_in(before)]
    assert len(seen) > 12
    assert all(f"file{at} " in text_in(asked) for at in seen)
    assert ("tools" in asked, (project / "made").exists()) == (obeys, False)
    assert [each.summary for each in agent.of(ev.CompactionPublished)] == ["What happened so far."]


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        (Reply(f"<conversation-summary>S</conversation-summary>\nN {block('rules')}"), "S"),
        (Reply(f"N {block('rules')}"), "asked again"),
        (Reply(f"N {block('rules')}<conversation-summary>Goals:", finish="length"), "asked again"),
    ],
)
async def test_an_answer_in_another_shape_keeps_its_note_and_selection(project, skills, answer, summary):
    write_skill(skills, "rules")
    async with running(project, window=32_000) as agent:
        agent.replies(*reads(project, *[4000] * 7))
        agent.usually["summary"], usual = "asked again", agent.stub.script
        agent.stub.script = lambda request: answer if asks_for_both(request) else usual(request)
        await agent.send("/rules read")
    published = agent.of(ev.CompactionPublished)[0]
    assert (published.note, published.reloading, published.summary) == ("N", ("rules",), summary)


@pytest.mark.parametrize("interrupted", [False, True])
async def test_a_summary_that_waits_outlives_a_restart_but_not_its_turn(project, skills, config, interrupted):
    write(config / "launch.toml", "[compaction]\nask = true")
    write_skill(skills, "rules")
    async with running(project, window=32_000) as agent:
        agent.replies(*reads(project, *[4000] * 6))
        agent.replies("first", "second", to="summary")
        await agent.send("/rules read")
        await agent.restart()
        if interrupted:
            await agent.call(wire.TURN_INTERRUPT)
            await agent.until(lambda: not agent.status.busy)
            await agent.send("go on")
        await agent.answer(CompactionChoice(("rules",)))
    assert agent.of(ev.CompactionPublished)[0].summary == ("second" if interrupted else "first")


async def test_the_status_counts_the_skills_that_will_be_reloaded(project, skills):
    write_skill(skills, "big", prose(35_000))
    async with running(project, window=128_000) as agent:
        await agent.send("/big")
        await talk(agent)
        await agent.compact("big")
        first = agent.status.tokens
        await agent.send("carry on")
        assert first == pytest.approx(agent.status.tokens, rel=0.15)
