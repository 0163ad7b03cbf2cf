"""Calls that run side by side. Barriers show that they do: no test here measures time."""

import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session.turn.scheduler import AT_ONCE
from tests.session.scenes import endings, results, talk
from tests.support.agent import calls, running, text_in, texts_in, tools_in
from tests.support.files import write
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


@pytest.fixture
async def agent(project):
    async with running(project) as agent:
        yield agent


def delegating(*tasks, then=()):
    return Reply("", (*(("delegate", {"task": task}) for task in tasks), *then))


def task_of(request):
    return texts_in(request)[1]


def is_first(request):
    return len(request["messages"]) == 2


async def test_delegates_work_together_and_their_results_keep_the_order_asked(project):
    together, last_answered = threading.Barrier(3, timeout=15), threading.Event()

    def answer(request):
        together.wait()
        return Reply(f"did {task_of(request)}", hold=None if task_of(request) == "c" else last_answered)

    async with running(project) as agent:
        agent.usually["delegate"] = answer
        agent.replies(delegating("a", "b", "c"))
        await agent.submit("go")
        await agent.until(lambda: any("finished" in getattr(live, "text", "") for live in agent.live))
        last_answered.set()
        await agent.idle()
    assert [text.splitlines()[0] for text in texts_in(agent.request)[-3:]] == ["did a", "did b", "did c"]


async def test_no_more_than_the_limit_run_at_once(project):
    release = threading.Event()
    async with running(project) as agent:
        agent.usually["delegate"] = Reply(hold=release)
        agent.replies(delegating(*map(str, range(AT_ONCE + 2))))
        await agent.submit("go")
        await agent.until(lambda: len(agent.requests("delegate")) == AT_ONCE)
        assert len(agent.of(ev.DelegateStarted)) == AT_ONCE
        release.set()
        await agent.idle()
    assert len(results(agent.events)) == AT_ONCE + 2


async def test_a_write_waits_for_the_delegate_ahead_and_a_read_for_the_write(project):
    edit = ("edit_file", {"file_path": "a.txt", "old_string": "one", "new_string": "two"})
    async with running(project) as agent:
        agent.replies(calls("write_file", file_path="a.txt", content="one\n"), to="delegate")
        agent.replies(delegating("make it", then=(edit, ("read_file", {"file_path": "a.txt"}))))
        await agent.send("go")
    assert "two" in texts_in(agent.request)[-1]


async def test_two_delegates_cannot_overwrite_each_others_edit_unseen(project):
    write(project / "a.txt", "old\n")
    both_read = threading.Barrier(2, timeout=15)

    def answer(request):
        if is_first(request):
            return calls("read_file", file_path="a.txt")
        if len(request["messages"]) == 4:
            both_read.wait()
            return calls("write_file", file_path="a.txt", content=f"by {task_of(request)}\n")
        return texts_in(request)[-1]

    async with running(project) as agent:
        agent.usually["delegate"] = answer
        agent.replies(delegating("a", "b"))
        said = dict(zip("ab", results(await agent.send("go")), strict=True))
    winner = (project / "a.txt").read_text().split()[1]
    assert said.pop(winner).startswith("Replaced")
    assert "Read it again" in said.popitem()[1]


async def test_commands_of_two_delegates_overlap_and_one_undo_takes_both_back(project):
    def answer(request):
        mine, theirs = task_of(request).split()
        meet = f"touch {mine}; until [ -e {theirs} ]; do sleep 0.01; done"
        return calls("shell", command=meet, timeout_ms=15_000) if is_first(request) else texts_in(request)[-1]

    async with running(project) as agent:
        agent.usually["delegate"] = answer
        agent.replies(delegating("a b", "b a"))
        assert not any("timed out" in each for each in results(await agent.send("go")))
        assert (project / "a").exists()
        await agent.call(wire.REWIND_START, choice=wire.RewindChoice())
    assert not (project / "a").exists()
    assert not (project / "b").exists()


async def test_questions_queue_naming_who_asks_and_a_grant_settles_those_behind(project):
    commands = {"a": "touch same", "b": "touch same", "c": "touch other"}
    async with running(project, permissions="ask") as agent:
        agent.usually["delegate"] = lambda r: calls("shell", command=commands[task_of(r)]) if is_first(r) else "done"
        agent.replies(delegating(*commands))
        await agent.send("go")
        asked = []
        while question := agent.status.question:
            assert (question.asker, commands[question.task]) == ("general", question.approval.body)
            asked.append(question.approval.body)
            await agent.answer(ApprovalAnswer("session"))
    assert (sorted(asked), endings(agent.events)) == (["touch other", "touch same"], ["completed"])


