"""What the first request after a compaction holds."""

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.session.scenes import HIDDEN, MODEL_ONLY, endings, names_in, notices, of, outcomes, prose, talk
from tests.support.agent import calls, running, skills_in, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

BIG = prose(35_200)
RELOAD = "compaction_reload"


async def load(agent, *names):
    await agent.send(*map(SkillItem, names))
    await talk(agent)


async def test_120_kb_chosen_ten_times_is_whole_across_restarts(project, skills):
    assert len(BIG) >= 120 * 1024
    write_skill(skills, "big", BIG)
    async with running(project, window=64_000) as agent:
        await agent.send("/big")
        for _ in range(10):
            await talk(agent)
            assert of(ev.CompactionPublished, await agent.compact("big"))
            await agent.restart()
            assert outcomes(await agent.send("go on")) == [("big", RELOAD, "delivered")]
    assert all(skills_in(request) == [("big", BIG)] for request in agent.requests())
    assert len(agent.requests("summary")) == 10
    assert all(skills_in(request) == [("big", BIG)] for request in agent.requests("summary"))


async def test_120_kb_pinned_is_whole_though_the_model_never_cooperates(project, skills):
    write_skill(skills, "big", BIG)
    async with running(project, window=64_000) as agent:
        empty = '<skill-reload-selection>{"reload_skills": []}</skill-reload-selection>'
        agent.replies(*["no", empty, "<skill-reload-selection>big", "", empty * 2] * 2, to="note")
        await agent.send("/big")
        await agent.call(wire.SKILL_PIN, name="big", pinned=True)
        for done in range(10):
            while len(agent.of(ev.CompactionPublished)) == done:
                assert endings(await agent.send(prose(7000, "talk"))) == ["completed"]
            await agent.restart()
        await agent.send("the end")
    assert [request.origin for request in agent.of(ev.CompactionRequested)] == ["automatic"] * 10
    assert all(skills_in(request) == [("big", BIG)] for request in agent.requests())


async def test_the_tail_and_the_summary_make_way_for_a_reload(project, skills):
    write_skill(skills, "big", body := prose(22_000))
    async with running(project, window=32_000) as agent:
        agent.usually["summary"] = prose(3000, "summary")
        await agent.send("/big")
        await agent.call(wire.SKILL_PIN, name="big", pinned=True)
        for _ in range(10):
            await agent.send(prose(900, "talk"))
    assert agent.of(ev.CompactionPublished)
    assert all(skills_in(request) == [("big", body)] for request in agent.requests())


