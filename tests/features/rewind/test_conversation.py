"""What the model is sent after a rewind."""

from pathlib import Path

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem, TextItem
from evener_tui.session.store.journal import journal_path
from tests.features.rewind.work import Work, put, shell
from tests.support.agent import Agent, calls, skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub

pytestmark = pytest.mark.anyio


async def next_request(work):
    """What a new input is sent with. It is then taken back."""
    await work.turn(saying="probe")
    messages = work.agent.request["messages"]
    await work.rewind()
    return messages


async def test_the_request_after_an_undo_is_as_if_the_turn_had_never_been(work):
    await work.turn(put("a", "a"), saying="first")
    expected, journal = await next_request(work), work.agent.journal.read_bytes()
    await work.turn(put("b", "b"), saying="second")
    assert (await work.preview()).inputs == ((TextItem("second"),),)
    await work.rewind()
    assert await next_request(work) == expected
    await work.agent.restart()
    assert await next_request(work) == expected
    assert work.agent.journal.read_bytes().startswith(journal)


async def test_redo_reverses_each_undo_in_turn_until_there_is_a_new_input(work):
    for word in ("apples", "pears", "plums"):
        await work.turn(saying=word)
    await work.rewind()
    await work.rewind()
    await work.agent.restart()
    await work.redo()
    await work.turn(saying="and now")
    assert [word in text_in(work.agent.request) for word in ("apples", "pears", "plums")] == [True, True, False]
    with pytest.raises(wire.WireError, match="nothing to redo"):
        await work.redo()


async def test_a_rewind_to_before_a_compaction_brings_back_the_context_and_the_ledger(work, project):
    agent = work.agent
    for name in ("early", "late"):
        write_skill(project / "skills", name, f"The {name} body.\n")
    await agent.call(wire.THREAD_RELOAD)
    await agent.send("one " * 3000, SkillItem("early"))
    ledger = (await agent.call(wire.CONTEXT_READ)).ledger
    await agent.send("two " * 30_000, SkillItem("late"))
    await agent.call(wire.SKILL_PIN, name="late", pinned=True)
    await agent.compact(reload_skills=())
    assert agent.of(ev.CompactionPublished)
    await agent.send("three")
    points = (await agent.call(wire.REWIND_LIST)).points
    await work.rewind(input_id=points[1].input_id)
    assert (await agent.call(wire.CONTEXT_READ)).ledger == ledger
    await agent.send("again")
    assert skills_in(agent.request) == [("early", "The early body.\n")]
    assert "two two" not in text_in(agent.request)
    await agent.send("now", SkillItem("late"))
    assert [name for name, _ in skills_in(agent.request)] == ["early", "late"]


async def test_mutations_the_mode_and_the_money_are_not_taken_back(work):
    agent = work.agent
    await work.turn(saying="first")
    await agent.do(wire.TURN_START, input=(TextItem("second"),), client_mutation_id="once")
    await agent.call(wire.MODE_SET, mode="plan")
    cost = await agent.call(wire.COST_READ)
    for _ in range(2):
        await agent.call(wire.REWIND_START, client_mutation_id="undo")
    assert await agent.do(wire.TURN_START, input=(TextItem("second"),), client_mutation_id="once") == []
    assert (len(agent.of(ev.Rewound)), agent.status.permissions) == (1, "plan")
    assert await agent.call(wire.COST_READ) == cost
    await work.turn()
    assert "plan mode" in text_in(agent.request).lower()


async def test_after_a_rewind_of_files_alone_the_model_is_told_and_must_read_before_it_writes(work, project):
    write(project / "a", "old")
    await work.turn(shell("echo new > a"), saying="change it")
    await work.rewind(conversation=False)
    await work.turn(put("a", "blind"))
    sent = text_in(work.agent.request)
    assert "change it" in sent
    assert "took back changes to the files, but kept the conversation. Read these again" in sent
    assert work.read("a") == "old"
    await work.turn(calls("read_file", file_path="a"), put("a", "seen"))
    assert work.read("a") == "seen"


async def test_after_a_rewind_of_the_conversation_alone_the_model_is_told_which_files_changed(work):
    await work.turn(saying="hello")
    await work.turn(put("made.txt", "x"), saying="change it")
    await work.rewind(files=False)
    await work.rewind()  # a later rewind takes back the first notice, and the files with it
    await work.redo()
    await work.turn()
    sent = text_in(work.agent.request)
    assert "change it" not in sent
    assert "not what it did to the files. Read these again before you rely on them: made.txt." in sent
    assert work.read("made.txt") == "x"


async def test_a_steering_input_is_a_point_too_and_a_running_turn_refuses(work, project):
    agent = work.agent
    agent.replies(shell("touch a; until [ -e ../go ]; do sleep 0.01; done"), put("b", "b"), "done")
    await agent.submit("start")
    await agent.until((project / "a").exists)
    with pytest.raises(wire.WireError, match="A turn is running"):
        await work.preview()
    steering = await agent.submit("turn left", method=wire.TURN_STEER)
    write(project.parent / "go", "")
    await agent.idle()
    assert (await work.preview()).inputs == ((TextItem("start"),), (TextItem("turn left"),))
    assert await work.fates(input_id=steering) == {"b": "delete"}
    await work.rewind(input_id=steering)
    assert not agent.status.can_continue
    await work.turn()
    assert "turn left" not in text_in(agent.request)


async def test_an_interrupted_command_is_taken_back_and_the_held_queue_stays(work, project):
    agent = work.agent
    agent.replies(shell("touch a; sleep 30"))
    await agent.submit("start")
    await agent.until((project / "a").exists)
    await agent.submit("queued", method=wire.TURN_QUEUE)
    await agent.do(wire.TURN_INTERRUPT)
    await work.rewind()
    assert not (project / "a").exists()
    assert ([each.input for each in agent.queue], agent.status.busy) == ([(TextItem("queued"),)], False)


async def test_there_must_be_something_to_take_back(work):
    with pytest.raises(wire.WireError, match="no turn to take back"):
        await work.preview()
    await work.turn()
    for choice, why in (({"turns": 2}, "only 1 turn"), ({"input_id": "x"}, "no longer part")):
        with pytest.raises(wire.WireError, match=why):
            await work.preview(**choice)


async def test_a_journal_of_format_1_rewinds_its_conversation_and_says_that_its_files_cannot(project):
    sample = (Path(__file__).parents[2] / "formats/journal-1/session.jsonl").read_text()
    write(journal_path("old"), sample.replace("/project", str(project)))
    with ModelStub() as stub:
        agent = Agent(project, stub)
        agent.ref = "old"
        await agent.open()
        work = Work(agent)
        assert "their files cannot be restored" in (await work.preview()).cannot_undo[0]
        await work.rewind()
        await work.turn()
        await agent.close()
    assert "the last word" not in text_in(agent.request)
