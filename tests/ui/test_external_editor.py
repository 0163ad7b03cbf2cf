"""No way out of $EDITOR loses what was written, there or in the composer."""

import re
import threading

import pytest

from evener_tui.config.folders import state_folder
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.tui import in_terminal, opened
from tests.terminal.test_in_a_terminal import journals


@pytest.fixture
def editor(project):
    write_skill(project / "skills", "tidy", "Tidy.\n")
    return lambda script: f"sh {write(project / 'edit.sh', script)}"


@pytest.mark.parametrize("waiting", ["exec sleep 60", "read _; exit 1"])
def test_what_was_saved_in_it_survives_a_hang_up(project, editor, waiting):
    command = editor(f'echo "and more" >> "$1"; echo EDITING; {waiting}')
    with in_terminal(project, EDITOR=f"trap '' HUP; {command}" if "read" in waiting else command) as terminal:
        terminal.send("do /tidy\t\x07")
        terminal.wait_for("EDITING")
        terminal.hang_up()
        terminal.process.wait(20)
    with in_terminal(project, ready="do /tidy and more") as terminal:
        terminal.send("\r")
        terminal.wait_for("delivered whole")


def test_a_hang_up_while_editing_a_recalled_input_keeps_the_draft_behind_it(project, editor):
    with in_terminal(project, EDITOR=editor('echo " again" >> "$1"; echo EDITING; exec sleep 60')) as terminal:
        terminal.send("first\r")
        terminal.wait_for("not a language model")
        terminal.send("my own draft\x1b[A\x07")
        terminal.wait_for("EDITING")
        terminal.hang_up()
        terminal.process.wait(20)
    with in_terminal(project, "--continue", ready="first again") as terminal:
        assert "my own draft" in terminal.text


def test_what_a_failing_editor_saved_is_kept_where_the_message_says(project, editor):
    with in_terminal(project, size=(400, 24), EDITOR=editor('echo "an hour of work" > "$1"; exit 3')) as terminal:
        terminal.send("as it was\x07")
        terminal.wait_for("exit code 3")
        terminal.wait_for("❯ as it was")
        name = re.search(r"edited-\w+\.md", terminal.text)[0]
    assert (state_folder() / "drafts" / name).read_text() == "an hour of work\n"


def test_one_undo_takes_the_edit_back(project, editor):
    with in_terminal(project, EDITOR=editor('echo after > "$1"')) as terminal:
        terminal.send("before\x07")
        terminal.wait_for("❯ after")
        terminal.send("\x1a")
        terminal.wait_for("❯ before")


def test_the_enter_that_follows_it_sends_and_approves_nothing(project, stub, editor):
    release = threading.Event()
    stub.script = lambda _: Reply("working", calls=(("shell", {"command": "touch ran"}),), hold=release)
    with in_terminal(
        project, "--permissions", "ask", stub=stub, EDITOR=editor('echo EDITING; read _; echo written > "$1"')
    ) as terminal:
        terminal.send("go\r")
        terminal.wait_for("working")
        terminal.send("\x07")
        terminal.wait_for("EDITING")
        release.set()
        terminal.wait_until(lambda: any(b"approval_requested" in each.read_bytes() for each in journals()))
        terminal.send("\r\r")
        terminal.wait_for("❯ written")
        terminal.send("more")
        terminal.wait_for("more\n")
        assert "❯ written" in terminal.text
        assert "? Run  touch ran" in terminal.text
    assert not (project / "ran").exists()


@pytest.mark.anyio
async def test_a_question_that_came_while_it_was_open_has_not_been_in_sight(project, stub, editor, hold, monkeypatch):
    stub.script = lambda _: Reply("working", calls=(("shell", {"command": "touch ran"}),), hold=hold)
    monkeypatch.setenv("VISUAL", editor(f"until [ -e {project}/done ]; do sleep 0.02; done"))
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.press("ctrl+g")
        hold.set()
        await tui.shows("? Run touch ran")
        tui.wait(5)
        write(project / "done", "")
        await tui.until(lambda: not tui.app.typeahead.is_waiting)
        await tui.press("enter", "escape")
        await tui.idle()
    assert not (project / "ran").exists()
