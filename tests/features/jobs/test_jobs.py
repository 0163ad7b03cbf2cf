"""Jobs, the user's own commands and long output, as the model gets them."""

import asyncio
import re
import uuid
from pathlib import Path

import psutil
import pytest

from evener_tui.appwire.server import hosted
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.sandbox import jobs, output_files
from evener_tui.session import managing
from evener_tui.tools import job_pattern
from tests.support.agent import calls, running, text_in, texts_in, tools_in
from tests.support.files import needs, write

pytestmark = pytest.mark.anyio

KEY = "sk-proj-4f9a8c7e6d5b4a392817"
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture(params=["off", "read-only", "workspace-write", "restricted"])
def sandbox(request):
    if request.param != "off":
        needs("bwrap")
    return request.param


class Sleeper:
    def __init__(self):
        self.command = f"sleep 60.{uuid.uuid4().int}"

    @property
    def alive(self):
        return any(each.info["cmdline"] == self.command.split() for each in psutil.process_iter(["cmdline"]))


async def result_of(agent, tool, **arguments):
    """One turn with one call, allowed if it asks. Returns the result as the model got it."""
    agent.replies(calls(tool, **arguments))
    await agent.send("go on")
    if agent.status.question:
        await agent.answer(ApprovalAnswer("once"))
    return [each["content"] for each in agent.request["messages"] if each["role"] == "tool"][-1]


async def start(agent, command):
    return await result_of(agent, "shell", command=f"echo ready; {command}", background=True)


async def ended(agent, job_id):
    await agent.until(lambda: job_id in [each.job_id for each in agent.of(ev.JobEnded)])


async def test_a_job_lives_through_turns_and_a_reload_and_each_read_gives_what_is_new(project):
    async with running(project) as agent:
        assert await start(agent, f"{UNTIL_GO}; echo second; exit 3") == "ready\n[Started. Job 1 is running.]"
        await agent.call(wire.THREAD_RELOAD)
        assert agent.status.jobs == ("1",)
        assert await result_of(agent, "job", id=1) == "[Job 1 is running. No new output.]"
        (project / "go").touch()
        await ended(agent, "1")
        assert await result_of(agent, "job", id="1", action="read") == "second\n[Job 1 has ended: exit 3.]"
        assert text_in(agent.request).count("; exit 3`) has ended: exit 3.") == 1
        assert agent.status.jobs == ()
        assert "no job 2. The latest are: 1." in await result_of(agent, "job", id="2")


async def test_a_job_that_the_model_stops_leaves_no_process_and_is_not_reported_again(project, sandbox):
    sleeper = Sleeper()
    async with running(project, sandbox=sandbox) as agent:
        await start(agent, sleeper.command)
        await agent.until(lambda: sleeper.alive)
        assert "stopped by the model" in await result_of(agent, "job", id="1", action="stop")
        await agent.until(lambda: not sleeper.alive)
        await agent.send("and now?")
        assert text_in(agent.request).count("has ended") == 1


async def test_a_job_obeys_rules_and_the_sandbox(project, config):
    needs("bwrap")
    write(config / "launch.toml", '[rules]\ndeny = ["Bash(rm *)"]\n')
    async with running(project, sandbox="read-only", permissions="ask") as agent:
        assert "Denied by" in await start(agent, "rm x")
        assert not agent.of(ev.JobStarted)
        await start(agent, "touch made")
        await ended(agent, "1")
        assert (len(agent.of(ev.ApprovalRequested)), agent.of(ev.JobEnded)[0].exit_code) == (1, 1)
        assert not (project / "made").exists()


async def test_after_a_restart_a_job_is_lost_and_never_started_again(project):
    sleeper = Sleeper()
    async with running(project) as agent:
        await start(agent, f"echo ran >> log; {sleeper.command}")
        await agent.until(lambda: sleeper.alive)
        await agent.restart()
        assert not sleeper.alive
        assert "not started again" in await result_of(agent, "job", id="1")
        assert "has ended: lost" in text_in(agent.request)
        assert "Job 2" in await start(agent, "true")
    assert (project / "log").read_text() == "ran\n"


