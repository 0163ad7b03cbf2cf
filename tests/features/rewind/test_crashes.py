"""Kills and full disks, and the user's edits among them."""

import asyncio
import errno
import os
import random
import resource
import subprocess
import sys
from contextlib import suppress

import pytest

from evener_tui.changes import under_way
from evener_tui.changes.ownership import Work
from evener_tui.changes.scanner import Aside
from evener_tui.changes.tree import Tree
from evener_tui.config.folders import state_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.rules.effects import Footprint
from tests.features.rewind.mortal import MORTAL
from tests.features.rewind.work import commit_all, edit, numbered, put, shell, tree
from tests.support.agent import calls
from tests.support.files import write
from tests.support.program import PROGRAM, speaking, until

pytestmark = pytest.mark.anyio


async def test_a_kill_at_each_point_of_a_restore_is_finished_at_the_next_start(mortal, project):
    for name in ("a", "b", "src/c"):
        write(project / name, name)
    before = tree(project)
    await mortal.turn(shell("echo x > a; rm -r b src; mkdir b; touch b/inner"))
    after, kills = tree(project), []
    for killed_at in range(5):
        await mortal.rewind(killed_at, lambda: kills.append(tree(project)))
        assert tree(project) == before
        await mortal.rewind(redo=True)
        assert tree(project) == after
    assert len(kills) == 5
    assert all(half not in (before, after) for half in kills[1:])


async def test_an_edit_between_the_kill_and_the_next_start_is_not_overwritten(mortal, project):
    for name in "ab":
        write(project / name, "old")
    await mortal.turn(edit("a", "old", "new"), edit("b", "old", "new"))
    await mortal.rewind(0, lambda: write(project / "b", "mine"))
    assert {name: data for name, (_, data) in tree(project).items()} == {"a": b"old", "b": b"mine"}
    assert [each.path for each in mortal.of(ev.Rewound)[0].left] == ["b"]
    assert saved_unmerged() == {b"old"}


@pytest.mark.parametrize("background", [False, True])
async def test_what_a_command_did_before_a_kill_is_recorded_at_the_next_start(mortal, project, background):
    write(project / "a.txt", "whole\n")
    command = "echo half > a.txt; sh -c 'touch $0' b; sleep 30"
    mortal.script.replies(calls("shell", command=command, background=background))
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until((project / "b").exists)
    if background:
        await mortal.settle()
    await mortal.start()
    await mortal.settle()

    preview = await mortal.client.call(wire.REWIND_PREVIEW, wire.PreviewRewind(mortal.ref))
    fates = {each.path: (each.action, each.if_added) for each in preview.files}
    assert fates == {"a.txt": ("leave", "restore") if background else ("restore", ""), "b": ("leave", "delete")}
    await mortal.rewind(add_all=True)
    assert {name: data for name, (_, data) in tree(project).items()} == {"a.txt": b"whole\n"}


async def test_a_second_kill_while_that_is_recorded_loses_none_of_it(mortal, project):
    write(project / "a.txt", "whole\n")
    mortal.script.replies(shell("echo half > a.txt; touch b; sleep 30"))
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until((project / "b").exists)
    await mortal.stop()
    dying = "import os, evener_tui.changes.bookkeeper as b; b.Bookkeeper.observe = lambda *_: os.kill(os.getpid(), 9)"
    async with speaking("serve", program=(sys.executable, "-c", f"{dying}\n{MORTAL}")) as (process, client):
        with suppress(wire.WireError):
            await client.call(wire.THREAD_RESUME, wire.Resume(options=mortal.script.options, ref=mortal.ref))
        await until(lambda: process.returncode == -9)
    await mortal.start()
    await mortal.settle()
    await mortal.rewind()
    assert {name: data for name, (_, data) in tree(project).items()} == {"a.txt": b"whole\n"}


async def test_a_write_that_is_killed_leaves_no_scratch_file_in_the_project(mortal, project, home):
    write(home / "fuse", "")
    mortal.script.replies(calls("write_file", file_path="a.txt", content="new\n"), "done")
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until(lambda: mortal.process.returncode)
    assert [path.name[:8] for path in project.iterdir()] == [".evener-"]
    await mortal.start()
    assert list(project.iterdir()) == []


