"""Kills and full disks, and the user's edits among them."""

import errno
import os
import random
import sys
from contextlib import AsyncExitStack

import pytest

from evener_tui.changes.tree import Tree
from evener_tui.config.folders import state_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from evener_tui.session.store.journal import journal_path, read_events
from tests.rewind.work import commit_all, edit, numbered, put, shell, tree
from tests.support.agent import Agent, calls
from tests.support.files import write
from tests.support.model_server import ModelStub
from tests.support.program import speaking, until
from tests.support.recovery import Player

pytestmark = pytest.mark.anyio

# The real program, which sends itself SIGKILL at the Nth rename or removal in the project once a file says N.
MORTAL = """
import os, sys
from evener_tui.cli.main import main

def count(event, arguments):
    in_project = event in ("os.rename", "os.remove", "os.rmdir") and isinstance(arguments[0], bytes)
    if in_project and arguments[0::2] != (b".evener-restoring",) and os.path.exists(fuse):
        left = os.path.getsize(fuse)
        os.truncate(fuse, left - 1) if left else (os.unlink(fuse), os.kill(os.getpid(), 9))

fuse = os.path.expanduser("~/fuse")
sys.addaudithook(count)
main(sys.argv[1:])
"""


class Mortal:
    """A session in a process that can be killed."""

    def __init__(self, project, stub, home):
        self.script, self.ref, self._fuse = Agent(project, stub), "", home / "fuse"
        self._process = AsyncExitStack()

    async def start(self):
        await self._process.aclose()
        program = (sys.executable, "-c", MORTAL)
        self.process, self.client = await self._process.enter_async_context(speaking("serve", program=program))
        method, params = wire.THREAD_START, wire.Start(str(self.script.project), self.script.options)
        if self.ref:
            method, params = wire.THREAD_RESUME, wire.Resume(options=self.script.options, ref=self.ref)
        self.ref = (await self.client.call(method, params)).thread.ref

    async def stop(self):
        await self._process.aclose()

    async def turn(self, *replies):
        self.script.replies(*replies, "done")
        await self.client.call(wire.TURN_START, wire.Input(self.ref, input=(TextItem("go"),)))
        await self.settle()

    async def settle(self):
        await Player(self.client, self.ref, set()).pause()
        return (await self.client.call(wire.REWIND_LIST, wire.OnThread(self.ref))).points

    async def rewind(self, killed_at=None, while_dead=lambda: None, **choice):
        if killed_at is not None:
            write(self._fuse, "x" * killed_at)
        try:
            await self.client.call(wire.REWIND_START, wire.StartRewind(self.ref, choice=wire.RewindChoice(**choice)))
        except wire.WireError as error:
            if error.code != wire.UNREACHABLE:
                raise
            while_dead()
            await self.start()
        self._fuse.unlink(missing_ok=True)

    def of(self, kind):
        return [each for each in read_events(journal_path(wire.id_of(self.ref))) if isinstance(each, kind)]


@pytest.fixture
async def mortal(project, home):
    with ModelStub() as stub:
        mortal = Mortal(project, stub, home)
        await mortal.start()
        yield mortal
        await mortal.stop()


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


async def test_a_command_that_a_kill_cut_short_is_said_to_be_unrecorded(mortal, project):
    mortal.script.replies(put("a", "a"), shell("touch b; sleep 9"))
    await mortal.client.call(wire.TURN_START, wire.Input(mortal.ref, input=(TextItem("go"),)))
    await until((project / "b").exists)
    await mortal.start()
    await mortal.settle()
    preview = await mortal.client.call(wire.REWIND_PREVIEW, wire.PreviewRewind(mortal.ref))
    assert [each.path for each in preview.files] == ["a"]
    assert "was not recorded, because the session stopped first" in preview.cannot_undo[0]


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
