"""`task/list`: what a row says, and that changes follow."""

import asyncio
import os
import socket

import pytest

from benchmarks.sessions import write_session
from evener_tui.appwire.server import task_watch
from evener_tui.appwire.server.connection import Connection
from evener_tui.config.folders import sockets_folder
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.protocol.tasks import TaskProgress
from evener_tui.session.store.progress import progress_path, save_progress
from evener_tui.system.safe_write import make_private
from evener_tui.view.styled import plain
from evener_tui.view.task_rows import task_facts
from evener_tui.view.transcript.phrases import dollars
from tests.features.checks.careful import FINISH, write_careful
from tests.session.test_costs import PRICES
from tests.support.agent import calls, running
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.program import until

pytestmark = pytest.mark.anyio


async def list_tasks():
    return (await Connection(None, lambda _: None).call(wire.TASK_LIST, wire.ListTasks())).tasks


async def only_row():
    (row,) = await list_tasks()
    return row


async def test_a_row_follows_the_turn_its_files_and_a_rewind(project):
    async with running(project) as agent:
        assert await list_tasks() == ()
        agent.replies(*(calls("write_file", file_path=name, content="x") for name in "ab"), "Wrote\nboth.")
        await agent.send("write two")
        row = await only_row()
        assert (row.title, row.state, row.step, row.files_changed) == ("write two", "done", "Wrote both.", 2)
        await agent.do(wire.REWIND_START, choice=wire.RewindChoice(conversation=False))
        assert (await only_row()).files_changed == 0
        await agent.do(wire.REWIND_START, choice=wire.RewindChoice(redo=True))
        agent.replies(Reply(status=401, error="bad key"))
        await agent.send("again")
    row = await only_row()
    assert (row.state, row.live, row.files_changed, "bad key" in row.step) == ("failed", False, 2, True)


async def test_a_secret_is_hidden_before_the_step_is_cut(project, monkeypatch):
    secret = "sk-proj-" + "q7Zx" * 12
    monkeypatch.setenv("OPENAI_API_KEY", secret)
    async with running(project) as agent:
        agent.replies("x" * 170 + " " + secret)
        await agent.send("go")
        assert secret[:16] not in progress_path(wire.id_of(agent.ref)).read_text()


async def test_an_unfinished_task_stays_listed_behind_many_newer_ones_until_it_is_deleted(project):
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch made"))
        await agent.send("go")
    task_id, newer = wire.id_of(agent.ref), [write_session(project, 4) for _ in range(22)]
    for each in newer:
        save_progress(each, TaskProgress("done"))
    os.utime(progress_path(newer[0]), (0, 0))
    async with running(project) as latest:
        await latest.send("the latest")
    rows = {row.id: row for row in await list_tasks()}
    assert (len(rows), newer[0] in rows, wire.id_of(latest.ref) in rows) == (21, False, True)
    assert (rows[task_id].state, rows[task_id].live) == ("waiting", False)
    await Connection(None, lambda _: None).call(wire.THREAD_DELETE, wire.OnThread(task_id))
    assert not progress_path(task_id).exists()


@pytest.mark.parametrize("content", [b"", b"\0\0\0", b'{"version": 99}', b'{"progress": {"state": 3}}'])
async def test_a_row_whose_file_cannot_be_read_still_shows(project, content):
    async with running(project) as agent:
        await agent.send("go")
    progress_path(wire.id_of(agent.ref)).write_bytes(content)
    row = await only_row()
    assert (row.title, row.state) == ("go", "ended")


async def test_a_watcher_hears_each_change_and_nothing_else(project, monkeypatch):
    monkeypatch.setattr(task_watch, "LOOK_EVERY_SECONDS", 0.005)
    heard = []
    watcher = Connection(None, lambda update: heard.append(update.tasks))

    def latest():
        return heard and heard[-1].tasks and (heard[-1].tasks[0].state, heard[-1].tasks[0].step)

    assert (await watcher.call(wire.TASK_LIST, wire.ListTasks(watch=True))).tasks == ()
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="sleep 30; touch a"))
        await agent.send("go")
        await until(lambda: latest() == ("waiting", "Run this command? sleep 30; touch a"))
        so_far = len(heard)
        await asyncio.sleep(0.1)
        assert len(heard) == so_far
        await agent.call(wire.THREAD_ANSWER, question_id=agent.status.question.id, answer=ApprovalAnswer("once"))
        await until(lambda: latest() == ("working", "shell sleep 30; touch a"))
    await until(lambda: latest()[0] == "paused")
    await watcher.call(wire.THREAD_DELETE, wire.OnThread(agent.ref))
    await until(lambda: heard[-1].gone == (wire.id_of(agent.ref),))
    await watcher.close()


async def test_a_task_that_was_killed_is_not_shown_as_working(project, monkeypatch):
    monkeypatch.setattr(task_watch, "LOOK_EVERY_SECONDS", 0.005)
    task_id, heard = write_session(project, 4), []
    save_progress(task_id, TaskProgress("working", jobs=1))
    with socket.socket(socket.AF_UNIX) as left_behind:
        monkeypatch.chdir(make_private(sockets_folder()))
        left_behind.bind(f"{task_id}.sock")
    watcher = Connection(None, heard.append)
    await watcher.call(wire.TASK_LIST, wire.ListTasks(watch=True))
    (row,) = (await until(lambda: heard))[0].tasks.tasks
    assert (row.state, row.live, row.jobs) == ("paused", False, 0)
    await watcher.close()


async def test_a_row_has_the_verdicts_of_checks_and_the_cost(project, config):
    write_careful(project, FINISH)
    write(config / "providers.toml", PRICES)
    async with running(project) as agent:
        agent.replies(calls("write_file", file_path="client.py", content="x = 1\n"), "Fixed.")
        await agent.send("fix it", SkillItem("careful"))
        cost = dollars(agent.status.cost_usd)
    assert plain(task_facts(await only_row())) == f"1 file · ✗ 0/1 check · {cost}"
