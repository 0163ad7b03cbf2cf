"""The agent, the user, the user's `!` commands, a job and a second session all write in one project, among kills.

Each writes words that are its own and new, so the words in the project tell whose work is there.
`PYTEST_OWNERSHIP_SEEDS` sets the number of histories.
"""

import asyncio
import os
import random
from itertools import count
from pathlib import Path

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import TextItem
from tests.features.rewind.mortal import Mortal
from tests.features.rewind.work import Work, commit_all, put, shell, tree
from tests.support.agent import calls, running
from tests.support.files import write
from tests.support.model_server import ModelStub
from tests.support.program import until

pytestmark = pytest.mark.anyio

NAMES = ("a", "b", "src/c", "src/d", ".env", "logs/e")  # the last two are ignored
_QUICK_SECONDS = 0.15  # in the place of two, so that slow commands can take part
_TICK = 0.025


def words_by_file(project):
    return {name: set(data.decode().split()) for name, (_, data) in tree(project).items() if isinstance(data, bytes)}


def words_in(project):
    return set().union(*words_by_file(project).values())


class History:
    def __init__(self, seed, project, mortal, second):
        self.chance, self.project, self.mortal, self.second = random.Random(seed), project, mortal, second
        self._numbers = count()
        self._signals = project.parent
        self._job_cue = None
        self.marked = set()  # the user's words from within a sure command's two seconds

    def word(self, who):
        return f"{who}-{next(self._numbers)}"

    def appending(self, who):
        command = f"echo {self.word(who)} >> {self.chance.choice(NAMES)}"
        return self.chance.choice([command, f"sh -c '{command}'"])

    async def user_saves(self):
        path, word = self.project / self.chance.choice(NAMES), self.word("user")
        lines = path.read_text().splitlines() if path.exists() else []
        lines.insert(self.chance.randint(0, len(lines)), word)
        write(path, "\n".join(lines) + "\n")
        return word

    async def user_runs(self):
        ended = len(self.mortal.of(ev.JobEnded))
        await self.mortal.client.call(wire.SHELL_RUN, wire.RunShell(self.mortal.ref, command=self.appending("bang")))
        await until(lambda: any(each.job_id.startswith("!") for each in self.mortal.of(ev.JobEnded)[ended:]))

    async def second_session_writes(self):
        await self.second.turn(
            self.chance.choice([shell(self.appending("second")), put(self.word("new"), self.word("second"))])
        )

    async def job_writes(self):
        if cue := self._job_cue:
            self._job_cue = None
            cue.touch()
            await until(lambda: not cue.exists())

    async def start_job(self):
        """In a turn of its own, which is never taken back."""
        cue = self._job_cue = self._signals / self.word("cue")
        job = f"echo up; F={cue}; until [ -e $F ]; do sleep 0.01; done; {self.appending('job')}; rm $F; exec sleep 600"
        await self.mortal.turn(calls("shell", command=job, background=True))

    def agents_command(self):
        name, other = self.chance.sample(NAMES, 2)
        commands = (
            f"rm -f {name}",
            f"mv {name} {other}",
            "mv src lib",
            f"chmod +x {name}",
            f"cp {name} {self.word('copy')}",
        )
        plain = self.chance.choice([*commands, *(f"echo {self.word('agent')} {to} {name}" for to in (">", ">>", ">>"))])
        return self.chance.choice([plain, plain, f"sh -c '{plain}'"])

    async def agent_acts(self):
        """One turn, during which someone else may write, and the session may be killed."""
        name, began, go = self.chance.choice(NAMES), *(self._signals / self.word("signal") for _ in range(2))
        writing = [calls("read_file", file_path=name), put(name, self.word("agent") + "\n")]
        waiting = f"{self.agents_command()}; B={began} G={go}; touch $B; until [ -e $G ]; do sleep 0.01; done"
        self.mortal.script.replies(
            *self.chance.choice([[], writing, [shell(self.agents_command())]]), shell(waiting), "done"
        )
        await self.mortal.client.call(wire.TURN_START, wire.Input(self.mortal.ref, input=(TextItem("go"),)))
        await until(began.exists)
        others = [
            self.user_runs,
            self.second_session_writes,
            self.job_writes,
            self.user_saves_mid_way,
            self.user_saves_at_once,
        ]
        if meanwhile := self.chance.choice([None, None, *others, self.kill]):
            await meanwhile()
        go.touch()
        await self.mortal.settle()

    async def user_saves_mid_way(self):
        await asyncio.sleep(_QUICK_SECONDS + _TICK)
        await self.user_saves()
        await asyncio.sleep(_QUICK_SECONDS + _TICK)

    async def user_saves_at_once(self):
        self.marked.add(await self.user_saves())

    async def kill(self):
        self._job_cue = None
        await self.mortal.start()

    async def between_turns(self):
        for _ in range(self.chance.randint(0, 2)):
            await self.chance.choice(
                [self.user_saves, self.user_saves, self.user_runs, self.second_session_writes, self.job_writes]
            )()

    async def rewind(self, **choice):
        killed_at = self.chance.choice([None, None, None, 0, 1])
        await self.mortal.rewind(killed_at, **choice)
        return self.mortal.of(ev.Rewound)[-1]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_OWNERSHIP_SEEDS", "6"))))
async def test_undo_takes_back_only_the_agents_work_and_all_of_it(project, home, seed):
    write(project / ".gitignore", ".env\nlogs/\n")
    for name in NAMES:
        write(project / name, "".join(f"first-{name}-{number}\n" for number in range(6)))
    commit_all(project)
    dot_git = tree(project / ".git")
    quicker = f"from evener_tui.changes import ownership; ownership.QUICK_NS = {int(_QUICK_SECONDS * 1e9)}"
    with ModelStub() as stub:
        mortal = Mortal(project, stub, home, quicker)
        await mortal.start()
        try:
            async with running(project) as second:
                await play(History(seed, project, mortal, Work(second)))
        finally:
            await mortal.stop()
    assert tree(project / ".git") == dot_git


async def play(history):
    project, mortal = history.project, history.mortal
    if history.chance.random() < 0.4:
        await history.start_job()
    at_first, turns = words_by_file(project), history.chance.randint(1, 3)
    for _ in range(turns):
        await history.agent_acts()
        await history.between_turns()
    before_undo, there = tree(project), words_by_file(project)
    preview = await mortal.client.call(
        wire.REWIND_PREVIEW, wire.PreviewRewind(mortal.ref, wire.RewindChoice(turns=turns))
    )

    rewound = await history.rewind(turns=turns)
    now = words_by_file(project)
    named = {each.path for each in rewound.left} | {
        name for name in {*now, *at_first} if name in " ".join(preview.remarks)
    }
    is_marked = any(each.by_command and not each.reason for each in preview.files)
    others = {word for words in there.values() for word in words if not word.startswith("agent-")}
    # The agent's own copy of a file may go although that file has a conflict. What the file held is then saved.
    only_copied = others - {word for name, words in there.items() if not name.startswith("copy-") for word in words}
    saved = words_in(Path(rewound.rewind.copies, "unmerged")) if rewound.left and rewound.rewind.copies else set()
    others -= only_copied & saved
    assert others - (history.marked if is_marked else set()) <= words_in(project), "someone else's work was lost"
    for name in {*now, *at_first} - named:
        assert not any(word.startswith("agent-") for word in now.get(name, ())), f"the agent's work stays in {name}"
        assert at_first.get(name, set()) <= now.get(name, set()), f"{name} is not back, and is not named"

    await history.rewind(redo=True)
    assert tree(project) == before_undo
