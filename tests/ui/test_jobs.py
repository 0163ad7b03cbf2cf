"""`/jobs`, `!`, and what becomes of jobs when the program ends."""

import os
import subprocess
import uuid

import psutil
import pytest

from tests.support.agent import calls, text_in, texts_in
from tests.support.model_server import Reply
from tests.support.program import PROGRAM
from tests.support.tui import in_terminal, model_flags, opened

ANYTHING = ("--permissions", "allow-all")


def script(stub, *replies):
    waiting = iter(replies)
    stub.script = lambda _: next(waiting, Reply("all done"))


@pytest.fixture
def alive(stub):
    """The model starts a job. This gives its processes."""
    seconds = f"60.{uuid.uuid4().int}"
    script(stub, calls("shell", command=f"echo serving; sleep {seconds}", background=True))
    return lambda: [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]


@pytest.mark.anyio
async def test_jobs_shows_the_running_command_sends_it_to_the_background_follows_it_and_stops_it(project, stub):
    script(stub, calls("shell", command="expr 1 + 10; until [ -e go ]; do sleep 0.01; done; expr 2 + 20; sleep 60"))
    async with opened(project, *ANYTHING, stub=stub) as tui:
        await tui.type("/jobs\n")
        await tui.shows("There are no jobs")
        await tui.type("build\n")
        await tui.shows("│ 11")
        await tui.type("/jobs\n")
        await tui.shows("the turn waits for it")
        await tui.press("tab")
        await tui.shows("1 job")
        await tui.press("enter")
        (project / "go").touch()
        await tui.shows("│ 22")
        await tui.press("escape", "ctrl+x")
        await tui.shows("Job 1 ended · stopped")
        await tui.until(lambda: "1 job" not in tui.text and len(stub.requests) == 2)
    assert "sent this command to the background" in text_in(stub.requests[-1])


@pytest.mark.anyio
async def test_a_typed_bang_runs_a_command_and_two_keep_it_from_the_model(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("!expr 6000 + 7")
        await tui.shows("! expr 6000 + 7 ─ shell · output goes with your next message")
        await tui.type("\n!!expr 7000 + 8\n")
        await tui.shows("│ 6007 exit 0")
        await tui.shows("│ 7008 exit 0")
        await tui.type("why?\n")
        await tui.shows("✓ !expr 6000 + 7 delivered whole")
        assert "goes with your next message" not in tui.text
    assert "\n6007\n" in text_in(stub.requests[0])
    assert "7008\n" not in text_in(stub.requests[0])


@pytest.mark.anyio
async def test_escape_stops_the_users_command_and_keeps_its_output(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("!expr 40 + 2; sleep 60\n")
        await tui.shows("│ 42 running")
        await tui.press("escape")
        await tui.shows("│ 42 stopped")


@pytest.mark.anyio
async def test_a_bang_that_is_pasted_recalled_or_restored_is_text(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("!touch made")
    async with opened(project, stub=stub) as tui:
        assert tui.draft.text == "!touch made"
        for typing in (tui.press(), tui.paste("!touch made"), tui.press("up")):
            await typing
            await tui.press("enter")
            await tui.idle()
    assert [texts_in(each)[-1] for each in stub.requests] == ["!touch made"] * 3
    assert not (project / "made").exists()


def test_run_takes_a_bang_as_text_and_stops_its_jobs(project, stub, alive):
    words = [*PROGRAM, "run", *model_flags(stub), *ANYTHING, "!touch made"]
    done = subprocess.run(words, cwd=project, env=os.environ, capture_output=True, text=True, timeout=60, check=True)
    assert "Job 1 ended · stopped" in done.stderr
    assert not alive()
    assert not (project / "made").exists()


def test_a_job_outlives_detach_and_ends_with_quit_which_says_so(project, stub, alive):
    with in_terminal(project, *ANYTHING, stub=stub) as terminal:
        terminal.play(("serve\r", "all done"), ("/detach\r", "1 job left running"))
        assert terminal.wait_for_exit() == 0
        assert alive()
        with in_terminal(project, "--continue", ready="1 job") as again:
            again.play(("\x03", "quits, and stops 1 job"), ("\x03", "Stopped 1 job."))
            assert again.wait_for_exit() == 0
    assert not alive()


def test_a_job_ends_when_its_session_is_killed_and_is_then_reported_as_lost(project, stub, alive):
    with in_terminal(project, *ANYTHING, stub=stub) as terminal:
        terminal.play(("serve\r", "all done"))
        [job] = alive()
        next(each for each in job.parents() if "evener_tui" in each.cmdline()).kill()
        assert not psutil.wait_procs([job], 20)[1]
    with in_terminal(project, "--continue", ready="Job 1 ended · lost"):
        assert not alive()


@pytest.mark.anyio
async def test_the_approval_of_a_job_says_that_it_is_one(project, stub):
    script(stub, calls("shell", command="touch a", background=True))
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("? Run as a background job touch a")