async def test_with_nobody_attached_a_job_goes_on_for_a_time(project, monkeypatch):
    sleeper = Sleeper()
    async with running(project) as agent:
        await start(agent, sleeper.command)
        await agent.client.call(wire.THREAD_LEAVE, wire.Leave(agent.ref))
        assert [each.running for each in (await agent.call(wire.JOB_LIST)).jobs] == [True]
        monkeypatch.setattr(hosted, "UNATTENDED_SECONDS", 0.01)
        await agent.client.call(wire.THREAD_LEAVE, wire.Leave(agent.ref))
        await asyncio.wait_for(agent.host.until_empty(), 20)
        assert not sleeper.alive
        await agent.restart()
        await agent.send("and now?")
        assert "stopped because nobody was attached" in text_in(agent.request)


async def test_waiting_for_a_silent_job_is_progress_and_polling_it_is_not(project):
    async with running(project) as agent:
        await start(agent, UNTIL_GO)
        agent.replies(*[calls("job", id="1", wait_ms=100)] * 13)
        assert (await agent.send("wait for it"))[-1].status == "completed"
        agent.replies(*[calls("job", id="1")] * 13)
        assert (await agent.send("poll it"))[-1].error_code == "no_progress"


async def test_the_running_command_can_be_sent_to_the_background(project):
    async with running(project) as agent:
        agent.replies(calls("shell", command=f"echo first; {UNTIL_GO}; echo last"))
        await agent.submit("build it")
        await agent.until(lambda: any(isinstance(each, ev.ToolOutput) for each in agent.live))
        [waited_for] = (await agent.call(wire.JOB_LIST)).jobs
        await agent.do(wire.JOB_BACKGROUND, job_id=waited_for.id)
        assert texts_in(agent.request)[-1] == "first\n[The user sent this command to the background. Job 1 is running.]"
        with pytest.raises(wire.WireError, match="No call is waiting"):
            await agent.call(wire.JOB_BACKGROUND, job_id="1")
        (project / "go").touch()
        assert await result_of(agent, "job", id="1", wait_ms=20_000) == "last\n[Job 1 has ended: exit 0.]"
        assert (await agent.call(wire.JOB_READ, job_id="1")).text == "first\nlast\n"


async def test_only_so_many_jobs_run_at_once(project, monkeypatch):
    monkeypatch.setattr(jobs, "RUNNING_LIMIT", 1)
    async with running(project) as agent:
        await start(agent, UNTIL_GO)
        assert "which is the limit" in await start(agent, UNTIL_GO)
        assert agent.status.jobs == ("1",)


async def test_a_delegates_job_is_the_sessions(project):
    write(project / ".evener/agents/runner.md", "---\nname: runner\ndescription: Runs.\ntools: Bash\n---\nRun.\n")
    async with running(project, trust=True) as agent:
        agent.replies(calls("shell", command=f"echo ready; {UNTIL_GO}", background=True), to="delegate")
        await result_of(agent, "delegate", task="start it", agent_type="runner")
        assert "job" in tools_in(agent.requests("delegate")[0])
        assert agent.status.jobs == ("1",)
        await agent.call(wire.JOB_STOP, job_id="1")
        await agent.send("and now?")
        assert "has ended: stopped" in texts_in(agent.request)[-1]


async def test_the_preview_of_an_undo_names_the_jobs_that_ran(project):
    async with running(project) as agent:
        await start(agent, UNTIL_GO)
        [note] = (await agent.call(wire.REWIND_PREVIEW)).cannot_undo
        assert note.startswith("Job 1 (`echo ready;")
        assert "still running" in note


async def test_an_interrupted_command_keeps_its_output(project):
    async with running(project) as agent:
        agent.replies(calls("shell", command="seq 2000; sleep 60"))
        await agent.submit("count")
        await agent.until(lambda: any("2000" in getattr(each, "text", "") for each in agent.live))
        await agent.do(wire.TURN_INTERRUPT)
        await agent.send("what did it print?")
        assert "".join(f"{n}\n" for n in range(1, 2001)) + "[The call was interrupted" in text_in(agent.request)


