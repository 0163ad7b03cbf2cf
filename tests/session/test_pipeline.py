"""What every tool call goes through, and what the journal keeps of each request."""

import sys
from itertools import count
from pathlib import Path

import pytest

from evener_tui.config.error_log import error_log_path
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.rules.decide import decide
from evener_tui.rules.effects import Effect
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools import read_file
from evener_tui.tools.files.access import rules_of
from tests.session.scenes import endings, of, results, talk
from tests.support.agent import MODEL, calls, running, text_in
from tests.support.files import write
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


async def test_a_tool_that_raises_fails_its_call_and_not_the_turn(project, monkeypatch):
    monkeypatch.setattr(read_file, "_text", lambda *_: 1 / 0)
    write(project / "a", "text")
    async with running(project) as agent:
        agent.replies(Reply(calls=(("read_file", {"file_path": "a"}), ("shell", {"command": "echo next"}))))
        events = await agent.send("go")
    assert (endings(events), results(events)[1]) == (["completed"], "next")
    assert str(error_log_path()) in text_in(agent.request)
    assert "ZeroDivisionError" in error_log_path().read_text()


async def test_only_a_call_that_can_change_something_records_its_start(project):
    async with running(project) as agent:
        agent.replies(calls("glob", pattern="*"), calls("write_file", file_path="a", content="x"))
        events = await agent.send("go")
    assert [each.call_id for each in of(ev.CallStarted, events)] == [of(ev.ToolFinished, events)[1].call_id]


async def test_a_number_in_quotes_is_read_as_that_number(project):
    write(project / "a", "one\ntwo\n")
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path="a", offset="2"))
        assert results(await agent.send("go")) == ["2\ttwo"]


@pytest.mark.parametrize("mode", ["ask", "allow-all"])
def test_an_effect_that_decide_does_not_know_asks(mode):
    class Launches(Effect, frozen=True):
        what: str

    (approval,) = decide([Launches("a rocket")], rules_of(Workspace(Path("/p"), Path("/p")), set()), mode).approvals
    assert "a rocket" in approval.body


async def test_an_interrupt_at_a_question_is_recorded_as_a_denial(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch ran"))
        await agent.send("go")
        assert [each.decision for each in of(ev.ApprovalAnswered, await agent.do(wire.TURN_INTERRUPT))] == ["deny"]


@pytest.mark.parametrize("resumed", [False, True])
async def test_a_file_that_the_user_edited_is_not_overwritten_after_a_reload_or_a_resume(project, config, resumed):
    path, overwrite = write(project / "a", "first\n"), calls("write_file", file_path="a", content="the model's\n")
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path="a"))
        await agent.send("read it")
        write(path, "the user's\n")
        write(config / "launch.toml", f'readable_roots = ["{project.parent}"]')
        await (agent.restart() if resumed else agent.call(wire.THREAD_RELOAD))
        agent.replies(overwrite)
        assert "has changed since you read it" in results(await agent.send("write it"))[0]
        assert path.read_text() == "the user's\n"
        agent.replies(calls("read_file", file_path="a"), overwrite)
        await agent.send("read it again")
    assert path.read_text() == "the model's\n"


async def test_the_usage_of_summaries_and_delegates_is_in_the_sessions_own_journal_once(project):
    async with running(project) as agent:
        await talk(agent)
        agent.replies(Reply("A summary.", prompt_tokens=1111), to="summary")
        await agent.compact()
        agent.replies(Reply(calls=(("glob", {"pattern": "*"}),), prompt_tokens=2222), to="delegate")
        agent.replies(Reply(delay=60), Reply(prompt_tokens=3333), to="delegate")
        agent.replies(calls("delegate", task="look"))
        await agent.submit("go")
        await agent.until(lambda: len(agent.requests("delegate")) == 2)
        await agent.restart()
    recorded = [
        (each.purpose, each.model, each.usage.input_tokens, bool(each.call_id)) for each in agent.of(ev.UsageRecorded)
    ]
    assert recorded == [("summary", MODEL, 1111, False), ("turn", MODEL, 2222, True), ("turn", MODEL, 3333, True)]


async def test_a_late_step_of_a_long_turn_does_no_more_work_than_an_early_one(project):
    """Work is counted in Python calls on the session's thread, which no load on the machine changes."""
    write(project / "a", "one line")
    work, marks = count(), []

    def reply(_):
        marks.append(next(work))
        return calls("read_file", file_path="a", limit=len(marks)) if len(marks) <= 200 else "done"

    def counting(frame, event, _):
        if event == "call" and "evener_tui" in frame.f_code.co_filename:
            next(work)

    async with running(project) as agent:
        agent.usually["turn"] = reply
        await agent.submit("go")
        sys.setprofile(counting)
        try:
            await agent.idle()
        finally:
            sys.setprofile(None)
    assert marks[200] - marks[180] < 1.3 * (marks[40] - marks[20])
