"""Delegates that work beside their parent, are given another task, or use another model."""

import threading

import pytest

from evener_tui.config.gateway import Gateway, Setting
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.providers.registry import sibling_model
from tests.session.scenes import results
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.program import until

pytestmark = pytest.mark.anyio

START = calls("delegate", task="find the bug", background=True)


def held(text="the bug is in parse(), on its second line"):
    hold = threading.Event()
    return hold, Reply(text, hold=hold)


async def started(agent, *steps):
    """As in the TUI, where a job's end wakes the session. The delegate has been sent its last step."""
    await agent.client.call(wire.THREAD_RESUME, wire.Resume(ref=agent.ref, client_id="tui"))
    agent.replies(START, "it is looking")
    agent.replies(*steps, to="delegate")
    await agent.send("go")
    await agent.until(lambda: len(agent.requests("delegate")) == len(steps))


async def woken(agent):
    await agent.until(lambda: len(agent.of(ev.TurnFinished)) == 2)


async def test_it_returns_at_once_and_its_report_wakes_the_parent_once(project):
    hold, report = held()
    async with running(project) as agent:
        await started(agent, report)
        assert (agent.status.busy, agent.status.jobs) == (False, ("1",))
        hold.set()
        await woken(agent)
        assert report.text in texts_in(agent.request)[-1]
        await agent.restart()
        await agent.send("so?")
        assert (text_in(agent.request).count(report.text), len(agent.requests("delegate"))) == (1, 1)


async def test_job_reads_its_steps_waits_for_it_and_gives_its_report(project):
    hold, report = held()
    write(project / "a.py", "x\n")
    async with running(project) as agent:
        await started(agent, calls("read_file", file_path="a.py"), report)
        agent.replies(calls("job", id=1), lambda _: hold.set() or calls("job", id=1, wait_ms=20_000))
        steps, ending = results(await agent.send("how far is it?"))
        assert "read_file a.py" in steps
        assert ending.startswith(report.text)
        assert text_in(agent.request).count(report.text) == 1


@pytest.mark.parametrize("how", ["job", "interrupt"])
async def test_one_that_is_stopped_reports_what_it_did_and_can_go_on(project, how):
    hold, report = held()
    async with running(project) as agent:
        await started(agent, calls("write_file", file_path="a", content="x"), report)
        if how == "job":
            agent.replies(calls("job", id=1, action="stop"))
        else:
            await agent.do(wire.TURN_INTERRUPT)
        await agent.send("stop it")
        hold.set()
        assert "write_file a" in text_in(agent.request)
        assert not agent.status.jobs
        agent.replies(calls("delegate", task="go on", resume="d1"))
        assert results(await agent.send("again"))[0].startswith("delegate's answer")
        assert {"find the bug", "go on"} <= set(texts_in(agent.requests("delegate")[-1]))


async def test_after_a_crash_it_goes_on_and_nothing_is_repeated_or_counted_twice(project):
    hold, report = held()
    async with running(project) as agent:
        await started(agent, calls("shell", command="echo x >> log"), report)
        await agent.restart()
        hold.set()
        await agent.until(lambda: agent.of(ev.JobEnded))
        await agent.send("so?")
        assert "delegate's answer" in text_in(agent.request)
        assert ((project / "log").read_text(), len(agent.of(ev.UsageRecorded))) == ("x\n", 2)


async def test_a_fork_leaves_it_to_the_original(project):
    hold, report = held()
    async with running(project) as agent:
        await started(agent, report)
        original = agent.ref
        fork = await agent.client.call(wire.THREAD_FORK, wire.Fork(options=agent.options, ref=original))
        page = await agent.client.call(wire.THREAD_READ, wire.Read(fork.thread.ref))
        hold.set()
        assert [each.outcome for each in page.events if isinstance(each, ev.JobEnded)] == ["left to the original"]
        await woken(agent)
        assert len(agent.requests("delegate")) == 1


async def test_its_session_counts_as_at_work_between_turns(project, monkeypatch):
    monkeypatch.setattr("evener_tui.appwire.server.hosted.UNATTENDED_SECONDS", 0)
    hold, report = held()
    async with running(project) as agent:
        await started(agent, report)
        await agent.client.call(wire.THREAD_LEAVE, wire.Leave(agent.ref))
        assert [each.state for each in (await agent.client.call(wire.TASK_LIST, wire.ListTasks())).tasks] == ["working"]
        cleared = await agent.client.call(wire.THREAD_START, wire.Start(str(project), agent.options, clearing=True))
        assert "shared_folder" in [each.code for each in cleared.thread.evener.notices]
        hold.set()
        await until(lambda: report.text in text_in(agent.request))


