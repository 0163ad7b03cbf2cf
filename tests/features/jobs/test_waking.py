"""A job that ends while the session is idle wakes the model."""

import threading

import pytest

from evener_tui.features.jobs import waking
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio

BUILD = calls("shell", command="echo ready; until [ -e go ]; do sleep 0.01; done; rm go; exit 2", background=True)


async def as_the_tui(agent):
    await agent.client.call(wire.THREAD_RESUME, wire.Resume(ref=agent.ref, client_id="tui"))


async def end_the_build(agent):
    ended = len(agent.of(ev.JobEnded))
    write(agent.project / "go", "")
    await agent.until(lambda: len(agent.of(ev.JobEnded)) > ended)
    await agent.call(wire.JOB_LIST)
    await agent.idle()


async def test_the_model_is_woken_once_with_the_ending(project):
    async with running(project) as agent:
        await as_the_tui(agent)
        agent.replies(BUILD, "it is building", "the build failed")
        await agent.send("build")
        await end_the_build(agent)
        assert "has ended: exit 2" in texts_in(agent.request)[-1]
        await agent.restart()
        await agent.send("so?")
        assert (len(agent.requests()), text_in(agent.request).count("has ended")) == (4, 1)


@pytest.mark.parametrize("lines", [1, 5000])
async def test_the_ending_brings_the_end_of_the_output(project, lines):
    command = f"until [ -e go ]; do sleep 0.01; done; seq {lines}; echo cause $((6 * 7)); exit 1"
    async with running(project) as agent:
        await as_the_tui(agent)
        agent.replies(calls("shell", command=command, background=True), "it is building", "the build failed")
        await agent.send("build")
        await end_the_build(agent)
        told = texts_in(agent.request)[-1]
    assert f"{lines}\ncause 42" in told
    assert ("only the end" in told) == (lines > 1)
    assert len(told) < 2000


async def test_a_job_that_ends_during_the_last_answer_wakes_it_too(project):
    hold = threading.Event()
    async with running(project) as agent:
        await as_the_tui(agent)
        agent.replies(BUILD, Reply("it is still building, and will be for some time", hold=hold))
        await agent.submit("build")
        await agent.until(lambda: any("still" in getattr(each, "text", "") for each in agent.live))
        write(project / "go", "")
        await agent.until(lambda: agent.of(ev.JobEnded))
        hold.set()
        await agent.until(lambda: len(agent.of(ev.TurnFinished)) == 2)
        assert "has ended: exit 2" in texts_in(agent.request)[-1]


@pytest.mark.parametrize("why", ["turned off", "at its limit", "a script", "stopped", "undone"])
async def test_it_is_not_woken(project, config, why):
    write(config / "launch.toml", {"turned off": "[jobs]\nwake = false", "at its limit": "max_steps = 2"}.get(why, ""))
    async with running(project) as agent:
        if why != "a script":
            await as_the_tui(agent)
        agent.replies(BUILD, "it is building")
        await agent.send("build")
        if why == "undone":
            preview = await agent.call(wire.REWIND_PREVIEW, choice=wire.RewindChoice())
            await agent.call(wire.REWIND_START, choice=wire.RewindChoice(), digest=preview.digest)
        if why == "stopped":
            await agent.call(wire.JOB_STOP, job_id="1")
            await agent.call(wire.JOB_LIST)
        else:
            await end_the_build(agent)
        assert len(agent.of(ev.TurnStarted)) == 1


async def test_it_is_not_woken_after_an_interrupt(project):
    async with running(project) as agent:
        await as_the_tui(agent)
        agent.replies(BUILD, calls("job", id=1, wait_ms=60_000))
        await agent.submit("build")
        await agent.until(lambda: len(agent.of(ev.ModelReplied)) == 2)
        await agent.do(wire.TURN_INTERRUPT)
        await end_the_build(agent)
        assert len(agent.of(ev.TurnStarted)) == 1


async def test_the_woken_turn_has_only_the_steps_that_are_left(project):
    async with running(project, max_steps=3) as agent:
        await as_the_tui(agent)
        agent.replies(BUILD, "it is building", calls("job", id=1))
        await agent.send("build")
        await end_the_build(agent)
        assert (len(agent.requests()), agent.of(ev.TurnFinished)[-1].error_code) == (3, "step_limit")


async def test_jobs_do_not_keep_a_model_going_for_ever(project, monkeypatch):
    monkeypatch.setattr(waking, "MOST_WAKINGS", 1)
    async with running(project) as agent:
        await as_the_tui(agent)
        agent.replies(BUILD, "it is building", BUILD, "and again")
        await agent.send("build")
        await end_the_build(agent)
        await end_the_build(agent)
        assert len(agent.of(ev.TurnStarted)) == 2
