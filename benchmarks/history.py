"""Whether cost grows with a session's length, and whether large things stall typing.

python -m benchmarks.history
"""

from __future__ import annotations

import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import terminal_meter as meter
from benchmarks.agents import Agent
from benchmarks.sessions import write_session
from benchmarks.terminal import ANSWER
from tests.support.agent import calls
from tests.support.files import write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.terminal import Terminal
from tests.support.tui import READY

_WINDOW = ("--context-window", "10000000")  # so that no compaction joins in
_LENGTHS = (100, 10_000, 100_000)
_STEPS = {
    "key": meter.SENTENCE,
    "scroll": ["\x1b[5~", "\x1b[5~", "\x1b[6~", "\x1b[6~"] * 10,
    "detail level": "\x14" * 40,
    "resize": range(90, 121),
}


def _resize_ms(terminal: Terminal, columns: int) -> float:
    began = time.perf_counter()
    terminal.resize(columns, 40)
    return meter.ms_until_output(terminal, began)


def _delta_ms(terminal: Terminal) -> float:
    terminal.send("\r")
    terminal.wait_for("Step 2")
    cpu = terminal.usage()[0]
    terminal.wait_for("FINISHED")
    return 1000 * (terminal.usage()[0] - cpu) / (len(ANSWER) / 16)


def _by_length(project: Path, stub: ModelStub) -> dict[str, dict[str, float]]:
    """All three run at once and take each key in turn, so that the machine's moods fall on them alike."""
    stub.script = lambda _: Reply(ANSWER, chunk_chars=16, chunk_pause=0.005)
    figures: dict[Terminal, dict[str, float]] = {}
    with ExitStack() as stack:
        for entries in _LENGTHS:
            flags = ("--resume", write_session(project, entries), "--detail", "tools", *_WINDOW)
            terminal = stack.enter_context(meter.launched(project, *flags, stub=stub))
            figures[terminal] = {"typing shows, ms": meter.ms_until_typing_shows(terminal)}
            shown = terminal.wait_for(f"number {entries // 4 - 1} ", 60)
            figures[terminal]["history shows, ms"] = 1000 * (shown - terminal.started)
            terminal.pump(1)
        for name, steps in _STEPS.items():
            waits = [
                [_resize_ms(each, step) if isinstance(step, int) else meter.key_ms(each, [step])[0] for each in figures]
                for step in steps
            ]
            for own, column in zip(figures.values(), zip(*waits, strict=True), strict=True):
                own[f"{name}, ms"] = statistics.median(column)
        for terminal, own in figures.items():
            own |= {"delta, CPU ms": _delta_ms(terminal), "memory, MB": terminal.usage()[1]}
    return {f"{entries:,} entries": own for entries, own in zip(_LENGTHS, figures.values(), strict=True)}


def long_session(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """Resumes 100,000 entries."""
    flags = ("--resume", write_session(project, 100_000), *_WINDOW)
    with meter.launched(project, *flags, command=agent.tui, environment=agent.environment) as terminal:
        moments = {"end shows": terminal.wait_for("number 24999 ", 60), "session opens": terminal.wait_for(READY, 60)}
    return {name: 1000 * (moment - terminal.started) for name, moment in moments.items()}


def code_block(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """Types while 5,000 lines stream at 80 KB a second."""
    code = "```python\n" + "".join(f"value_{n} = compute({n}, 'text')  # note\n" for n in range(5000)) + "```\nDONE"
    stub.script = lambda _: Reply(code, chunk_chars=400, chunk_pause=0.005)
    with meter.launched(project, *_WINDOW, command=agent.tui, environment=agent.environment) as terminal:
        terminal.wait_for(READY)
        terminal.pump(1)  # nobody types a message sooner, and the lexer is compiled meanwhile
        terminal.send("go\r")
        terminal.wait_for("value_")
        waits = meter.echo_ms(terminal, "DONE")
    return {"busy key": statistics.median(waits), "worst busy key": max(waits)}


def _large_things(project: Path, stub: ModelStub) -> dict[str, list[float]]:
    flood = calls("shell", command="for n in $(seq 20); do head -c 50000 /dev/zero | tr '\\0' x; sleep 0.1; done")
    replies = iter([flood, Reply("DONE2"), Reply("DONE3", delay=1)])
    stub.script = lambda _: next(replies)
    waits = {}
    with meter.launched(project, "--permissions", "allow-all", "--detail", "activity", *_WINDOW, stub=stub) as terminal:
        terminal.wait_for(READY)
        terminal.play(("go\r", "interrupts"))  # a key right behind Enter would make it a paste
        waits["a tool prints a 1 MB line"] = meter.echo_ms(terminal, "DONE2")
        terminal.send("\x1b[200~" + "a line of a pasted log\n" * 45_000 + "\x1b[201~")
        terminal.wait_for("[paste:")
        waits["beside a 1 MB paste"] = meter.key_ms(terminal, meter.SENTENCE)
        terminal.send("\x01\t")
        terminal.wait_for("a line of a pasted log")
        waits["inside that paste, opened"] = meter.key_ms(terminal, meter.SENTENCE)
        terminal.send("\r")
        waits["while it is sent"] = meter.echo_ms(terminal, "DONE3")
    return waits


def _settle(terminal: Terminal) -> None:
    cpu = -1.0
    while cpu < (cpu := terminal.usage()[0]) - 0.05:
        terminal.pump(0.5)


def _many_skills(project: Path) -> dict[str, list[float]]:
    waits = {}
    for count in (1000, 5000):
        for n in range(count):
            write_skill(project / "skills", f"skill-{n}-for-{n * 7919 % 1000}", description=f"Number {n}. " * 20)
        with meter.launched(project) as terminal:
            meter.ms_until_typing_shows(terminal)
            waits[f"{count:,} skills are discovered"] = meter.echo_ms(terminal, READY)
            terminal.pump(0.5)
            terminal.play(("x\x03", "Type a message"), ("/", " rows · "))  # the last run's draft has come back
            _settle(terminal)  # the index for hints is being built
            waits[f"in a menu of {count:,}"] = meter.key_ms(terminal, "skl-42" + "\x7f" * 6 + "for-9" + "\x7f" * 5)
    return waits


def main() -> None:
    with meter.scratch_project() as project, ModelStub() as stub:
        meter.print_table(_by_length(project, stub))
        waits = _large_things(project, stub) | _many_skills(project)
    summaries = {"key ms, median": statistics.median, "worst": max}
    meter.print_table({title: {name: of(each) for name, each in waits.items()} for title, of in summaries.items()})


if __name__ == "__main__":
    main()
