"""Typing and memory beside a job that prints 50 MB a second.

python -m benchmarks.jobs
"""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path

from benchmarks import terminal_meter as meter
from tests.support.agent import calls
from tests.support.model_server import ModelStub, Reply
from tests.support.terminal import Terminal
from tests.support.tui import READY

# It keeps its pace, and notes how many megabytes it has really got rid of.
_PRINTER = """
import pathlib, sys, time
megabyte, began = (b"x" * 99 + b"\\n") * 10_000, time.monotonic()
for count in range(1, 10_000):
    sys.stdout.buffer.write(megabyte)
    if count % 10 == 0:
        pathlib.Path("next").write_text(str(count))
        pathlib.Path("next").replace("printed")
    time.sleep(max(0, began + count / 50 - time.monotonic()))
"""
_ROUNDS = 3


def _typing(terminal: Terminal) -> dict[str, float]:
    waits = sorted(meter.key_ms(terminal, meter.SENTENCE))
    terminal.send("\x15")
    terminal.pump(0.2)
    return {
        "key, median ms": statistics.median(waits),
        "key, 95th percentile ms": waits[len(waits) * 95 // 100],
        "memory with children, MB": terminal.usage()[1],
    }


def _round(project: Path, stub: ModelStub) -> tuple[dict[str, float], ...]:
    flood = calls("shell", command=f"{sys.executable} printer.py", background=True)
    replies = iter([calls("shell", command="touch warm"), Reply("WARM"), flood, Reply("STARTED")])
    stub.script = lambda _: next(replies)
    with meter.launched(project, "--permissions", "allow-all", stub=stub) as terminal:
        terminal.play(("", READY), ("go\r", "WARM"))
        terminal.pump(1)
        idle = _typing(terminal)
        terminal.play(("go\r", "STARTED"))
        terminal.pump(1)
        began, printed = time.perf_counter(), int((project / "printed").read_text())
        first = _typing(terminal)
        terminal.pump(10)
        later = _typing(terminal)
        later["printed, MB a second"] = (int((project / "printed").read_text()) - printed) / (
            time.perf_counter() - began
        )
        terminal.send("/quit\r")
        terminal.wait_for_exit()
    return idle, first, later


def main() -> None:
    with meter.scratch_project() as project, ModelStub() as stub:
        (project / "printer.py").write_text(_PRINTER)
        rounds = [_round(project, stub) for _ in range(_ROUNDS)]
    idle, first, later = (meter.medians(each) for each in zip(*rounds, strict=True))
    ratios = {name: max(first[name], later[name]) / idle[name] for name in idle}
    meter.print_table({"job, after 15 s": later, "job, at first": first, "idle": idle, "worse ratio": ratios})


if __name__ == "__main__":
    main()
