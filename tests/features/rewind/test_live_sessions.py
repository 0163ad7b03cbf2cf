"""Managing sessions that are live."""

import pytest

from evener_tui.appwire.server import presence
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session.store.journal import journal_path, read_events
from tests.features.rewind.work import shell
from tests.support.agent import running

pytestmark = pytest.mark.anyio


async def test_the_list_and_other_sessions_know_who_works_and_who_waits(project, monkeypatch):
    monkeypatch.setattr(presence, "LOOK_EVERY_SECONDS", 0.01)
    async with running(project) as watcher:

        async def states():
            threads = (await watcher.client.call(wire.THREAD_LIST, wire.Nothing())).threads
            return [each.state for each in threads]

        async with running(project, permissions="ask") as asker:
            asker.replies(shell("sleep 30; touch a"))
            await asker.send("go")
            await watcher.until(lambda: watcher.status.others_waiting == 1)
            assert (await states(), asker.status.others_waiting) == (["waiting"], 0)
            await asker.call(wire.THREAD_ANSWER, question_id=asker.status.question.id, answer=ApprovalAnswer("once"))
            await watcher.until(lambda: not watcher.status.others_waiting)
            assert await states() == ["working"]
            await asker.do(wire.TURN_INTERRUPT)
            assert await states() == ["idle"]
            with pytest.raises(wire.WireError, match="is live"):
                await watcher.client.call(wire.THREAD_DELETE, wire.OnThread(asker.ref))
        assert await states() == ["ended"]


async def test_a_fork_of_a_running_session_repeats_none_of_its_work(work, project):
    agent = work.agent
    agent.replies(shell("echo ran >> log; sleep 30"))
    await agent.submit("start")
    await agent.until((project / "log").exists)
    await agent.submit("queued", method=wire.TURN_QUEUE)
    fork = (await agent.client.call(wire.THREAD_FORK, wire.Fork(ref=agent.ref))).thread
    assert (fork.evener.status.busy, fork.evener.queue, fork.title) == (False, (), "Fork of start")
    assert "original keeps 1 queued input" in read_events(journal_path(fork.id))[-1].message
    assert (agent.status.busy, len(agent.queue), agent.of(ev.TurnFinished)) == (True, 1, [])
    assert work.read("log") == "ran\n"