async def test_a_reload_is_the_body_once_without_its_arguments(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        await agent.send("/tidy remove branch x")
        await talk(agent)
        await agent.compact("tidy")
        await agent.restart()
        await agent.send("go on")
        await agent.restart()
        assert outcomes(await agent.send("and on")) == []
    assert names_in(agent.request) == ["tidy"]
    assert texts_in(agent.request)[0] == texts_in(agent.stub.requests[0])[0]
    assert "remove branch x" not in text_in(agent.request)
    assert "remove branch x" in text_in(agent.requests("summary")[0])


async def test_pins_come_first_then_the_selection_in_order_and_for_one_cycle(project, skills):
    for name in "abcd":
        write_skill(skills, name)
    async with running(project) as agent:
        await load(agent, *"abcd")
        (receipt,) = of(ev.CompactionPublished, await agent.compact("c", "a", "c", pinned=("d",)))
        assert (receipt.reloading, receipt.dropped) == (("d", "c", "a"), ("b",))
        assert "skill c (reloads next)" in [part.label for part in (await agent.call(wire.CONTEXT_READ)).parts]
        await talk(agent)
        assert names_in(agent.request) == ["d", "c", "a"]
        await talk(agent)
        await agent.compact(reload_skills=())
        await agent.send("go on")
    assert names_in(agent.request) == ["d"]
    assert "loaded earlier" not in text_in(agent.request)


async def test_each_reload_succeeds_or_fails_alone_and_keeps_its_record(project, skills, config):
    names = ("edited", "deleted", "renamed", "grown", "same")
    for name in names:
        write_skill(skills, name)
    write_skill(config / "skills", "deleted", "a lower skill of the same name")
    async with running(project, window=16_000) as agent:
        await load(agent, *names)
        await agent.compact(*names)
        write_skill(skills, "edited", "new", HIDDEN)
        (skills / "deleted" / "SKILL.md").unlink()
        write(skills / "renamed" / "SKILL.md", "---\nname: other\ndescription: d\n---\n")
        write_skill(skills, "grown", prose(13_000))
        await agent.restart()
        events = await agent.send("go on")
        loaded = [skill.name for skill in (await agent.call(wire.COMPACT_PLAN)).skills]
    codes = ("delivered", "source_missing", "source_changed", "context_budget", "delivered")
    assert outcomes(events) == [(name, RELOAD, code) for name, code in zip(names, codes, strict=True)]
    assert skills_in(agent.request) == [("edited", "new"), ("same", "Do the thing.\n")]
    edited = of(ev.SkillOutcome, events)[0]
    assert edited.previous.file_digest != edited.skill.file_digest
    assert (edited.previous.disable_model_invocation, edited.skill.disable_model_invocation) == (False, True)
    assert (loaded, of(ev.CompactionRequested, events)) == (list(names), [])


async def test_a_new_selection_outranks_reloads_which_share_what_is_left(project, skills):
    for name in ("first", "second", "new"):
        write_skill(skills, name, prose(4500, name))
    async with running(project, window=16_000) as agent:
        await load(agent, "first", "second")
        await agent.compact("second", "first")
        events = await agent.send("/new")
    assert names_in(agent.request) == ["new", "second"]
    assert ("first", RELOAD, "context_budget") in outcomes(events)


async def test_a_reload_never_displaces_a_new_selection_of_the_same_name(project, skills, config):
    write_skill(config / "skills", "tidy", "the earlier source")
    async with running(project) as agent:
        await load(agent, "tidy")
        await agent.compact("tidy")
        write_skill(skills, "tidy", "what was just selected")
        await agent.call(wire.THREAD_RELOAD)
        events = await agent.send("/tidy")
    assert skills_in(agent.request) == [("tidy", "what was just selected")]
    assert outcomes(events) == [("tidy", "user_slash", "delivered"), ("tidy", RELOAD, "source_changed")]


async def test_a_body_in_the_tail_or_just_selected_is_reused(project, skills):
    write_skill(skills, "early")
    write_skill(skills, "late")
    async with running(project) as agent:
        await load(agent, "early")
        await agent.send("/late")
        await agent.compact("early", "late")
        events = await agent.send("/early")
    assert outcomes(events)[1:] == [("early", RELOAD, "already_present"), ("late", RELOAD, "already_present")]
    assert names_in(agent.request) == ["late", "early"]


async def test_one_request_consumes_every_open_handoff(project, skills):
    write_skill(skills, "a")
    write_skill(skills, "b")
    async with running(project) as agent:
        await load(agent, "a", "b")
        await agent.send("one more, for the second compaction")
        await agent.compact("a")
        await agent.compact("b")
        (handoff,) = of(ev.HandoffDelivered, await agent.send("go on"))
    assert (len(handoff.request_ids), names_in(agent.request)) == (2, ["a", "b"])


async def test_without_a_selection_every_skill_is_listed_with_its_availability(project, skills):
    by_model = ("plain", "now-hidden", "now-blocked", "gone")
    for name in (*by_model, "authorised", "recent"):
        write_skill(skills, name)
    async with running(project) as agent:
        agent.replies(Reply(calls=tuple(("use_skill", {"skill_name": name}) for name in by_model)))
        await load(agent, "authorised")
        await agent.send("/recent")
        write_skill(skills, "now-hidden", extra=HIDDEN)
        for name in ("now-blocked", "authorised"):
            write_skill(skills, name, extra=HIDDEN + MODEL_ONLY)
        (skills / "gone" / "SKILL.md").unlink()
        await agent.compact()
        events = await agent.send("go on")
    expected = {
        "authorised": "reloadable",
        "plain": "reloadable",
        "now-hidden": "requires_user_activation",
        "now-blocked": "unavailable",
        "gone": "unavailable",
        "recent": "already_present",
    }
    assert {row.name: row.availability for row in of(ev.HandoffDelivered, events)[0].inventory} == expected
    assert all(f"- {name} (ordinary): {state}." in text_in(agent.request) for name, state in expected.items())
    assert (names_in(agent.request), notices(events)) == (["recent"], ["skill_unavailable"] * 2)


async def test_the_list_is_never_trimmed_and_names_the_fallback(project, skills, config):
    write(config / "launch.toml", 'disabled_tools = ["use_skill"]')
    paths = {f"s{number}": write_skill(skills, f"s{number}") for number in range(60)}
    async with running(project) as agent:
        await load(agent, *paths)
        await agent.compact()
        await agent.send("go on")
    assert all(f"File: {path}" in texts_in(agent.request)[-1] for path in paths.values())
    assert "is not a tracked activation" in texts_in(agent.request)[-1]


async def test_a_skill_that_was_only_read_cannot_be_selected_or_pinned(project, skills):
    path = write_skill(skills, "tidy")
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path=str(path)))
        await talk(agent)
        assert notices(await agent.compact("tidy")) == ["unknown_skill"]
        with pytest.raises(wire.WireError, match="has not been loaded"):
            await agent.call(wire.SKILL_PIN, name="tidy", pinned=True)
        assert outcomes(await agent.send("go on")) == []