async def test_an_interrupt_stops_them_all_and_keeps_a_result_that_was_ready(project):
    async with running(project) as agent:
        agent.usually["delegate"] = lambda r: "found it" if task_of(r) == "quick" else Reply(hold=threading.Event())
        agent.replies(delegating("slow", "quick", "slower", then=(("shell", {"command": "touch ran"}),)))
        await agent.submit("go")
        await agent.until(lambda: any("finished" in getattr(live, "text", "") for live in agent.live))
        await agent.until(lambda: len(agent.requests("delegate")) == 3)
        slow, quick, slower, command = results(await agent.do(wire.TURN_INTERRUPT))
    assert ("interrupted" in slow, quick, "interrupted" in slower) == (True, "found it", True)
    assert "before this call ran" in command
    assert not (project / "ran").exists()


async def test_an_interrupted_delegate_keeps_the_steps_that_it_had_taken(agent):
    agent.replies(calls("write_file", file_path="a.txt", content="x"), Reply(hold=threading.Event()), to="delegate")
    agent.replies(delegating("write"))
    await agent.submit("go")
    await agent.until(lambda: len(agent.requests("delegate")) == 2)
    (result,) = results(await agent.do(wire.TURN_INTERRUPT))
    assert ("write_file a.txt" in result, "interrupted" in result) == (True, True)


async def test_a_crash_resumes_each_delegate(project):
    async with running(project) as agent:
        agent.usually["delegate"] = Reply(hold=threading.Event())
        agent.replies(delegating("a", "b"))
        await agent.submit("go")
        await agent.until(lambda: len(agent.requests("delegate")) == 2)
        agent.usually["delegate"] = lambda request: f"did {task_of(request)}"
        await agent.restart()
    assert (len(agent.of(ev.DelegateStarted)), results(agent.events)) == (2, ["did a", "did b"])


async def test_a_role_loses_its_disallowed_tools_and_stops_at_its_max_turns(project, config):
    role = "---\ndescription: Looks.\ndisallowedTools: Write, Edit, Bash(rm *, mv *)\nmaxTurns: 2\n---\nLook.\n"
    write(config / "agents/looker.md", role)
    async with running(project) as agent:
        agent.usually["delegate"] = lambda request: calls("glob", pattern=f"*.{len(request['messages'])}")
        agent.replies(calls("delegate", task="look", agent_type="looker"))
        (result,) = results(await agent.send("go"))
    first, _ = agent.requests("delegate")
    assert set(tools_in(agent.request)) - set(tools_in(first)) == {
        "write_file",
        "edit_file",
        "shell",
        "job",
        "present_plan",
    }
    assert "limit of 2 steps" in result


async def test_steering_that_an_interrupt_held_goes_as_one_message_in_order(agent):
    agent.replies(Reply(hold=threading.Event()))
    await agent.submit("work")
    await agent.until(lambda: agent.stub.requests)
    for words in ("first this", "then that"):
        await agent.submit(words, method=wire.TURN_STEER)
    await agent.submit("later", method=wire.TURN_QUEUE)
    await agent.do(wire.TURN_INTERRUPT)
    await agent.restart()
    await agent.do(wire.TURN_CONTINUE)
    _, steered, later = (texts_in(request)[-1] for request in agent.requests())
    assert (steered.endswith("first this\nthen that"), later) == (True, "later")


async def test_the_todo_list_is_kept_word_for_word_through_compaction_and_taken_back_by_undo(agent):
    items = [{"text": "Fix `a_b` *exactly*", "status": "in_progress"}, {"content": "Ship", "status": "pending"}]
    agent.replies(calls("todo", items=items))
    await agent.send("plan")
    await talk(agent)
    await agent.compact()
    await agent.restart()
    agent.replies(calls("todo", items=[{"text": "x", "status": "soon"}]), calls("todo", todos=[]))
    refused, _ = results(await agent.send("go on"))
    assert "- [in_progress] Fix `a_b` *exactly*\n- [pending] Ship" in text_in(agent.request)
    assert ("in_progress" in refused, agent.status.todos) == (True, ())
    await agent.call(wire.REWIND_START, choice=wire.RewindChoice())
    assert [todo.text for todo in agent.status.todos] == ["Fix `a_b` *exactly*", "Ship"]