def test_the_note_of_a_running_command_stays_until_the_next_one_is_whole(monkeypatch):
    works, found, real_open = [Work(1, "`make`", Footprint(), 0)], [], os.open
    under_way.save("s", under_way.UnderWay(works, Aside(), events=2))

    def open_and_look(*arguments, **more):
        descriptor = real_open(*arguments, **more)
        found.append(under_way.load("s"))
        return descriptor

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", open_and_look)
        under_way.save("s", under_way.UnderWay(works, Aside(), events=3))
    assert {note and note.events for note in found} == {2}
    assert under_way.load("s").events == 3


async def test_a_kill_does_not_give_a_command_what_an_earlier_one_changed(mortal, project):
    write(project / "gone/a", "a")
    await mortal.turn(shell("rm -r gone; echo first > b"))
    mortal.script.replies(shell("echo second > b; touch c; sleep 30"))
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until((project / "c").exists)
    await mortal.start()
    await mortal.settle()
    await mortal.rewind(add_all=True)
    assert {name: data for name, (_, data) in tree(project).items()} == {"b": b"first\n"}


async def test_what_the_user_saves_well_after_a_kill_is_theirs(mortal, project):
    mortal.script.replies(shell("sh -c 'touch $0' b; sleep 30"))
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until((project / "b").exists)
    await mortal.stop()
    await asyncio.sleep(2)
    write(project / "mine", "mine")
    await mortal.start()
    await mortal.settle()
    await mortal.rewind(add_all=True)
    assert list(tree(project)) == ["mine"]


def stopped_half_way(evener, project, home, ending):
    """Has the agent move 600 files, and `rewind` do `ending` half way. Returns the session's id and that process."""
    for number in range(600):
        write(project / f"src/{number}", f"file {number}")
    session = evener.turn(shell("mv src lib"))
    write(home / "fuse", "x" * 300)
    program = (sys.executable, "-c", MORTAL.replace("os.kill(os.getpid(), 9)", ending))
    return session, subprocess.run([*program, "rewind", session, "--yes"], capture_output=True)


def folders_and_counts(project):
    return {folder.name: len(list(folder.iterdir())) for folder in project.iterdir()}


def test_a_rewind_that_is_killed_loses_no_file_and_cannot_be_deleted_away(evener, project, home):
    session, _ = stopped_half_way(evener, project, home, "os.kill(os.getpid(), 9)")
    assert folders_and_counts(project) == {"src": 300, "lib": 300}
    assert evener("sessions", "delete", session, "--yes") == 1
    assert f"evener-tui rewind {session}" in evener.err

    assert evener("rewind", session, "--yes") == 0
    assert ("nothing more was taken back" in evener.out, folders_and_counts(project)) == (True, {"src": 600})


def test_ctrl_c_does_not_stop_a_rewind_half_way(evener, project, home):
    five_times = "[(os.kill(os.getpid(), 2), __import__('time').sleep(0.02)) for _ in range(5)]"
    _, ended = stopped_half_way(evener, project, home, five_times)
    assert (b"Traceback" in ended.stderr, folders_and_counts(project)) == (False, {"src": 600})


def test_a_disk_that_was_full_once_does_not_break_a_later_undo(evener, project):
    for number in range(12):
        write(project / f"f{number}.bin", os.urandom(1 << 20))
    before = tree(project)
    evener.agent.replies(shell("touch x; rm x"), "done")
    limited = ("bash", "-c", 'ulimit -f 2048; exec "$@"', "-", *PROGRAM, *evener.run_words("go"))
    assert b"cannot restore" in subprocess.run(limited, capture_output=True, stdin=subprocess.DEVNULL).stdout

    session = evener.turn(shell("rm f*.bin"), flags=["--continue"])
    assert (evener("rewind", session, "--yes"), tree(project)) == (0, before)


