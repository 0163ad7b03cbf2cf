"""Asking for a compaction: `compact_context`, the elicited note, and what becomes of a request."""

import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import CompactionChoice
from tests.session.scenes import REFUSED, block, counted_as, endings, names_in, notices, of, prose, results, talk
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


@pytest.fixture
async def agent(project, skills):
    """With `a` and `b` loaded, long enough ago to be dropped. 14,000 tokens are usable."""
    write_skill(skills, "a")
    write_skill(skills, "b")
    async with running(project, window=16_000) as agent:
        await agent.send("/a")
        await agent.send("/b")
        await talk(agent)
        await agent.send(prose(1500))
        yield agent


async def fill(agent):
    agent.replies(counted_as(12_000))
    await agent.send("this fills the window")


def compact_calls(*arguments):
    return Reply(calls=tuple(("compact_context", each) for each in arguments))


@pytest.mark.parametrize(
    ("arguments", "state", "reloaded"),
    [
        ({"note_to_self": "N", "reload_skills": ["b", "a", "b"]}, "valid", ["b", "a"]),
        ({"note_to_self": "", "reload_skills": []}, "valid", []),
        ({"note_to_self": "keep a"}, "absent", []),
        ({"note_to_self": "N", "reload_skills": None}, "absent", []),
        ({"note_to_self": "", "compaction_instructions": "STRESS"}, "absent", []),
        ({"note_to_self": " N\n", "reload_skills": ["a", "nope"]}, "invalid", []),
    ],
)
async def test_the_tools_selection(agent, arguments, state, reloaded):
    agent.replies(compact_calls(arguments))
    events = await agent.send("go on")
    (published,) = of(ev.CompactionPublished, events)
    assert (published.selection.state, published.note) == (state, arguments["note_to_self"])
    assert texts_in(agent.request)[1].count(f"verbatim:]\n{published.note}") == bool(published.note)
    assert names_in(agent.request) == reloaded
    assert ("- a (ordinary): reloadable" in text_in(agent.request)) == (state != "valid")
    assert notices(events) == ["unknown_skill"] * (state == "invalid")
    assert ("STRESS" in texts_in(agent.requests("summary")[0])[-1]) == ("compaction_instructions" in arguments)


async def test_a_malformed_call_or_a_cleared_note_schedules_nothing(agent):
    malformed = [{"reload_skills": ["a"]}, {"note_to_self": "N", "reload_skills": [1]}]
    agent.replies(compact_calls(*malformed, {"note_to_self": "", "reload_skills": None}))
    events = await agent.send("go on")
    assert [text[:17] for text in results(events)] == ["Invalid arguments", "Invalid arguments", "Your note is clea"]
    assert of(ev.CompactionRequested, events) == []


async def test_a_second_request_is_rejected_and_changes_nothing(agent):
    agent.replies(compact_calls(*({"note_to_self": f"for {name}", "reload_skills": [name]} for name in "ab")))
    events = await agent.send("go on")
    assert "already pending" in results(events)[1]
    assert [each.note for each in of(ev.CompactionPublished, events)] == ["for a"]
    assert names_in(agent.request) == ["a"]


async def test_clearing_the_note_leaves_an_explicit_request(agent):
    agent.replies(compact_calls({"note_to_self": "N", "reload_skills": ["a"]}, {"note_to_self": ""}))
    assert [each.note for each in of(ev.CompactionPublished, await agent.send("go on"))] == [""]
    assert names_in(agent.request) == ["a"]


@pytest.mark.parametrize(
    ("answer", "note", "reloaded", "warned"),
    [
        (f"Mind a.\n{block('b')}", "Mind a.", ["b"], []),
        (f"N {block()}", "N", [], []),
        (" Reload a and b. ", None, [], []),
        (f"N {block('a')} {block('b')}", None, [], ["invalid_selection"]),
        (block("a").replace("]", ""), None, [], ["invalid_selection"]),
        (block("a", 1), None, [], ["invalid_selection"]),
        (f"N {block('a', 'nope')}", None, [], ["unknown_skill"]),
    ],
)
async def test_the_elicited_selection(agent, answer, note, reloaded, warned):
    await fill(agent)
    agent.replies(answer, to="note")
    agent.replies(f"A summary selects nothing: {block('a')}", to="summary")
    events = await agent.send("go on")
    assert "- a: About a.\n- b: About b." in text_in(agent.requests("note")[0])
    assert [each.note for each in of(ev.CompactionPublished, events)] == [note or answer]
    assert (names_in(agent.request), notices(events)) == (reloaded, warned)
    assert ("loaded earlier" in text_in(agent.request)) == (note is None)


async def test_a_note_is_handed_forward_once(agent):
    await agent.compact(note="THE NOTE")
    await talk(agent)
    assert "THE NOTE" in text_in(agent.request)
    await agent.compact()
    await agent.send("go on")
    assert "THE NOTE" not in text_in(agent.request)


