"""What the sandbox of `auto` adds to a shell step, with 30 read-only mounts.

python -m benchmarks.confinement
"""

from __future__ import annotations

import asyncio
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.terminal_meter import scratch_project
from evener_tui.changes.coverage import FILE_LIMIT
from evener_tui.protocol import methods as wire
from tests.support.agent import calls, running, text_in
from tests.support.model_server import Reply

_MOUNTS = 30
_STEPS, _ROUNDS = 8, 5


def _furnish(project: Path, files: int) -> None:
    for number in range(files):
        path = project / f"src/{number // 1000}/{number // 50}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "all"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    for number in range(_MOUNTS):
        (project / f"assets/{number % 3}").mkdir(parents=True, exist_ok=True)
        with open(project / f"assets/{number % 3}/{number}.bin", "wb") as large:
            large.truncate(FILE_LIMIT + 1)


async def _steps(project: Path) -> dict[str, float]:
    """The median time from one request to the next, by mode. The modes take turns in one session."""
    waits: dict[str, list[float]] = {"ask": [], "auto": []}
    asked: list[float] = []

    def step(_: object) -> Reply:
        asked.append(time.perf_counter())
        return calls("shell", command=f"touch step-{len(asked)}")

    async with running(project, permissions="auto", allow=("Bash",)) as agent:
        agent.patience = 600
        agent.replies(calls("shell", command="touch assets/0/0.bin"), "done")
        await agent.send("go")
        assert "Read-only file system" in text_in(agent.request)
        for mode in [*waits] * _ROUNDS:
            await agent.call(wire.MODE_SET, mode=mode)
            agent.replies(*[step] * _STEPS, "done")
            await agent.send("go")
            waits[mode] += [1000 * (asked[-at] - asked[-at - 1]) for at in range(1, _STEPS)]
    return {mode: statistics.median(each) for mode, each in waits.items()}


def main() -> None:
    for files in map(int, sys.argv[1:] or (100, 100_000)):
        with scratch_project() as project:
            _furnish(project, files)
            ms = asyncio.run(_steps(project))
        added = ms["auto"] - ms["ask"]
        print(f"{files:>7,} files: {ms['ask']:.1f} ms a step, {ms['auto']:.1f} ms confined, {added:+.1f} ms")


if __name__ == "__main__":
    main()
