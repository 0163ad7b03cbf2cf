"""Worktrees as a user meets them: in the TUI, beside another session, and on another host."""

import asyncio
import os

import pytest

from evener_tui.cli.main import main
from evener_tui.config.options import Options
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.protocol import methods as wire
from tests.features.rewind.work import commit_all, git
from tests.support.agent import running
from tests.support.files import write
from tests.support.model_server import ModelStub
from tests.support.program import speaking
from tests.support.released import program
from tests.support.sshd import Sshd
from tests.support.tui import in_terminal, opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def checkout(project):
    write(project / "a.txt", "old\n")
    commit_all(project)
    return project


async def test_a_task_is_started_from_the_launcher_applied_undone_and_discarded(checkout):
    task = WorktreePlace.planned(checkout, "fix").root
    async with opened(checkout, "--detail", "chat", size=(160, 24)) as tui:
        await tui.type("/new\n/worktree\nno good\n")
        await tui.shows("cannot name a git branch")
        await tui.press("ctrl+u")
        await tui.type("fix\n")
        await tui.shows("/worktree fix")
        assert not task.exists()
        await tui.type("go\n")
        await tui.shows(f"{checkout} · worktree fix")
        await tui.idle()
        write(task / "a.txt", "new\n")
        await tui.type("/worktrees\n")
        await tui.shows("fix live 1 file changed")
        await tui.press("enter")
        await tui.shows("a.txt +1 -1")
        assert (checkout / "a.txt").read_text() == "old\n"
        await tui.press("enter")
        await tui.shows("To take it back: /worktrees undo fix")
        assert (checkout / "a.txt").read_text() == "new\n"
        await tui.type("/worktrees\n")
        await tui.press("ctrl+z", "enter")
        await tui.shows("Undid the apply")
        write(checkout / "a.txt", "mine\n")
        await tui.type("/worktrees apply fix\n")
        await tui.shows("a.txt: it was edited in the checkout too")
        await tui.press("escape")
        await tui.type("/new\n")
        await tui.shows(f"/dir {checkout} /worktree none")
        await tui.type("go\n")
        await tui.idle()
        await tui.type("/worktrees remove fix\n")
        await tui.shows("nowhere else: │ │ │ │ file a.txt")
        await tui.press("ctrl+d")
        await tui.shows("saved as refs/evener/discarded/fix")
    assert (task.exists(), (checkout / "a.txt").read_text()) == (False, "mine\n")


async def test_a_taken_name_can_be_changed_without_leaving(checkout):
    git(checkout, "branch", "evener/fix")
    async with opened(checkout, "--worktree", "fix") as tui:
        await tui.shows("taken by the branch evener/fix")
        await tui.type("/worktree other\ngo\n")
        await tui.shows("· worktree other")


async def test_only_a_session_that_starts_beside_another_is_told_and_offered_a_worktree(checkout):
    def told(agent):
        return [each.message for each in agent.setup.notices if each.code == "shared_folder"]

    (checkout / "below").mkdir()
    async with running(checkout) as first:
        await first.send("tidy the imports")
        async with running(checkout / "below") as second, running(checkout, worktree="fix") as apart:
            (message,) = told(second)
            assert ("tidy the imports" in message, "--worktree NAME" in message) == (True, True)
            assert told(first) == told(apart) == []
        cleared = await first.client.call(wire.THREAD_START, wire.Start(str(checkout), first.options, clearing=True))
        assert "shared_folder" not in [each.code for each in cleared.thread.evener.notices]


async def test_a_task_on_another_host_is_started_and_applied_there(tmp_path, monkeypatch):
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        write(sshd.home / "shop/a.txt", "old\n")
        commit_all(sshd.home / "shop")
        async with opened("shop", "--host", "box", "--worktree", "fix") as tui:
            await tui.shows("worktree fix")
            conversation = tui.app.current.conversation
            unused = conversation.ref
            sshd.drop()  # a session that has had no input ends with the link, and its worktree goes
            await tui.until(lambda: conversation.follower and conversation.ref != unused and not conversation.outage)
            await tui.shows("worktree fix")
            await tui.type("!echo new > a.txt\n")
            await tui.shows("exit 0")
            words = ["worktree", "apply", "fix", "--yes", "--host", "box", "--dir", "shop"]
            assert await asyncio.to_thread(main, words) == 0

        assert git(sshd.home / "shop", "diff", "--name-only") == b"a.txt\n"


async def test_a_released_host_is_not_left_to_work_in_the_checkout(checkout, last_release):
    async with speaking("serve", program=program(last_release)) as (_, client):
        with pytest.raises(wire.WireError, match="too old for worktrees"):
            await client.call(wire.THREAD_START, wire.Start(str(checkout), Options(worktree="fix")))


def test_quitting_says_how_to_apply_the_task(checkout):
    with ModelStub() as stub, in_terminal(checkout, "--worktree", "fix", "go", stub=stub) as terminal:
        terminal.wait_until(lambda: stub.requests)
        terminal.send("/quit\r")
        terminal.wait_for("checkout with: evener-tui worktree apply fix")