async def test_a_scripts_turn_lasts_until_the_report_has_been_read(project):
    hold, report = held()
    async with running(project) as agent:
        agent.replies(START, "waiting", "all done")
        agent.replies(report, to="delegate")
        await agent.submit("go")
        await agent.until(lambda: agent.status.activity == "waiting for a delegate")
        hold.set()
        await agent.idle()
        assert report.text in texts_in(agent.request)[-1]
        assert len(agent.of(ev.TurnFinished)) == 1


async def test_its_steps_count_towards_the_limit_after_the_turn_has_ended(project, config):
    write(config / "launch.toml", "max_steps = 4\n")
    hold = threading.Event()
    async with running(project) as agent:
        agent.usually["delegate"] = lambda request: calls("glob", pattern=f"{len(request['messages'])}*")
        await started(
            agent, Reply("looking for the bug, which takes some time", (("glob", {"pattern": "*"}),), hold=hold)
        )
        hold.set()
        await agent.until(lambda: agent.of(ev.JobEnded))
        assert "limit of 4 steps" in agent.of(ev.JobEnded)[0].output
        assert (len(agent.requests()), len(agent.requests("delegate"))) == (2, 2)


async def test_it_asks_the_user_while_the_session_is_idle_and_undo_waits_for_it(project):
    hold = threading.Event()
    writing = (("write_file", {"file_path": "a", "content": "x"}),)
    async with running(project, permissions="ask") as agent:
        await started(agent, Reply("now I am going to write that file", writing, hold=hold))
        hold.set()
        await agent.until(lambda: agent.status.question)
        assert agent.status.question.asker == "general"
        with pytest.raises(wire.WireError, match="delegate is at work"):
            await agent.call(wire.REWIND_PREVIEW)
        await agent.answer(ApprovalAnswer("once"))
        await woken(agent)
        assert (project / "a").read_text() == "x"


async def test_a_resumed_delegate_keeps_its_context_and_reports_only_its_new_work(project):
    async with running(project) as agent:
        agent.replies(calls("delegate", task="first task"))
        agent.replies("FIRST REPORT", "second", to="delegate")
        await agent.send("go")
        assert texts_in(agent.request)[-1].endswith("resume d1]")
        await agent.restart()
        agent.replies(
            calls("delegate", task="second task", resume="d1"), calls("delegate", task="x", resume="../nobody")
        )
        second, refusal = results(await agent.send("more"))
        assert texts_in(agent.requests("delegate")[-1])[1:] == ["first task", "FIRST REPORT", "second task"]
        assert second == "second"
        assert "no delegate that you can resume" in refusal
        assert len(agent.of(ev.UsageRecorded)) == 2


async def test_model_picks_only_among_those_that_the_user_has_set_up(project, config, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-abcdefghijklmnop1234")
    async with running(project) as agent:
        table = f'[providers.near]\nbase = "openai-compatible"\nbase_url = "{agent.stub.url}"\n'
        write(config / "providers.toml", table + "[providers.near.models.small]\n")
        agent.replies(*(calls("delegate", task="x", model=name) for name in ("openai/gpt-6", "haiku", "small")))
        vendor, family, _ = results(await agent.send("go"))
        assert "use one of: openai-compatible/stub, near/small" in vendor
        assert "has not set up `haiku`" in family
        assert [each["model"] for each in agent.requests("delegate")] == ["small"]


def test_a_family_is_the_providers_own(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-abcdefghijklmnop1234")
    own = "anthropic/claude-sonnet-4-6"
    assert sibling_model(own, None, "haiku", Gateway()).startswith("anthropic/claude-haiku-")
    assert (sibling_model(own, None, "sonnet", Gateway()), sibling_model(own, None, "inherit", Gateway())) == (
        own,
        None,
    )
    address = {"ANTHROPIC_BASE_URL": Setting("https://gateway.invalid", "")}
    assert sibling_model(own, None, "haiku", Gateway(address)) is None
    pinned = address | {"ANTHROPIC_DEFAULT_HAIKU_MODEL": Setting("quick", "")}
    assert sibling_model(own, None, "haiku", Gateway(pinned)) == "anthropic/quick"