async def test_nor_does_one_that_was_full_earlier_in_the_same_run(work, project):
    await work.turn(shell("touch first"))
    for number in range(3):
        write(project / f"f{number}.bin", os.urandom(1 << 20))
    before, limits = tree(project), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        await work.turn(shell("touch x; rm x"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await work.turn(shell("rm f*.bin"))
    assert ((await work.rewind()).left, tree(project)) == ((), before)


def filling_up(monkeypatch, failing):
    """The writes with these numbers fail."""
    real, count = Tree.write, iter(range(1000))

    def write_or_fail(*arguments):
        if next(count) in failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(*arguments)

    monkeypatch.setattr(Tree, "write", write_or_fail)


async def test_a_restore_that_fills_the_disk_is_reversed(work, project, monkeypatch):
    for name in "abc":
        write(project / name, "old")
    await work.turn(shell("echo new | tee a b c d"))
    after = tree(project)
    filling_up(monkeypatch, {2})
    with pytest.raises(wire.WireError, match="Nothing was rewound: No space left"):
        await work.rewind()
    assert tree(project) == after
    assert len((await work.agent.call(wire.REWIND_LIST)).points) == 1


async def test_a_restore_that_can_go_neither_way_holds_the_session_until_the_next_start(work, project, monkeypatch):
    for name in "abc":
        write(project / name, "old")
    before = tree(project)
    await work.turn(shell("echo new | tee a b c d"))
    filling_up(monkeypatch, {2, 3})
    with pytest.raises(wire.WireError, match="neither finished nor reversed"):
        await work.rewind()
    with pytest.raises(wire.WireError, match="has not ended"):
        await work.agent.send("more")
    await work.agent.restart()
    assert tree(project) == before


async def test_nothing_is_touched_if_what_it_replaces_cannot_be_saved(work):
    await work.turn(put("a", "a"))
    write(state_folder() / "replaced", "a file in the folder's place")
    with pytest.raises(wire.WireError, match="could not be saved"):
        await work.rewind()
    assert work.read("a") == "a"


def words_in(folder):
    return {word for _, data in tree(folder).values() if isinstance(data, bytes) for word in data.split()}


@pytest.mark.parametrize("seed", range(3, 3 + int(os.environ.get("PYTEST_REWIND_SEEDS", "3"))))
async def test_no_byte_of_the_users_is_lost_and_redo_reverses_undo(mortal, project, seed):
    chance, names = random.Random(seed), ["a", "b", "src/c", "src/d"]
    for name in names[:3]:
        write(project / name, numbered(40))
    commit_all(project)
    dot_git = tree(project / ".git")
    fresh = (f"{seed}-{number}" for number in range(10_000))
    mine = set()  # each word that the user wrote

    def user_edits():
        path, word = project / chance.choice(names), f"mine-{next(fresh)}"
        lines = path.read_text().splitlines() if path.exists() else []
        lines.insert(chance.randint(0, len(lines)), word)
        write(path, "\n".join(lines) + "\n")
        mine.add(word.encode())

    def agent_acts():
        name, other, line, word = *chance.sample(names, 2), chance.randint(1, 40), f"agent-{next(fresh)}"
        commands = (
            f"sed -i '{line}i {word}' {name}",
            f"rm {name}",
            f"mv {name} {other}",
            f"chmod +x {name}",
            "rm -r src",
        )
        writes = chance.choice([edit(name, f"line {line}\n", f"{word}\n")] * 3 + [put(name, f"{word}\n")])
        return chance.choice([[calls("read_file", file_path=name), writes], [shell(chance.choice(commands))]])

    def kill_point():
        return chance.choice([None, None, 0, 1, 2])

    for _ in range(16):
        turns = len(await mortal.settle())
        action = chance.choice(["turn"] * 3 + ["edit"] * 3 + ["undo", "there and back", "kill"]) if turns else "turn"
        if action == "turn":
            await mortal.turn(*agent_acts(), *agent_acts())
        elif action == "edit":
            user_edits()
        elif action == "kill":
            await mortal.start()
        elif action == "there and back":
            before = tree(project)
            await mortal.rewind(kill_point(), turns=chance.randint(1, turns))
            await mortal.rewind(kill_point(), redo=True)
            assert (tree(project), len(await mortal.settle())) == (before, turns)
        else:
            there = words_in(project) & mine
            await mortal.rewind(kill_point(), user_edits, turns=chance.randint(1, turns))
            # A word that the agent moved to another file goes back, or is kept where it could not.
            assert there <= words_in(project) | saved_unmerged()

    while await mortal.settle():
        await mortal.rewind(kill_point())
    assert mine <= words_in(project) | saved_unmerged()
    assert tree(project / ".git") == dot_git


def saved_unmerged():
    return {word for folder in state_folder().glob("replaced/*/*/unmerged*") for word in words_in(folder)}