async def test_a_daemon_is_there_for_the_next_call_and_ends_with_the_session(project, sandbox):
    sleeper = Sleeper()
    async with running(project, sandbox=sandbox) as agent:
        result = await result_of(agent, "shell", command=f"setsid {sleeper.command} & echo started; exit 3")
        assert result.startswith("started\n[Exit code 3.]\n[What it left running goes on as job 1.]")
        assert await result_of(agent, "shell", command="true & wait; echo out; echo err >&2") == "out\nerr"
        assert (sleeper.alive, agent.status.jobs) == (True, ("1",))
    assert not sleeper.alive


async def test_a_command_past_its_timeout_goes_on_as_a_job_whose_end_has_its_parts(project):
    async with running(project) as agent:
        result = await result_of(
            agent, "shell", command=f"{UNTIL_GO}; echo built; ls nothing 2>&- | cat", timeout_ms=50
        )
        assert result.endswith("goes on in the background. Job 1 is running.]")
        (project / "go").touch()
        result = await result_of(agent, "job", id="1", wait_ms=20_000)
        assert result == "built\n[`ls nothing 2>&-` exited with 2.]\n[Job 1 has ended: ls exit 2.]"
        assert [each.exit_code for each in agent.of(ev.JobEnded)[0].parts[-3:]] == [0, 2, 0]


async def test_colours_and_redrawn_lines_arrive_as_their_final_text(project):
    bar = r"for n in $(seq 100); do printf '\r\033[K\033[32m%d%%\033[0m' $n; done; printf '\r\n\033]0;title\007done\n'"
    async with running(project) as agent:
        assert await result_of(agent, "shell", command=bar) == "100%\ndone"


async def test_long_output_is_read_and_searched_after_a_resume_and_goes_with_the_session(project, sandbox):
    async with running(project, sandbox=sandbox, permissions="ask") as agent:
        result = await result_of(agent, "shell", command="seq 100000")
        path = re.search(r"The whole output is in (\S+):", result)[1]
        assert "\n50000\n" not in result
        await agent.restart()
        await agent.call(wire.THREAD_RELOAD)
        assert "50000\t50000" in await result_of(agent, "read_file", file_path=path, offset=50000, limit=1)
        assert await result_of(agent, "grep", pattern="^54321$", path=path) == f"{path}\n54321:54321"
        assert len(agent.of(ev.ApprovalRequested)) == 1
        assert await result_of(agent, "shell", command=f"tail -1 {path}") == "100000"
        assert (Path(path).stat().st_mode & 0o077, Path(path).parent.stat().st_mode & 0o077) == (0, 0)
    managing.delete(agent.journal.stem)
    assert not Path(path).parent.exists()


async def test_waiting_for_a_pattern_ends_when_new_output_matches(project):
    async with running(project) as agent:
        await start(agent, f"{UNTIL_GO}; echo port 8000; seq 50000; sleep 60")
        assert await result_of(agent, "job", id=1, wait_for="ready") == "[wait_for matched. Job 1 is running.]"
        assert "did not match" in await result_of(agent, "job", id=1, wait_for="ready", wait_ms=10)
        (project / "go").touch()
        result = await result_of(agent, "job", id=1, wait_for=r"^port \d+$")
        assert (result.startswith("port 8000"), result.endswith("matched. Job 1 is running.]")) == (True, True)
        assert "not a regular expression" in await result_of(agent, "job", id=1, wait_for="(")


async def test_a_pattern_that_never_ends_is_refused(project, monkeypatch):
    monkeypatch.setattr(job_pattern, "SEARCH_SECONDS", 0.3)
    async with running(project) as agent:
        await start(agent, f"echo {'a' * 60}; sleep 60")
        assert "too slow" in await result_of(agent, "job", id=1, wait_for="(a+)+b")


