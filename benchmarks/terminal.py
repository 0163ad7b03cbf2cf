"""Start-up, typing, an answer and a slow link, beside the smallest Textual app.

python -m benchmarks.terminal
"""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path

from benchmarks import terminal_meter as meter
from tests.support.model_server import ModelStub, Reply
from tests.support.terminal import Terminal
from tests.support.tui import READY

_SECTION = (
    "## Step {n}\n\nThe **retry** loop in `client.py` waits longer after each failure, and gives "
    "up once the deadline for attempt {n} has passed, so a slow server cannot hold a turn.\n\n"
    "- first point of {n}\n- second point, with *emphasis*\n\n"
    "```python\ndef delay_{n}(attempt: int) -> float:\n    return min(30, 0.5 * 2**attempt)\n```\n\n"
)
ANSWER = "".join(_SECTION.format(n=n) for n in range(55)) + "FINISHED\n"
_FLOOD = "".join(f"{n} " + f"{n * 7919 % 100_003:x} " * 18 + "\n\n" for n in range(20_000))
_LINK_BYTES_A_SECOND = 256_000 // 8
_ROUNDS = 3


def _typing(terminal: Terminal) -> dict[str, float]:
    figures = {"start, ms": meter.ms_until_typing_shows(terminal)}
    terminal.pump(2)
    sent, (cpu, _) = len(terminal.output), terminal.usage()
    terminal.pump(3)
    figures["idle, bytes in 3 s"] = len(terminal.output) - sent
    figures["idle, CPU ms in 3 s"] = 1000 * (terminal.usage()[0] - cpu)
    sent = len(terminal.output)
    figures["key, ms"] = statistics.median(meter.key_ms(terminal, meter.SENTENCE))
    figures["key, bytes"] = (len(terminal.output) - sent) / len(meter.SENTENCE)
    return figures


def _ours(project: Path, stub: ModelStub) -> dict[str, float]:
    stub.script = lambda _: Reply(ANSWER, chunk_chars=16, chunk_pause=0.005)
    with meter.launched(project, stub=stub) as terminal:
        figures = _typing(terminal)
        sent, (cpu, _), began = len(terminal.output), terminal.usage(), time.perf_counter()
        terminal.send("\r")
        seconds = terminal.wait_for("FINISHED") - began
        figures["memory, MB"] = terminal.usage()[1]
        figures[f"{len(ANSWER) / 1000:.0f} KB answer, KB written"] = (len(terminal.output) - sent) / 1000
        figures["  CPU, % of its duration"] = 100 * (terminal.usage()[0] - cpu) / seconds
    return figures | _slow_link(project, stub)


def _slow_link(project: Path, stub: ModelStub) -> dict[str, float]:
    """The model is four times as fast as the link, and the link buffers without limit, as sshd nearly does."""
    stub.script = lambda _: Reply(_FLOOD, chunk_chars=1280, chunk_pause=0.01)
    with meter.launched(project, stub=stub) as terminal:
        terminal.wait_for(READY)
        terminal.bytes_a_second = _LINK_BYTES_A_SECOND
        terminal.send("go\r")
        terminal.pump(4)
        began = time.perf_counter()
        terminal.send("\x1b")
        return {"Esc to screen at 256 kbit/s, ms": 1000 * (terminal.wait_for("Interrupted.", 60) - began)}


def _bare(project: Path) -> dict[str, float]:
    with meter.launched(project, command=[sys.executable, str(Path(__file__).with_name("bare.py"))]) as terminal:
        return _typing(terminal) | {"memory, MB": terminal.usage()[1]}


def main() -> None:
    with meter.scratch_project() as project, ModelStub() as stub:
        rounds = [(_ours(project, stub), _bare(project)) for _ in range(_ROUNDS)]
    ours, bare = (meter.medians(each) for each in zip(*rounds, strict=True))
    ratios = {name: ours[name] / bare[name] for name in bare if bare[name] > 0 and "idle" not in name}
    meter.print_table({"evener-tui": ours, "bare Textual": bare, "ratio": ratios})


if __name__ == "__main__":
    main()
