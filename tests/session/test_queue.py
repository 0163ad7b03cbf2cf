"""Inputs that arrive during a turn, and what an interrupt or a failure does to them."""

import asyncio
import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem, TextItem
from tests.providers.streams import chat, sse
from tests.session.scenes import REFUSED, TOO_LONG, endings, held_turn, names_in, of, outcomes, talk
from tests.support.agent import calls, running, skills_in, text_in, texts_in
from tests.support.files import write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

A_CALL = (("glob", {"pattern": "*.none"}),)


@pytest.fixture
async def agent(project, skills):
    write_skill(skills, "tidy")
    async with running(project) as agent:
        yield agent


async def finish(agent, release):
    release.set()
    await agent.idle()


def final_output(agent):
    return [texts_in(request)[-1] for request in agent.requests()]


async def test_a_queued_selection_is_read_at_its_claim_even_after_a_restart(agent, skills):
    await held_turn(agent)
    await agent.submit("later", SkillItem("tidy"), method=wire.TURN_QUEUE)
    assert [each.input for each in agent.queue] == [(TextItem("later"), SkillItem("tidy"))]
    write_skill(skills, "tidy", "edited while it waited")
    await agent.restart()
    assert [skills_in(request) for request in agent.requests()] == [[], [], [("tidy", "edited while it waited")]]


async def test_steering_joins_the_turn_after_the_tool_round(agent):
    release = await held_turn(agent, calls=A_CALL)
    await agent.submit("also this", SkillItem("tidy"), method=wire.TURN_STEER)
    await finish(agent, release)
    assert [message["role"] for message in agent.request["messages"][-2:]] == ["tool", "user"]
    assert (names_in(agent.request), endings(agent.events)) == (["tidy"], ["completed"])


async def test_steering_whose_selection_fails_adds_nothing_to_the_turn(agent):
    release = await held_turn(agent, calls=A_CALL)
    items = (TextItem("STEER"), SkillItem("tidy"), SkillItem("nope"))
    await agent.submit(*items, method=wire.TURN_STEER)
    await finish(agent, release)
    assert [(each.items, each.steering) for each in agent.of(ev.InputFailed)] == [(items, True)]
    assert "STEER" not in text_in(agent.request)
    assert (len(agent.requests()), names_in(agent.request), endings(agent.events)) == (2, [], ["completed"])


async def test_steering_that_overflows_the_window_does_not_end_the_turn(agent):
    await talk(agent)
    agent.usually["turn"] = lambda request: TOO_LONG if "STEER" in text_in(request) else "done"
    release = await held_turn(agent, calls=A_CALL)
    await agent.submit("STEER", SkillItem("tidy"), method=wire.TURN_STEER)
    await finish(agent, release)
    assert [(each.error_code, each.steering) for each in agent.of(ev.InputFailed)] == [("context_budget", True)]
    assert outcomes(agent.events) == [("tidy", "user_selection", "context_budget")]
    assert (agent.request["messages"][-1]["role"], endings(agent.events)[-1]) == ("tool", "completed")


async def test_entries_can_be_cancelled_promoted_and_drained_in_order(agent):
    release = await held_turn(agent)
    ids = [await agent.submit(word, method=wire.TURN_QUEUE) for word in ("one", "two", "three")]
    await agent.call(wire.TURN_CANCEL, input_id=ids[1])
    await agent.call(wire.TURN_PROMOTE, input_id=ids[0])
    await agent.submit("four", method=wire.TURN_DRAIN)
    await agent.submit("five", method=wire.TURN_QUEUE)
    await finish(agent, release)
    assert final_output(agent) == ["work", "one\nthree\nfour", "five"]
    with pytest.raises(wire.WireError, match="no longer in the queue"):
        await agent.call(wire.TURN_CANCEL, input_id=ids[0])


async def test_a_repeated_mutation_is_applied_once_across_a_restart(agent):
    for _ in range(2):
        await agent.submit("once", method=wire.TURN_QUEUE, client_mutation_id="m-1")
        await agent.idle()
        await agent.restart()
    assert final_output(agent) == ["once"]


async def test_a_failed_input_lets_the_next_one_run(agent):
    release = await held_turn(agent)
    await agent.submit(SkillItem("nope"), method=wire.TURN_QUEUE)
    await agent.submit("healthy", method=wire.TURN_QUEUE)
    await finish(agent, release)
    assert endings(agent.events) == ["completed", "source_missing", "completed"]


