"""`run --detach` and `evener-tui tasks`, as programs."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from evener_tui import api
from evener_tui.appwire.server import hosted
from evener_tui.appwire.server.connection import Connection
from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.cli.main import main
from evener_tui.client import overview
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.session.prompt import _NOBODY
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM, until
from tests.support.released import program
from tests.support.tui import model_flags


@pytest.fixture
def stub():
    with ModelStub(window=32_000) as stub:
        yield stub


def detached(project, stub, *words):
    command = [*PROGRAM, "run", "--detach", *model_flags(stub), *words]
    return subprocess.run(command, cwd=project, input="", capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.anyio
async def test_a_detached_task_waits_with_its_question_goes_on_when_answered_and_ends(project, stub, config):
    write_skill(config / "skills", "careful", "Be careful.\n")
    replies = iter([calls("shell", command="touch made"), Reply("Made it.")])
    stub.script = lambda _: next(replies)
    started = detached(project, stub, "--permissions", "ask", "--skill", "careful", "make it")
    task_id, hub = started.stdout.removesuffix("\n"), Connection(None, lambda _: None)
    assert (started.returncode, live_sessions()) == (0, {task_id})
    try:
        async with asyncio.timeout(20):
            while (row := (await hub.call(wire.TASK_LIST, wire.ListTasks())).tasks[0]).state != "waiting":
                await asyncio.sleep(0.02)
        listed = subprocess.check_output([*PROGRAM, "tasks"], text=True).split()
        assert " ".join(listed) == f"{task_id} waiting {project} make it Run this command? touch made"
        assert (row.live, (project / "made").exists()) == (True, False)
        plain = subprocess.run([*PROGRAM, "run", "-c", "more"], cwd=project, input="", capture_output=True, text=True)
        assert (plain.returncode, "waits for an answer, so nothing was sent" in plain.stderr) == (1, True)
        with pytest.raises(api.RunError, match="waits for an answer"):
            await asyncio.to_thread(api.run, "more", resume=task_id)
    finally:
        question = (await hub.call(wire.THREAD_READ, wire.Read(task_id))).thread.evener.status.question
        await hub.call(wire.THREAD_ANSWER, wire.Reply(task_id, question.id, ApprovalAnswer("once")))
        await hub.close()
    await until(lambda: not live_sessions())
    assert (project / "made").exists()
    assert skills_in(stub.requests[0]) == [("careful", "Be careful.\n")]
    assert _NOBODY.strip() not in text_in(stub.requests[0])


def test_a_selection_that_fails_gives_no_id_and_exit_code_1(project, stub):
    failed = detached(project, stub, "--skill", "missing", "go")
    assert (failed.returncode, failed.stdout, stub.requests) == (1, "", [])
    assert "missing" in failed.stderr


def test_detach_refuses_what_needs_the_end_of_the_turn(capsys):
    assert main(["run", "--detach", "--require-checks", "go"]) == 2
    assert "--require-checks" in capsys.readouterr().err


@pytest.mark.anyio
async def test_a_detached_question_has_no_time_limit(project, monkeypatch):
    monkeypatch.setattr(hosted, "UNANSWERED_SECONDS", 0)
    async with running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch made"))
        await agent.call(wire.THREAD_DETACH)
        await agent.send("go")
        await agent.client.close()
        await asyncio.sleep(0.05)
        assert live_sessions() == {wire.id_of(agent.ref)}


def test_each_host_that_cannot_answer_is_one_row_with_its_reason(
    tmp_path, project, config, monkeypatch, capsys, last_release
):
    """This `ssh` plays each host by its name, and notes every name that it is given."""
    script = f"""#!/bin/sh
while [ "$1" != -- ]; do batch=$batch$1; shift; done
case $batch in *BatchMode=yes*) echo "$2" >> {tmp_path}/dialled;; esac
case $2 in
  down) printf 'ssh: \\033[2JConnection refused\\n' >&2; exit 255;;
  bare) exit 127;;
  slow) echo $$ > {tmp_path}/slow; exec sleep 600;;
  old) exec {" ".join(program(last_release))} hub --stdio;;
esac
"""
    write(tmp_path / "bin/ssh", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(overview, "ANSWER_SECONDS", 600)
    monkeypatch.chdir(project)
    write(project / ".evener/launch.toml", 'hosts = ["the-projects"]')

    def problems(*hosts):
        write(config / "launch.toml", f"hosts = {json.dumps(hosts)}")
        assert main(["tasks", "--json", "--trust"]) == 0
        return {row["host"]: row["problem"] for row in json.loads(capsys.readouterr().out) if row["host"]}

    found = problems("down", "bare", "old", "-oProxyCommand=x", "a;b", "$(c)")
    assert "Connection refused" in found["down"]
    assert "\x1b" not in found["down"]
    assert "not found on bare. Install it" in found["bare"]
    assert "too old to list its tasks. Upgrade" in found["old"]
    assert all("is not an ssh target" in found[name] for name in ("-oProxyCommand=x", "a;b", "$(c)"))
    assert sorted((tmp_path / "dialled").read_text().split()) == ["bare", "down", "old"]

    monkeypatch.setattr(overview, "ANSWER_SECONDS", 0.5)
    assert "did not answer in time" in problems("slow")["slow"]
    assert not psutil.pid_exists(int((tmp_path / "slow").read_text()))
