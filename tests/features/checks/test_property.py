"""Verdicts on random histories, against a plain reference. `PYTEST_CHECK_SEEDS` sets their number."""

import os
import random
from itertools import chain

import pytest

from evener_tui.features.checks.record import CheckRecord
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.features.checks.careful import FINISH, NEVER, PLAIN, RED, STYLE, STYLE_FILE, edit, shell, write_careful
from tests.support.agent import calls, running

pytestmark = pytest.mark.anyio

# By what each is to the reference.
STEPS = {
    "code": (edit, lambda: shell("mkdir -p src; date +%N >> src/by_command.py")),
    "test file": (lambda: edit("tests"), lambda: edit("docs", "md")),
    "migration": (lambda: edit("migrations"),),
    "pass": (lambda: shell("pytest"), lambda: shell("pytest report | tail -1")),
    "fail": (lambda: shell("pytest bad"), lambda: shell("pytest bad || true")),
    "style": (lambda: calls("read_file", file_path=STYLE_FILE), lambda: shell(f"cat {STYLE_FILE}")),
    "nothing": (lambda: shell("echo pytest"), lambda: calls("glob", pattern="*")),
}


def reference(done):
    code = [at for at, each in enumerate(done) if each in ("code", "migration")]
    edits = [at for at, each in enumerate(done) if each in ("code", "migration", "test file")]
    met = {True: "met", False: "unmet"}
    return [
        met["pass" in done[code[-1] :]] if code else "not_applicable",
        met["fail" in done[: code[0]]] if code else "not_applicable",
        met["style" in done[: edits[0]]] if edits else "not_applicable",
        met["migration" not in done],
        "met" if "pass" in done else "pending",
    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_CHECK_SEEDS", 5))))
async def test_kills_compactions_and_rewinds_change_no_verdict(project, seed):
    chance, turns = random.Random(seed), []
    write_careful(project, FINISH, RED, STYLE.replace('"Edit"', '["Edit(new*)", "Edit(by_command.py)"]'), NEVER, PLAIN)
    async with running(project) as agent:

        async def rewind(**choice):
            await agent.call(wire.REWIND_START, choice=wire.RewindChoice(add_all=True, **choice))

        await agent.send("load it", SkillItem("careful"))
        for _ in range(5):
            kinds = chance.choices(list(STEPS), k=chance.randint(1, 4))
            steps = [chance.choice(STEPS[kind])() for kind in kinds]
            if chance.random() < 0.3:
                agent.replies(*steps, "did it", to="delegate")
                steps = [calls("delegate", task="do it")]
            agent.replies(*steps, "done")
            await agent.send("work")
            turns.append(kinds)
            match chance.choice(("kill", "compact", "undo", "undo files", "undo and redo", "undo talk", "nothing")):
                case "kill":
                    await agent.restart()
                case "compact":
                    await agent.compact()
                case "undo":
                    await rewind()
                    turns.pop()
                case "undo files":
                    await rewind(conversation=False)
                    turns.pop()
                case "undo talk":
                    await rewind(files=False)
                case "undo and redo":
                    await rewind()
                    await rewind(redo=True)
            await agent.send("and now?")
            latest = agent.host.sessions[wire.id_of(agent.ref)].runtime.store.slice(CheckRecord).verdicts()
            assert [each.status for each in latest["careful", ""].checks] == reference([*chain(*turns)]), turns
