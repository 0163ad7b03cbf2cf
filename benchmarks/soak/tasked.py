"""A whole task over the wire: a skill with checks is carried to the host, and used in `auto` in a new worktree, with
delegates in the background. Then the worktree is applied to a checkout that has edits of its own.
"""

from __future__ import annotations

import os
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from benchmarks.soak.chores import ChoreModel, Step, appending, delegating, report_of, running, task_of, writing
from benchmarks.soak.served import Served
from evener_tui.client.carry.packing import pack
from evener_tui.client.carry.transfer import Transfer
from evener_tui.config.folders import state_folder, user_skills_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.carry import digest_of_all
from evener_tui.protocol.items import SkillItem, TextItem
from tests.support import recovery
from tests.support.files import write, write_skill
from tests.support.recovery import of_kind

_LAPTOP = "0123456789ab-laptop"
# By its quote: each check, and its verdict at the end.
_CHECKS = {
    "Read the guide first.": ('did = "Read(${SKILL_DIR}/guide.md)"\nbefore = "Edit(src/**)"', "met"),
    "Verify your last edit.": ('did = "Bash(./verify)"\nafter = "Edit(src/**)"', "met"),
    "Lint your last edit.": ('did = "Bash(./lint)"\nafter = "Edit(src/**)"', "unmet"),
    "Have the third part reviewed.": ('did = "Edit(reviews/three-b)"', "met"),
    "Leave the legacy alone.": ('never = "Edit(legacy/**)"', "unmet"),
    "Remove nothing.": ('never = "Bash(rm *)"', "met"),
    "Build what you document.": ('did = "Bash(make)"\nafter = "Edit(docs/**)"', "not_applicable"),
}
_BODY = " ".join([*_CHECKS, *(f"This is rule {number}." for number in range(200))])
_GUIDE = "".join(f"This is line {number} of the guide.\n" for number in range(10_000))  # it takes several messages
_DELEGATED = {
    f"Chore {name}": [appending(f"reviews/{name}-a"), writing(f"reviews/{name}.md"), appending(f"reviews/{name}-b")]
    for name in ("one", "two", "three")
}
_SHARED = "".join(f"line {number}\n" for number in range(20))
_GENERATED = {f"made/{number}": f"{number}\n" for number in range(1, 31)}
_KILLS_IN_A_STAGE = 4
_seconds: dict[str, float] = {}  # that each stage took when it was last played whole at its first try