async def test_an_interrupt_keeps_the_partial_answer_and_holds_the_queue(agent):
    await held_turn(agent)
    await agent.submit("queued", method=wire.TURN_QUEUE)
    await agent.submit("steering", method=wire.TURN_STEER)
    await agent.do(wire.TURN_INTERRUPT)
    await agent.restart()
    assert ([each.lane for each in agent.queue], len(agent.requests())) == (["queue", "queue"], 1)
    assert agent.status.can_continue
    await agent.do(wire.TURN_CONTINUE)
    assert texts_in(agent.request)[1:] == ["work", "first", "queued", "ok", "steering"]
    with pytest.raises(wire.WireError, match="nothing to continue"):
        await agent.call(wire.TURN_CONTINUE)


async def test_a_new_message_goes_before_a_held_queue_and_releases_it(agent):
    await held_turn(agent)
    await agent.submit("queued", method=wire.TURN_QUEUE)
    await agent.do(wire.TURN_INTERRUPT)
    await agent.send("correction")
    assert final_output(agent) == ["work", "correction", "queued"]


async def test_an_interrupt_right_behind_a_message_still_stops_it(agent):
    await asyncio.gather(agent.submit("too hasty"), agent.call(wire.TURN_INTERRUPT))
    await agent.idle()
    assert (endings(agent.events), agent.stub.requests) == (["interrupted"], [])
    assert [each.input for each in agent.queue] == [(TextItem("too hasty"),)]


async def test_interrupting_a_compaction_changes_nothing_and_holds_the_queue(agent):
    await talk(agent)
    agent.replies(Reply(hold=threading.Event()), to="summary")
    await agent.call(wire.COMPACT_START)
    await agent.submit("queued", method=wire.TURN_QUEUE)
    await agent.until(lambda: agent.requests("summary"))
    assert of(ev.CompactionCancelled, await agent.do(wire.TURN_INTERRUPT))
    assert (len(agent.queue), agent.of(ev.CompactionPublished)) == (1, [])


async def test_a_provider_failure_holds_the_queue_until_the_message_is_answered(agent):
    agent.replies(REFUSED)
    await asyncio.gather(agent.submit("first"), agent.submit("second", method=wire.TURN_QUEUE))
    await agent.idle()
    assert "not today" in agent.of(ev.TurnFinished)[0].message
    assert len(agent.queue) == 1
    await agent.do(wire.TURN_CONTINUE)
    assert [texts_in(request)[1:] for request in agent.requests()] == [["first"], ["first"], ["first", "ok", "second"]]


async def test_a_skill_of_a_failed_turn_is_delivered_with_the_next_message(agent):
    agent.replies(REFUSED)
    await agent.send("/tidy")
    await agent.send("/tidy again")
    assert names_in(agent.request) == ["tidy"]
    assert [status for *_, status in outcomes(agent.events)] == ["delivered", "already_present"]


async def test_retries_double_neither_text_nor_activation(agent):
    dropped = Reply(raw=sse([{"choices": [{"index": 0, "delta": {"content": "lost words"}}]}]))
    agent.replies(Reply(status=429), dropped, Reply(raw=sse(chat({"content": "the answer"}))))
    events = await agent.send("/tidy")
    assert [each.message.text for each in of(ev.ModelReplied, events)] == ["the answer"]
    assert len(of(ev.SkillActivated, events)) == 1
    assert agent.stub.requests == [agent.request] * 3


async def test_an_interrupt_in_the_wait_before_a_retry_keeps_no_void_text(agent):
    dropped = Reply(raw=sse([{"choices": [{"index": 0, "delta": {"content": "lost words"}}]}]))
    agent.replies(dropped, Reply(status=429, headers={"Retry-After": "100"}))
    await agent.submit("hello")
    await agent.until(lambda: agent.status.activity == "retrying in 100 s")
    events = await agent.do(wire.TURN_INTERRUPT)
    assert (endings(events), of(ev.ModelReplied, events)) == (["interrupted"], [])


async def test_one_failing_call_repeated_ends_the_turn(agent):
    agent.usually["turn"] = calls("read_file", file_path="missing.txt")
    events = await agent.send("go")
    assert ["Change your approach" in text_in(each) for each in agent.requests()] == [False, False, False, True]
    assert endings(events) == ["repeated_failure"]


async def test_steering_is_heard_even_at_the_last_repeat(agent):
    missing = calls("read_file", file_path="missing.txt")
    agent.replies(*[missing] * 3)
    release = await held_turn(agent, calls=missing.calls)
    await agent.submit("it is called found.txt", method=wire.TURN_STEER)
    await finish(agent, release)
    assert (final_output(agent)[-1], endings(agent.events)) == ("it is called found.txt", ["completed"])
