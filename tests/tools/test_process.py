import asyncio
import subprocess
import sys
import tracemalloc
import uuid

import psutil
import pytest

from evener_tui.sandbox.process import Finished, run_shell
from evener_tui.sandbox.running import PROGRESS_SIZE
from tests.support.files import needs

pytestmark = pytest.mark.anyio


def run(command, workspace, **options):
    return run_shell(command, workspace, **{"timeout": 30, "limit": 30_000, **options})


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


class Sleepers:
    """Three processes that ignore signals: in the group, in a group of their own, and a daemon."""

    def __init__(self):
        self.mark = f"60.{uuid.uuid4().int}"
        sleep = f"sleep {self.mark}"
        self.command = f"trap '' TERM INT HUP; {sleep} & (setsid {sleep} &); set -m; {sleep} & "

    def alive(self):
        return sum(each.info["cmdline"] == ["sleep", self.mark] for each in psutil.process_iter(["cmdline"]))


@pytest.fixture(params=["off", "workspace-write"])
def sleepers(request, workspace, monkeypatch):
    monkeypatch.setattr("evener_tui.sandbox.process.CLEARING_SECONDS", 0.05)
    needs("setsid")
    if request.param != "off":
        needs("bwrap")
    workspace.sandbox = request.param
    return Sleepers()


async def test_both_streams_and_the_exit_code_come_back(workspace, project):
    finished = await run(r"pwd; echo err >&2; printf '\xff'; exit 3", workspace)
    assert finished == Finished(f"{project}\nerr\n\ufffd", 3, timed_out=False, cut=False)
    assert (await run("kill -TERM 0", workspace)).exit_code == 143
    assert (await run("yes | head -1", workspace)).output == "y\n"
    assert (await run("--version", workspace)).exit_code == 127


async def test_there_is_no_input_or_terminal_to_wait_on(workspace):
    finished = await run("cat; wait; (: </dev/tty) 2>/dev/null || echo none", workspace)
    assert finished.output == "none\n"


async def test_keys_are_withheld_and_variables_are_given(workspace, monkeypatch):
    monkeypatch.setenv("VENDOR_KEY", "sk-secret")
    workspace.hidden_variables = frozenset({"VENDOR_KEY"})
    workspace.variables = {"VENDOR_KEY": "sk-secret-too", "APP_MODE": "test"}
    output = (await run("env", workspace, variables={"ROOT": "a b"})).output
    assert "APP_MODE=test\n" in output
    assert "sk-secret" not in output
    assert "ROOT=a b\n" in output


async def test_added_variables_reach_a_sandboxed_command_and_not_bubblewrap(workspace, project):
    needs("bwrap")
    workspace.sandbox, workspace.variables = "workspace-write", {"APP_MODE": "it's a test"}
    task = asyncio.create_task(run("printenv APP_MODE; touch began; until [ -e go ]; do sleep 0.01; done", workspace))
    await until((project / "began").exists)
    outside = next(each for each in psutil.Process().children(recursive=True) if each.name() == "bwrap").environ()
    (project / "go").touch()
    assert ((await task).output, "APP_MODE" in outside) == ("it's a test\n", False)


async def test_a_flood_keeps_its_ends_in_little_memory(workspace):
    tracemalloc.start()
    finished = await run("echo first; yes | head -c 50000000; echo last", workspace, limit=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert finished.cut
    assert finished.output.startswith("first\n")
    assert finished.output.endswith("last\n")
    assert "49,999,011 bytes left out" in finished.output


async def test_progress_shows_the_latest_output_while_the_command_runs(agent, project):
    shown = agent.progress
    command = "seq 20000; until [ -e go ]; do sleep 0.01; done"
    task = asyncio.create_task(agent("shell", command=command))
    await until(lambda: shown and shown[-1].endswith("20000\n"))
    (project / "go").touch()
    await task
    assert max(map(len, shown)) <= PROGRESS_SIZE


async def test_background_processes_end_with_the_command(workspace, project, sleepers):
    task = asyncio.create_task(run(sleepers.command + "until [ -e go ]; do sleep 0.01; done", workspace))
    await until(lambda: sleepers.alive() == 3)
    (project / "go").touch()
    assert (await task).exit_code == 0
    assert not sleepers.alive()


async def test_cancelling_ends_every_process(workspace, sleepers):
    task = asyncio.create_task(run(sleepers.command + "wait", workspace))
    await until(lambda: sleepers.alive() == 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleepers.alive()


async def test_a_timeout_ends_every_process_even_in_a_flood(workspace, sleepers):
    finished = await run(sleepers.command + "yes", workspace, timeout=0.3)
    assert (finished.timed_out, finished.exit_code) == (True, None)
    assert not sleepers.alive()


async def test_nothing_outlives_a_killed_session(workspace, project, sleepers, tmp_path, monkeypatch):
    script = """
import asyncio, pathlib, sys
from evener_tui.sandbox.process import run_shell
from evener_tui.sandbox.workspace import Workspace
here = pathlib.Path.cwd()
asyncio.run(run_shell(sys.argv[1], Workspace(here, here, sandbox=sys.argv[2]), timeout=60, limit=100))
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    words = [sys.executable, "-c", script, sleepers.command + "wait", workspace.sandbox]
    with subprocess.Popen(words, cwd=project) as session:
        try:
            await until(lambda: sleepers.alive() == 3)
        finally:
            session.kill()
    await until(lambda: not sleepers.alive())


async def test_the_next_command_has_the_same_supervisor_and_nothing_else_of_the_last(workspace, project):
    first = await run("echo $PPID; cd /", workspace, variables={"ONCE": "1"})
    descriptors = psutil.Process(int(first.output)).num_fds()
    for _ in range(10):
        assert (await run("echo $PPID$ONCE; pwd", workspace)).output == f"{first.output}{project}\n"
    assert psutil.Process(int(first.output)).num_fds() <= descriptors


async def test_a_killed_supervisor_is_replaced(workspace):
    assert (await run("kill -KILL $PPID", workspace)).exit_code == 137
    idle = psutil.Process(int((await run("echo $PPID", workspace)).output))
    idle.kill()
    await until(lambda: idle.status() == psutil.STATUS_ZOMBIE)
    assert (await run("echo fine", workspace)).output == "fine\n"


async def test_a_command_that_cannot_start_says_why(workspace, project):
    assert "too long" in (await run(": " + "x" * 3_000_000, workspace)).output
    project.rmdir()
    finished = await run("true", workspace)
    assert finished.exit_code == 126
    assert str(project) in finished.output


async def test_the_shell_tool_reports_failure_silence_and_cuts(agent):
    failed = await agent("shell", command="echo no; exit 2")
    assert (failed.text, failed.is_error, failed.brief) == ("no\n[Exit code 2.]", True, "exit 2")
    silent = await agent("shell", command="true")
    assert (silent.text, silent.is_error, silent.brief) == ("[No output. Exit code 0.]", False, "exit 0")
    agent.output_limit = 1000
    cut = await agent("shell", command="seq 10000")
    assert len(cut.text.encode()) <= 1000
    assert "The whole output is in" in cut.text
