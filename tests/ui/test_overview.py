"""`/tasks`: answering, opening, stopping and starting tasks from the overview."""

import os
import subprocess

import pytest

from evener_tui.appwire.server import presence, task_watch
from evener_tui.appwire.transport.sockets import live_sessions
from evener_tui.client.draft import Draft
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.ui.title import terminal_title
from tests.support.agent import calls, running, text_in
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.tui import model_flags, opened
from tests.ui.test_over_ssh import sshd  # noqa: F401

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(task_watch, "LOOK_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(presence, "LOOK_EVERY_SECONDS", 0.01)


@pytest.fixture
async def other(tmp_path):
    """A task in another folder that has changed a file, and waits to run a command."""
    (tmp_path / "api").mkdir()
    async with running(tmp_path / "api", permissions="accept-edits") as agent:
        agent.replies(calls("write_file", file_path="notes", content="plums\n"), calls("shell", command="touch made"))
        await agent.send("the other one")
        yield agent


async def show_tasks(tui, expected):
    await tui.press("f2")
    await tui.type("tasks\n")
    await tui.shows("Ctrl+X answer")
    await tui.shows(expected)


async def open_question(tui):
    await tui.press("ctrl+x")
    await tui.shows("Allow once")
    await tui.until(lambda: not tui.app.typeahead.is_waiting)
    await tui.press()


async def test_a_question_is_answered_only_by_a_key_that_comes_after_it_was_seen(project, stub, other):
    async with opened(project, stub=stub) as tui:
        await tui.shows("1 task waits")
        await show_tasks(tui, "waiting the other one api │ │ Run this command? touch made 1 file")
        tui.wait(5)
        await tui.press("ctrl+x", "y")  # typed ahead
        await tui.shows("api the other one")
        await tui.shows("Not answered")
        for _ in range(3):  # and typing on
            tui.wait(0.5)
            await tui.press("y")
        assert other.of(ev.ApprovalAnswered) == []
        tui.wait(1)
        await tui.press("y")
        await tui.shows("done the other one")
        assert (other.project / "made").exists()
        assert "waits" not in tui.text


async def test_the_bell_rings_once_and_the_title_changes_for_a_task_that_begins_to_wait(project, stub, monkeypatch):
    rung = []
    monkeypatch.setattr("evener_tui.ui.app.EvenerApp.bell", lambda _: rung.append(True))
    async with opened(project, stub=stub) as tui, running(project, permissions="ask") as agent:
        agent.replies(calls("shell", command="touch made"))
        await agent.send("go")
        await tui.shows("1 task waits")
        await show_tasks(tui, "waiting go")
        assert (rung, terminal_title(tui.app.current)) == ([True], "? project · 1 task waits")


async def test_a_reason_reaches_the_task_that_asked_also_after_its_process_ended(project, stub, other):
    await other.close()
    async with opened(project, "--permissions", "allow-all", stub=stub) as tui:
        await show_tasks(tui, "waiting the other one")
        await open_question(tui)
        tui.wait(1)
        await tui.type("nuse make\n")
        await tui.shows("done the other one")
    assert "use make" in text_in(other.request)
    assert (stub.requests, (other.project / "made").exists()) == ([], False)


async def test_an_answer_that_comes_too_late_is_reported_and_its_words_are_kept(project, stub, other):
    async with opened(project, stub=stub) as tui:
        await show_tasks(tui, "waiting the other one")
        await open_question(tui)
        await other.do(wire.TURN_INTERRUPT)
        tui.wait(1)
        await tui.type("nuse make\n")
        await tui.shows("no longer open")
        await tui.until(lambda: tui.draft == Draft("use make"))


async def test_the_diff_of_an_unfinished_task_starts_nothing_and_stop_ends_it(project, stub, other):
    await other.close()
    async with opened(project, stub=stub) as tui:
        await show_tasks(tui, "waiting the other one")
        await tui.press("tab")
        await tui.shows("+ plums")
        await tui.until(lambda: wire.id_of(other.ref) not in live_sessions())
        await tui.press("escape")
        await tui.shows("waiting the other one")
        await tui.press("ctrl+k")
        await tui.shows("Stop “the other one” in api?")
        await tui.press("ctrl+k")
        await tui.shows("stopped the other one")
    assert (len(other.requests()), (other.project / "made").exists()) == (2, False)


@pytest.mark.parametrize("sent", ["", "mine\n"])
async def test_drafts_and_options_survive_going_to_a_task_and_back(project, stub, other, sent):
    async with opened(project, "--allow", "Bash(make *)", stub=stub) as tui:
        if sent:
            await tui.type(sent)
            await tui.idle()
        await tui.type("half typed")
        await show_tasks(tui, "waiting the other one")
        await tui.press("enter")
        await tui.shows("Enter allows once")
        assert tui.draft == Draft()
        await tui.type("for the other")
        await tui.until(lambda: live_sessions() == {wire.id_of(other.ref)})
        await show_tasks(tui, "(this one) the other one")
        await tui.press("down", "enter")
        await tui.until(lambda: tui.draft == Draft("half typed"))
        assert tui.app.current.conversation.options.allow == ("Bash(make *)",)
        await show_tasks(tui, "waiting the other one")
        await tui.press("enter")
        await tui.until(lambda: tui.draft == Draft("for the other"))


async def test_a_new_task_starts_in_the_chosen_folder_while_this_one_goes_on(project, stub, hold, other):
    async with opened(project, stub=stub) as tui:
        await tui.type("mine\n")
        await tui.shows("first half")
        await show_tasks(tui, "working (this one) mine")
        await tui.press("ctrl+t")
        await tui.shows("Start a task in")
        await tui.press("down", "enter")
        await tui.shows("Esc goes back")
        await tui.type("a third\n")
        await tui.shows("later answer")
        await show_tasks(tui, "done (this one) a third api")
        await tui.shows("working mine project")


async def test_a_task_behind_sshd_is_answered_after_the_link_was_lost(project, stub, config, sshd):  # noqa: F811
    write(config / "launch.toml", 'hosts = ["box"]')
    replies = iter([calls("shell", command="touch made"), Reply("Made it \x1b[2J there.")])
    stub.script = lambda _: next(replies)
    command = ["ssh", "box", "evener-tui", "run", "--detach", "--permissions", "ask", *model_flags(stub), "far"]
    subprocess.run(command, input=b"", capture_output=True, check=True, env=os.environ)
    logins = (sshd.folder / "log").read_text().count("Accepted")
    async with opened(project, stub=stub) as tui:
        assert (sshd.folder / "log").read_text().count("Accepted") == logins
        await show_tasks(tui, "waiting far box:home")
        await tui.shows("1 task waits")
        sshd.go_down()
        await tui.shows("down box")
        sshd.down = False
        await tui.shows("waiting far box:home")
        await open_question(tui)
        assert "box:" in tui.text
        tui.wait(1)
        await tui.press("y")
        await tui.shows("Made it [2J there.")
    assert (sshd.home / "made").exists()