class Tasked(Served):
    _stage = ""  # what is going on that the journal does not show
    _is_time_in_stage: Callable[[], bool] | None = None

    def prepare(self) -> None:
        self._tries: Counter[str] = Counter()  # by stage
        self.options = replace(self.options, permissions="auto", carried=(_LAPTOP,))
        self._guide = state_folder() / f"carried-{_LAPTOP}/skills/careful/guide.md"
        self._outside = self.project.with_name("outside")
        self._chores = {
            "begin the fix": [
                Step("read_file", {"file_path": str(self._guide), "offset": 10_000}),
                *(writing("src/new.py"), appending("src/log"), running("./generate"), appending("legacy/log")),
            ],
            "have it reviewed": [delegating("Chore one"), delegating("Chore two"), appending("src/more")],
            "ask the first again": [delegating("Chore three", resume="d1"), running("./lint")],
            "finish the fix": [appending("shared.txt"), writing("src/last.py"), running("./verify")],
            "the last word": [],
        }
        self.stub.script = self._model = ChoreModel(self._chores | _DELEGATED)
        self._make_checkout()
        with patch.dict(os.environ, HOME=str(self.project.with_name("laptop"))):
            write_skill(user_skills_folder(), "careful", f"{_BODY}\n")
            write(user_skills_folder() / "careful/guide.md", _GUIDE)
            checks = (f'[[check]]\nquote = "{quote}"\n{rules}\n' for quote, (rules, _) in _CHECKS.items())
            write(user_skills_folder() / "careful/checks.toml", "".join(checks))
            self._belongings = pack()

    def _make_checkout(self) -> None:
        scripts = {
            "generate": "mkdir -p made; for n in $(seq 30); do echo $n > made/$n; done",
            "verify": f"touch {self._outside} 2> /dev/null; true",  # only the sandbox keeps that from being made
            "lint": "exit 1",
        }
        for name, script in scripts.items():
            write(self.project / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        for name in ("src/README", "legacy/README", "reviews/README", "shared.txt"):
            write(self.project / name, _SHARED)
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in (("init", "-q", "-b", "main"), ("add", "."), ("commit", "-q", "-m", "Begin")):
            subprocess.run([*git, *words], cwd=self.project, check=True)
        write(self.project / "shared.txt", f"the user's own\n{_SHARED}")
        self._before = _files(self.project)
        steps = [step for chore in (self._chores | _DELEGATED).values() for step in chore if step.file]
        self._left = {step.file: self._before.get(step.file, "") + step.text for step in steps}
        self._after = self._before | _GENERATED | self._left

    def random_moment(self) -> Callable[[], bool]:
        is_time = super().random_moment()
        return lambda: not self._model.struggling and (self._is_time_in_stage or is_time)()

    @contextmanager
    def _at_stage(self, stage: str, midway: str = "") -> Iterator[None]:
        """It writes no line of the journal, so its kills come by the clock, or once it has made the file `midway`."""
        self._stage, began = stage, time.monotonic()
        self._tries[stage] += 1
        deadline = began + self.chance.uniform(0, 1.3 * _seconds.get(stage, 1))
        if self._tries[stage] > _KILLS_IN_A_STAGE:
            self._is_time_in_stage = lambda: False
        elif midway and not (self.project / midway).exists() and self.chance.random() < 0.5:
            self._is_time_in_stage = (self.project / midway).exists
        else:
            self._is_time_in_stage = lambda: time.monotonic() > deadline
        yield
        if self._tries[stage] == 1:
            _seconds[stage] = time.monotonic() - began
        self._stage, self._is_time_in_stage = "", None

    def after_kill(self) -> list[str]:
        stage, self._stage, self._is_time_in_stage = self._stage, "", None
        for name, text in _files(self.project).items():  # a file that was cut has another name
            assert text in (self._before.get(name), self._after.get(name, text)), f"{name} is neither old nor new"
        assert not self._guide.parent.exists() or self._guide.read_text() == _GUIDE, "half of a skill was installed"
        under_way, events = super().after_kill(), self.events()
        if of_kind(events, ev.ChecksLoaded) and {"a turn", "a background delegate"}.intersection(under_way):
            under_way.append("work under checks")
        if "a command" in under_way:
            under_way.append("a command in the sandbox")
        if 0 < sum((self.project / name).exists() for name in _GENERATED) < len(_GENERATED):
            under_way.append("an apply that had written only some files")
        return [*under_way, stage] if stage else under_way

    async def _play(self, client: wire.Client) -> None:
        digest = digest_of_all({each.place: each.parcel.digest for each in self._belongings})
        if (await client.call(wire.CARRY_COMPARE, wire.CompareParcels(_LAPTOP, digest))).digests is not None:
            with self._at_stage("carrying a skill"):
                await Transfer(client, _LAPTOP).send(self._belongings)
        player = await self._player(client)
        self._model.folder = Path((await client.call(wire.THREAD_READ, wire.Read(player.ref, limit=0))).thread.cwd)
        first, *middle, last = self._chores
        await player.send(wire.TURN_QUEUE, first, TextItem(first), SkillItem("careful"))
        await player.settle()
        await client.call(wire.SKILL_PIN, wire.Pin(player.ref, "careful", True))
        for words in middle:
            await client.call(wire.COMPACT_START, wire.Compact(player.ref, f"before {words}"))
            await player.settle()
            await player.send(wire.TURN_QUEUE, words, TextItem(words))
            await player.settle()
        await player.undo_and_redo()
        await player.send(wire.TURN_QUEUE, last, TextItem(last))
        await player.settle()
        with self._at_stage("applying a worktree", midway=self.chance.choice(list(_GENERATED))):
            await client.call(wire.WORKTREE_APPLY, wire.ApplyWorktree(str(self.project), name="task"))

    async def _player(self, client: wire.Client) -> recovery.Player:
        for started in of_kind(self.events(), ev.SessionStarted):
            self._model.folder = Path(started.cwd)  # a resumed session asks the model at once
        return await super()._player(client)

    async def _start(self, client: wire.Client) -> wire.Opened:
        """A kill may leave the worktree whole and without a session. The user is then told to start one there."""
        for each in (await client.call(wire.WORKTREE_LIST, wire.InFolder(str(self.project)))).worktrees:
            if each.state != "missing":
                return await client.call(wire.THREAD_START, wire.Start(each.path, self.options))
        with self._at_stage("making a worktree"):
            options = replace(self.options, worktree="task")
            return await client.call(wire.THREAD_START, wire.Start(str(self.project), options))

    def check(self) -> Counter[str]:
        events, found = self.events(), _files(self.project)
        wrong = {name: found.get(name) for name in found | self._after if found.get(name) != self._after.get(name)}
        assert not wrong, f"lost, done twice or left over in the checkout: {wrong}"
        assert not self._outside.exists(), "a command ran outside the sandbox"
        assert not of_kind(events, ev.ApprovalRequested), "auto asked"
        verdicts = {each.quote: each.status for each in of_kind(events, ev.SkillChecked)[-1].checks}
        assert verdicts == {quote: status for quote, (_, status) in _CHECKS.items()}, verdicts

        own = [each for each in self.stub.requests if not (task_of(each) or recovery.is_compaction(each))]
        sent = [str(each["messages"]) for each in own]
        assert all(text.count(_BODY) == 1 for text in sent), "a request lacks the carried skill"
        assert any(_GUIDE.splitlines()[-1] in text for text in sent), "the end of its guide was not read"
        assert of_kind(events, ev.CompactionPublished)[0].reloading == ("careful",)
        for report in map(report_of, _DELEGATED):
            told = sum(each.text.count(report) for each in of_kind(events, ev.ContextAdded))
            assert (told, max(text.count(report) for text in sent)) == (1, 1), f"not told exactly once: {report}"
        counts = {
            "worktrees applied": 1,
            "effects": len(self._left),
            "final verdicts": len(verdicts),
            "background reports": len(_DELEGATED),
            "requests with the carried skill whole": len(sent),
        }
        return super().check() + Counter(counts)


def _files(folder: Path) -> dict[str, str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_text() for path in paths if path.parts[0] != ".git"}
