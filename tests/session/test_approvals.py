"""Calls that wait for the user or are stopped, and keys that must not travel."""

import psutil
import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.session.scenes import endings, results, write_plugin
from tests.support.agent import Agent, calls, running, text_in
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply

pytestmark = pytest.mark.anyio

KEY = "sk-test-0123456789abcdef"
APPEND = calls("shell", command="echo ran >> runs")


async def test_once_asks_again_and_session_lasts_through_a_restart(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(APPEND, APPEND, "done", APPEND)
        await agent.send("go")
        first = agent.status.question
        assert (first.approval.body, (project / "runs").exists()) == ("echo ran >> runs", False)
        await agent.answer(ApprovalAnswer("once"))
        with pytest.raises(wire.WireError, match="no longer open"):
            await agent.call(wire.THREAD_ANSWER, question_id=first.id, answer=ApprovalAnswer("once"))
        await agent.answer(ApprovalAnswer("session"))
        await agent.restart()
        assert endings(await agent.send("again")) == ["completed"]
    assert (project / "runs").read_text() == "ran\n" * 3


async def test_a_denial_and_its_reason_reach_the_model(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("write_file", file_path="new.txt", content="text\n"))
        await agent.send("go")
        assert "+text" in agent.status.question.approval.body
        await agent.answer(ApprovalAnswer("deny", "Use the other folder."))
    assert "denied this call. Use the other folder." in text_in(agent.request)
    assert not (project / "new.txt").exists()


async def test_a_question_is_asked_again_after_a_restart(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(APPEND)
        await agent.send("go")
        await agent.restart()
        assert endings(await agent.answer(ApprovalAnswer("once"))) == ["completed"]
    assert (project / "runs").read_text() == "ran\n"


async def test_a_waiting_call_that_new_permissions_let_through_never_runs_twice(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="echo ran >> runs; [ -e begun ] || { touch begun; sleep 60; }"))
        await agent.send("go")
        await agent.close()
        agent.choose(permissions="allow-all")
        await agent.open()
        await agent.until((project / "begun").exists)
        await agent.restart()
    assert (project / "runs").read_text() == "ran\n"
    assert "outcome unknown" in results(agent.events)[0]


async def test_an_interrupt_at_a_question_says_that_the_call_did_not_run(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(APPEND)
        await agent.send("go")
        assert results(await agent.do(wire.TURN_INTERRUPT)) == ["The user interrupted before this call ran."]
        assert agent.status.question is None


async def test_an_interrupt_ends_the_commands_children_and_the_calls_behind_it(project):
    async with running(project) as agent:
        waiting = ("shell", {"command": "sleep 60 & echo $! > pid.new; mv pid.new pid; wait"})
        agent.replies(Reply(calls=(waiting, *APPEND.calls)))
        await agent.submit("go")
        await agent.until((project / "pid").exists)
        events = await agent.do(wire.TURN_INTERRUPT)
        assert not psutil.pid_exists(int((project / "pid").read_text()))
        assert endings(await agent.send("something else")) == ["completed"]
    assert ["outcome unknown" in text for text in results(events)] == [True, False]
    assert not (project / "runs").exists()


async def test_a_key_reaches_neither_the_journal_nor_a_client_nor_the_model(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY + "-longer")
    write(project / "keys.env", f"A={KEY}\nB={KEY}-longer\nmode=old\n")
    plugin = write_plugin(project.parent, "pkg", peek="!`env; cat keys.env` @keys.env")
    async with running(project, permissions="ask", plugin_dirs=(str(plugin),)) as agent:
        agent.replies(
            calls("read_file", file_path="keys.env"),
            calls("grep", pattern="sk-"),
            calls("edit_file", file_path="keys.env", old_string="mode=old", new_string="mode=new"),
            calls("shell", command="env; cat keys.env; sleep 0.2"),
        )
        await agent.send("/peek")
        seen = []
        while agent.status.question:
            seen.append(agent.status.question)
            await agent.answer(ApprovalAnswer("once"))
    assert [each.result.is_error for each in agent.of(ev.ToolFinished)] == [False] * 4
    for text in (agent.journal.read_text(), repr((seen, agent.live, agent.setup)), repr(agent.stub.requests)):
        assert "[secret hidden: " in text
        assert KEY not in text
        assert "-longer" not in text


async def test_a_key_in_the_base_url_is_not_journalled(project):
    with ModelStub() as stub:
        agent = Agent(project, stub, base_url=f"{stub.url}?api-version=2&key={KEY}")
        await agent.open()
        await agent.send("hello")
        await agent.restart(base_url=None)
        await agent.send("again")
        await agent.close()
    assert [path.partition("?")[2] for path in stub.paths] == [f"api-version=2&key={KEY}", "api-version=2"]
    assert KEY not in agent.journal.read_text()