async def test_a_request_survives_a_restart_in_mid_summary(agent):
    agent.replies(calls("compact_context", note_to_self="N", reload_skills=["b"]))
    agent.replies(Reply("half", hold=threading.Event()), to="summary")
    await agent.submit("go on")
    await agent.until(lambda: agent.requests("summary"))
    await agent.restart()
    assert [each.note for each in agent.of(ev.CompactionPublished)] == ["N"]
    assert names_in(agent.request) == ["b"]


async def test_a_delivery_that_was_not_saved_resumes_without_compacting_again(agent, disk):
    await agent.compact("b")
    disk.fail("handoff_delivered")
    await agent.send("go on")
    assert notices(agent.live) == ["stalled"]
    await agent.restart()
    assert (len(agent.requests("summary")), names_in(agent.request)) == (1, ["b"])


async def test_a_request_that_cannot_be_saved_is_not_accepted(agent, disk):
    disk.fail()
    with pytest.raises(wire.WireError) as error:
        await agent.compact("a")
    assert error.value.code == wire.NOT_SAVED
    disk.fail("compaction_requested")
    agent.replies(calls("compact_context", note_to_self="N"))
    assert results(await agent.send("go on"))[0].startswith("save_failed")
    assert agent.of(ev.CompactionRequested) == agent.of(ev.NotePinned) == []


async def test_an_explicit_request_that_cannot_publish_is_cancelled_and_the_turn_goes_on(agent):
    agent.usually["summary"] = Reply(status=500)
    agent.replies(calls("compact_context", note_to_self="N", reload_skills=[]))
    events = await agent.send("go on")
    assert [each.reason for each in of(ev.CompactionCancelled, events)] == ["forced_not_published"]
    assert (endings(events), names_in(agent.request)) == (["completed"], ["a", "b"])


async def test_a_request_with_nothing_to_drop_stays_pending(project):
    async with running(project) as agent:
        agent.replies(calls("compact_context", note_to_self="N"))
        events = await agent.send("the first words")
        assert of(ev.CompactionPublished, events) == of(ev.CompactionCancelled, events) == []
        assert [each.note for each in of(ev.CompactionPublished, await agent.send("more"))] == ["N"]


async def stuck_automatic(agent):
    await fill(agent)
    agent.replies(f"N {block('b')}", to="note")
    agent.replies(REFUSED, to="summary")
    assert endings(await agent.send("go on")) == ["provider_error"]
    return agent.of(ev.CompactionRequested)[0]


async def test_a_pending_automatic_selection_is_not_elicited_again(agent):
    await stuck_automatic(agent)
    await agent.restart()
    await agent.do(wire.TURN_CONTINUE)
    assert (len(agent.requests("note")), names_in(agent.request)) == (1, ["b"])


async def test_a_manual_compaction_does_not_consume_another_request(agent):
    automatic = await stuck_automatic(agent)
    await agent.compact("a")
    await talk(agent)
    assert [each.request_id == automatic.request_id for each in agent.of(ev.CompactionPublished)] == [False, True]


async def test_replacing_the_note_cancels_its_automatic_request(agent):
    automatic = await stuck_automatic(agent)
    (cancelled,) = of(ev.CompactionCancelled, await agent.compact("a", note="mine"))
    assert (cancelled.request_id, cancelled.reason) == (automatic.request_id, "superseded")
    await talk(agent)
    assert names_in(agent.request) == ["a"]


async def test_with_ask_the_user_amends_the_models_choice_even_after_a_restart(agent, config):
    write(config / "launch.toml", "[compaction]\nask = true")
    await agent.restart()
    await fill(agent)
    agent.replies(f"N {block('b')}", to="note")
    await agent.send("go on")
    await agent.restart()
    plan = agent.status.question.plan
    assert (plan.selection, plan.note, agent.of(ev.CompactionPublished)) == (("b",), "N", [])
    events = await agent.answer(CompactionChoice(("a",), "mine"))
    assert [each.note for each in of(ev.CompactionPublished, events)] == ["mine"]
    assert names_in(agent.request) == ["a"]


@pytest.mark.parametrize("has_tool", [True, False])
async def test_the_nudge_comes_once_and_lists_names_only(agent, config, has_tool):
    write(config / "launch.toml", "" if has_tool else 'disabled_tools = ["compact_context"]')
    await agent.restart()
    agent.replies(counted_as(10_300), counted_as(10_600), counted_as(10_700))
    for _ in range(2):
        assert of(ev.ContextAdded, await agent.send("below three quarters")) == []
    (nudge,) = of(ev.ContextAdded, await agent.send("above"))
    assert nudge.text in text_in(agent.request)
    assert "Loaded skills: a, b." in nudge.text
    assert ("reload_skills" in nudge.text) == has_tool
    assert "About" not in nudge.text
    assert of(ev.ContextAdded, await agent.send("still above")) == []
