"""Undo takes back the agent's changes, and nobody else's."""

import asyncio
import threading

import pytest

from evener_tui.changes import ownership
from evener_tui.changes.scan import Scan
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from tests.features.rewind.work import Work, edit, numbered, put, shell, tree
from tests.support.agent import calls, running
from tests.support.files import write
from tests.support.hooks import hook, write_hooks
from tests.support.program import until

pytestmark = pytest.mark.anyio


def unseen(command):
    """In a form whose targets the grammar cannot see."""
    return f"sh -c '{command}'"


async def while_a_command_runs(work, command, meanwhile):
    """The command goes on once `meanwhile` is done."""
    began, go = work.project.parent / "began", work.project.parent / "go"
    waiting = 'touch "$HERE/began"; until [ -e "$HERE/go" ]; do sleep 0.01; done'
    turn = asyncio.create_task(work.turn(shell(f"{command}; HERE={began.parent}; {waiting}")))
    await until(began.exists)
    await asyncio.sleep(0.03)  # a tick of the file system's clock
    await meanwhile()
    go.touch()
    await turn


@pytest.fixture
def every_command_is_slow(monkeypatch):
    monkeypatch.setattr(ownership, "QUICK_NS", 0)


async def test_a_save_between_a_commands_end_and_the_scan_is_the_users(work, project, monkeypatch):
    write(project / "docs/notes.txt", "old")
    may_scan, run = threading.Event(), Scan.run
    monkeypatch.setattr(Scan, "run", lambda scan, *more: (scan._after_work and may_scan.wait(20), run(scan, *more))[1])
    work.agent.replies(shell("head -c 40M /dev/zero | split -b 10M - part"), "done")
    await work.agent.send("go")
    await asyncio.sleep(0.03)  # a tick of the file system's clock
    write(project / "docs/notes.txt", "mine")
    may_scan.set()

    assert "Not the agent's, so left alone: docs/notes.txt" in (await work.preview()).remarks[0]
    assert (await work.rewind(add_all=True)).left == ()
    assert (sorted(tree(project)), work.read("docs/notes.txt")) == (["docs", "docs/notes.txt"], "mine")


async def test_of_a_slow_command_only_the_targets_are_sure(work, project):
    for name in ("target", "other"):
        write(project / name, "old")
    await work.turn(shell(f"echo new > target; {unseen('echo new > other')}; sleep 2"))
    assert await work.fates() == {"target": "restore", "other": "leave"}
    assert "ran, for 2 s" in (await work.unsure())["other"]


@pytest.mark.usefixtures("every_command_is_slow")
async def test_unsure_changes_go_back_only_if_they_are_added(work, project):
    await work.turn(put("sure", "x"), shell(unseen("mkdir d; touch a d/b c")))
    outcome = await work.rewind()
    assert [(each.path, each.unsure) for each in outcome.left] == [("a", True), ("c", True), ("d/b", True)]
    await work.redo()

    digest = (await work.preview()).digest
    await work.agent.call(wire.REWIND_START, choice=wire.RewindChoice(added=("a", "d/b")), digest=digest)
    assert list(tree(project)) == ["c"]


@pytest.mark.usefixtures("every_command_is_slow")
async def test_a_sure_edit_goes_back_although_the_file_also_has_an_unsure_one(work, project):
    write(project / "a", numbered())
    await work.turn(edit("a", "line 2\n", "agent\n"), shell(unseen("echo later >> a")))
    assert [(each.action, each.if_added) for each in (await work.preview()).files] == [
        ("merge", ""),
        ("leave", "restore"),
    ]
    await work.rewind()
    assert work.read("a") == numbered() + "later\n"


@pytest.mark.usefixtures("every_command_is_slow")
def test_the_command_line_names_what_is_unsure_and_all_takes_it(evener, project):
    assert evener.undo(put("sure", "x"), shell(unseen("touch maybe"))) == 1
    assert ("maybe: it changed while" in evener.out, list(tree(project))) == (True, ["maybe"])
    assert [evener("rewind", evener.session, "--yes", flag) for flag in ("--redo", "--all")] == [0, 0]
    assert tree(project) == {}


async def test_the_users_own_command_during_the_agents_is_left_alone(work, project):
    async def own():
        await work.agent.call(wire.SHELL_RUN, command="echo MINE > notes.txt")
        await work.agent.until(lambda: work.agent.of(ev.JobEnded))

    await while_a_command_runs(work, "echo x > agents", own)
    await work.rewind(add_all=True)
    assert list(tree(project)) == ["notes.txt"]


@pytest.mark.parametrize(
    "reply", [put("other.txt", "x"), shell("echo x > other.txt"), shell(unseen("echo x > other.txt"))]
)
async def test_a_second_sessions_work_is_left_alone(work, project, reply):
    async with running(project) as second:
        await while_a_command_runs(work, "echo x > agents", lambda: Work(second).turn(reply))
    await work.rewind()
    assert list(tree(project)) == ["other.txt"]


@pytest.mark.parametrize("disguise", [str, unseen])
async def test_the_job_of_an_earlier_turn_keeps_its_line(work, project, disguise):
    write(project / "results.csv", "head\n")
    job = f"echo ready; until [ -e ../began ]; do sleep 0.01; done; {disguise('echo job >> results.csv')}; sleep 60"
    await work.turn(calls("shell", command=job, background=True))
    await while_a_command_runs(work, "touch agents", lambda: until(lambda: "job" in work.read("results.csv")))

    await work.rewind()
    assert (list(tree(project)), work.read("results.csv")) == (["results.csv"], "head\njob\n")


async def test_an_idle_job_casts_no_doubt(work, project):
    await work.turn(calls("shell", command="echo ready; exec sleep 60", background=True))
    write(project / "mine", "mine")
    await work.turn(shell(unseen("touch a")))
    assert await work.fates(turns=2) == {"a": "delete"}


async def test_what_a_job_of_the_turn_changed_is_unsure(work, project):
    write(project / "a.txt", "old\n")
    job = calls("shell", command="sleep 1.5; echo new > a.txt", background=True)
    await work.turn(job, calls("job", id="1", wait_ms=20_000))
    assert list(await work.unsure()) == ["a.txt"]
    assert ((await work.rewind(add_all=True)).stays, work.read("a.txt")) == ((), "old\n")


async def test_a_file_tools_write_beside_a_busy_job_is_still_sure(work, project):
    job = calls("shell", command="while sleep 0.01; do echo tick; done", background=True)
    await work.turn(job, put("a", "x"), put("b", "x"), shell("touch c"))
    assert await work.fates() == {"a": "delete", "b": "delete", "c": "delete"}


async def test_what_a_hook_in_the_background_writes_is_not_taken_back(project, config):
    writing = "until [ -e ../began ]; do sleep 0.01; done; echo x > hooks.log"
    write_hooks(config / "hooks.json", SessionStart=hook(writing, **{"async": True}))
    async with running(project) as agent:
        work = Work(agent)
        await while_a_command_runs(work, "touch agents", lambda: until((project / "hooks.log").exists))
        await work.rewind()
    assert list(tree(project)) == ["hooks.log"]
