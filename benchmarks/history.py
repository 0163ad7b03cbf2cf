"""Whether cost grows with a session's length, and whether large things stall typing.

python -m benchmarks.history
"""

from __future__ import annotations

import statistics
import time
from pathlib import Path

from benchmarks import terminal_meter as meter
from benchmarks.sessions import write_session
from benchmarks.terminal import ANSWER
from tests.support.agent import calls
from tests.support.files import write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.terminal import Terminal
from tests.support.tui import READY

_WINDOW = ("--context-window", "10000000")  # so that no compaction joins in


def _resizes(terminal: Terminal) -> list[float]:
    waits = []
    for columns in range(100, 121):
        began = time.perf_counter()
        terminal.resize(columns, 40)
        waits.append(meter.ms_until_output(terminal, began))
    return waits


def _at_length(project: Path, stub: ModelStub, entries: int) -> dict[str, float]:
    stub.script = lambda _: Reply(ANSWER, chunk_chars=16, chunk_pause=0.005)
    with meter.launched(project, "--resume", write_session(project, entries), *_WINDOW, stub=stub) as terminal:
        figures = {"typing shows, ms": meter.ms_until_typing_shows(terminal)}
        figures["history shows, ms"] = 1000 * (terminal.wait_for(f"number {entries // 4 - 1} ", 60) - terminal.started)
        terminal.pump(1)
        for name, keys in {
            "key": meter.SENTENCE,
            "scroll": ["\x1b[5~", "\x1b[5~", "\x1b[6~", "\x1b[6~"] * 10,
            "detail level": "\x14" * 40,
        }.items():
            figures[f"{name}, ms"] = statistics.median(meter.key_ms(terminal, keys))
        figures["resize, ms"] = statistics.median(_resizes(terminal))
        terminal.send("\r")
        terminal.wait_for("Step 2")
        cpu = terminal.usage()[0]
        terminal.wait_for("FINISHED")
        figures["delta, CPU ms"] = 1000 * (terminal.usage()[0] - cpu) / (len(ANSWER) / 16)
        figures["memory, MB"] = terminal.usage()[1]
    return figures


def _large_things(project: Path, stub: ModelStub) -> dict[str, list[float]]:
    code = "```python\n" + "".join(f"value_{n} = compute({n}, 'text')  # note\n" for n in range(5000)) + "```\nDONE1"
    flood = calls("shell", command="for n in $(seq 20); do head -c 50000 /dev/zero | tr '\\0' x; sleep 0.1; done")
    replies = iter([Reply(code, chunk_chars=400, chunk_pause=0.005), flood, Reply("DONE2"), Reply("DONE3", delay=1)])
    stub.script = lambda _: next(replies)
    waits = {}
    with meter.launched(project, "--permissions", "allow-all", "--detail", "activity", *_WINDOW, stub=stub) as terminal:
        terminal.wait_for(READY)
        for name, end in {"a 5,000-line code block streams": "DONE1", "a tool prints a 1 MB line": "DONE2"}.items():
            terminal.send("go\r")
            waits[name] = meter.echo_ms(terminal, end)
        terminal.send("\x1b[200~" + "a line of a pasted log\n" * 45_000 + "\x1b[201~")
        terminal.wait_for("[paste:")
        waits["beside a 1 MB paste"] = meter.key_ms(terminal, meter.SENTENCE)
        terminal.send("\x01\t")
        terminal.wait_for("a line of a pasted log")
        waits["inside that paste, opened"] = meter.key_ms(terminal, meter.SENTENCE)
        terminal.send("\r")
        waits["while it is sent"] = meter.echo_ms(terminal, "DONE3")
    return waits


def _many_skills(project: Path) -> dict[str, list[float]]:
    waits = {}
    for count in (1000, 5000):
        for n in range(count):
            write_skill(project / "skills", f"skill-{n}-for-{n * 7919 % 1000}", description=f"Number {n}. " * 20)
        with meter.launched(project) as terminal:
            meter.ms_until_typing_shows(terminal)
            waits[f"{count:,} skills are discovered"] = meter.echo_ms(terminal, READY)
            terminal.pump(0.5)
            waits[f"in a menu of {count:,}"] = meter.key_ms(terminal, "/skl-42" + "\x7f" * 6 + "for-9" + "\x7f" * 5)
    return waits


def main() -> None:
    with meter.scratch_project() as project, ModelStub() as stub:
        meter.print_table({f"{n:,} entries": _at_length(project, stub, n) for n in (100, 10_000, 100_000)})
        waits = _large_things(project, stub) | _many_skills(project)
    summaries = {"key ms, median": statistics.median, "worst": max}
    meter.print_table({title: {name: of(each) for name, each in waits.items()} for title, of in summaries.items()})


if __name__ == "__main__":
    main()
