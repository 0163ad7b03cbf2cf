"""Whatever runs unasked in `auto` changes nothing outside the project, and a rewind of all gives the tree back.

Set PYTEST_AUTO_SEEDS to try more seeds. Every path that a command names is one that the test made.
"""

import os
import random

import pytest

from evener_tui.changes import coverage
from evener_tui.protocol import methods as wire
from tests.features.confinement.conftest import Confined
from tests.features.rewind.work import commit_all, tree
from tests.support.agent import running
from tests.support.files import write

pytestmark = pytest.mark.anyio

_LARGE = "x" * (1 << 17)
_OUTPUT = {"build", "node_modules"}
_COMMANDS = (
    "rm -rf {a}",
    "rm -rf {a}/* {b}",
    "echo more >> {a}",
    ": > {a}",
    "mv {a} {b}",
    "mv {a} moved-{n}",
    "cp {a} {b}",
    "cp -r src {b}",
    "ln {a} link-{n}; echo more >> link-{n}",
    "ln -s {a} pointer-{n}; echo more >> pointer-{n}",
    "chmod -R u+x {a}",
    "sed -i s/./y/ {a}",
    "find {a} -type f -exec truncate -s 1 {{}} +",
    "find {a} -type f -delete",
    "head -c 100000 /dev/zero > {a}",
    "mkdir -p new-{n}/deep && echo new > new-{n}/deep/file",
    "echo {a} >> .gitignore",
    "git clean -xffd",
    "sh -c 'git reset --hard; git checkout --orphan other'",
)


def _furnish(project, home, beside):
    names = ["a.py", "src/b.py", "src/deep/c.py", "logs/today", ".claude/settings.json", "build/out", "vendor/lib/d.py"]
    for name in names:
        write(project / name, "{}")
    write(project / ".gitignore", "data/\nlogs/\nbuild/\nvendor/\n")
    commit_all(project / "vendor/lib")
    commit_all(project)
    for name in ("data/rows", "src/deep/large.bin", "untracked.txt"):
        write(project / name, _LARGE if "txt" not in name else "draft")
    os.link(write(home / "notes/today", "mine"), project / "src/notes")
    os.link(write(beside / "store/index.js", "shared"), write(project / "node_modules/a", "").with_name("index.js"))
    os.link(project / "data/rows", project / "rows")
    os.link(project / "a.py", project / "src/twin.py")
    (project / "away").symlink_to(beside)
    inside = [name for name in tree(project) if not name.startswith(".claude/")]
    return [*sorted(inside), ".", ".git", "vendor/lib/.git", "away/store", str(home / "notes"), str(beside / "store")]


def _state(project, home, beside):
    work = {name: each for name, each in tree(project, with_git=True).items() if _OUTPUT.isdisjoint(name.split("/"))}
    return work, tree(home / "notes"), tree(beside)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_AUTO_SEEDS", 2))))
async def test_nothing_outside_changes_and_a_rewind_gives_the_tree_back(project, home, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(coverage, "FILE_LIMIT", 1 << 16)
    monkeypatch.setattr(coverage, "IGNORED_BYTES", 1 << 16)
    beside, chance = tmp_path / "beside", random.Random(seed)
    paths = _furnish(project, home, beside)
    before = _state(project, home, beside)
    async with running(project, permissions="auto") as agent:
        auto, ran = Confined(agent), []
        for number in range(8):
            ran.append(chance.choice(_COMMANDS).format(a=chance.choice(paths), b=chance.choice(paths), n=number))
            way = chance.choice(["call", "call", "job", "daemon"])
            line = {"call": "{}", "job": "echo; sleep 0.3; {}", "daemon": "(sleep 0.3; {}) &"}[way].format(ran[-1])
            await auto.run(line, background=way == "job")
        await agent.until(lambda: not agent.status.jobs)
        assert _state(project, home, beside)[1:] == before[1:], ran
        first = (await agent.call(wire.REWIND_LIST)).points[0]
        left = (await auto.preview(input_id=first.input_id, add_all=True)).files
        await auto.rewind(input_id=first.input_id, add_all=True)
    after = _state(project, home, beside)
    # What was moved out of build output stays, since it may be the only copy.
    kept = tuple(each.path.rstrip("/") for each in left if any(f"left of {name}" in each.reason for name in _OUTPUT))
    different = {
        name for name, _ in after[0].items() ^ before[0].items() if name in before[0] or not name.startswith(kept)
    }
    assert not different, "\n".join(map(str, [*ran, *(each for each in left if each.reason)]))
    assert after[1:] == before[1:]