async def test_output_on_disk_is_bounded_and_keeps_its_ends(project, monkeypatch):
    monkeypatch.setattr(output_files, "FILE_LIMIT", 400_000)
    monkeypatch.setattr(output_files, "TOTAL_LIMIT", 400_000)
    async with running(project) as agent:
        results = [await result_of(agent, "shell", command=f"seq {n}") for n in (60_000, 300_000)]
        older, newer = (Path(re.search(r"is in (\S+):", each)[1]) for each in results)
        head, left_out, tail = re.split(r"\n\[… ([\d,]+) bytes left out …\]\n", newer.read_text())
        whole = "".join(f"{n}\n" for n in range(1, 300_001))
        assert head + whole[len(head) : len(head) + int(left_out.replace(",", ""))] + tail == whole
        assert newer.stat().st_size <= 400_000
        assert "More of both ends" in results[1]
        assert not older.exists()


async def test_a_key_is_hidden_wherever_output_goes(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    write(project / "key", KEY)
    in_two_writes = "head -c 9 key; sleep 0.05; tail -c +10 key; echo"
    async with running(project) as agent:
        await start(agent, f"{in_two_writes}; seq 20000; : {KEY[:4]}")
        await agent.call(wire.SHELL_RUN, command=f"cat key; : {KEY}")
        await ended(agent, "1")
        await ended(agent, "!1")
        await result_of(agent, "job", id="1")
        kept = Path(re.search(r"is in (\S+):", text_in(agent.request))[1]).read_text()
        assert "[secret hidden: " in kept
        shown = [agent.live, await agent.call(wire.JOB_LIST), await agent.call(wire.JOB_READ, job_id="!1")]
        assert KEY not in f"{kept}{shown}{agent.request}{agent.journal.read_text()}"


async def test_the_users_command_goes_with_the_next_message_once_and_has_a_receipt(project):
    async with running(project, permissions="ask") as agent:
        for _ in range(2):
            await agent.call(wire.SHELL_RUN, client_mutation_id="same", command="echo x >> log; expr 6 '*' 7; false")
        await agent.call(wire.SHELL_RUN, command="expr 1000 + 234", private=True)
        await ended(agent, "!1")
        await ended(agent, "!2")
        assert not agent.stub.requests
        await agent.send("why?")
        assert re.search(r"themselves: exit 1.\]\n<file-.*expr.*>\n42\n</file", texts_in(agent.request)[-1])
        assert [each.status for each in agent.of(ev.InstructionOutcome)] == ["pending", "delivered"]
        await agent.restart()
        assert "no job !2" in await result_of(agent, "job", id="!2")
        assert text_in(agent.request).count("\n42\n") == 1
        assert "1234\n" not in text_in(agent.request)
        assert "1000 +" not in text_in(agent.request)
    assert (project / "log").read_text() == "x\n"


async def test_the_users_command_is_sandboxed_and_one_that_still_runs_or_is_cut_says_so(project):
    needs("bwrap")
    async with running(project, sandbox="read-only") as agent:
        with pytest.raises(wire.WireError, match="must not be empty"):
            await agent.call(wire.SHELL_RUN, command=" ")
        await agent.call(wire.SHELL_RUN, command=f"{UNTIL_GO}; seq 20000; touch made")
        await agent.send("too early")
        assert [each.code for each in agent.of(ev.Notice)] == ["command_running"]
        (project / "go").touch()
        await ended(agent, "!1")
        await agent.send("now")
        assert "Read-only file system" in text_in(agent.request)
        assert "left out" in agent.of(ev.InstructionOutcome)[-1].instruction.cut


async def test_a_daemon_of_the_users_command_lives_on_and_holds_no_output_back(project, sandbox):
    sleeper = Sleeper()
    async with running(project, sandbox=sandbox) as agent:
        await agent.call(wire.SHELL_RUN, command=f"setsid {sleeper.command} & sleep 0.05; expr 40 + 2")
        await ended(agent, "!1")
        await agent.send("see?")
        assert ("42\n[What it left running goes on" in text_in(agent.request), sleeper.alive) == (True, True)
    assert not sleeper.alive
