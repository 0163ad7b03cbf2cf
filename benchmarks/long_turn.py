"""The CPU of one headless turn of many trivial calls. It should grow with their number, and no faster."""

from __future__ import annotations

import resource
import subprocess
from itertools import count
from pathlib import Path

from benchmarks.terminal_meter import scratch_project
from tests.support.agent import calls
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM

_TRIES = 3


def cpu_seconds(project: Path, steps: int) -> float:
    serial = count(1)

    def script(_: object) -> Reply:
        number = next(serial)
        return calls("read_file", file_path="a.txt", limit=number) if number <= steps else Reply("done")

    with ModelStub(script, window=1_000_000) as stub:
        flags = ["--dir", str(project), "--model", "openai-compatible/stub", "--base-url", stub.url]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*PROGRAM, "run", *flags, "go"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with scratch_project() as project:
        (project / "a.txt").write_text("one line\n")
        none, short, long = (min(cpu_seconds(project, steps) for _ in range(_TRIES)) for steps in (0, 150, 600))
    print(f"CPU for a turn of 150 calls: {short:.2f} s; of 600: {long:.2f} s, {long / short:.1f} times (target 4.5)")
    print(f"less the {none:.2f} s of a turn with none: {(long - none) / (short - none):.1f} times")


if __name__ == "__main__":
    main()
