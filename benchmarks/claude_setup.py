"""Typing while an adopted Claude Code set-up loads, and what a hook adds to a call.

python -m benchmarks.claude_setup
"""

from __future__ import annotations

import statistics
import subprocess
import time
from itertools import pairwise
from pathlib import Path

from benchmarks import terminal_meter as meter
from tests.support.agent import calls
from tests.support.files import write, write_skill
from tests.support.hooks import write_hooks
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.tui import READY, model_flags

_ROUNDS = 3
_CALLS = 40


def _typing(project: Path) -> dict[str, float]:
    with meter.launched(project) as terminal:
        meter.ms_until_typing_shows(terminal)
        loading = meter.echo_ms(terminal, READY)
        ready = 1000 * (time.perf_counter() - terminal.started)
        terminal.pump(0.5)
        loaded = meter.key_ms(terminal, meter.SENTENCE)
    return {
        "key while loading, median ms": statistics.median(loading),
        "key while loading, worst ms": max(loading),
        "key afterwards, median ms": statistics.median(loaded),
        "until the session is open, ms": ready,
    }


def _step_ms(project: Path) -> float:
    times: list[float] = []

    def script(_: dict) -> Reply:
        times.append(time.perf_counter())
        return calls("read_file", file_path="lines", offset=len(times), limit=1) if len(times) <= _CALLS else Reply()

    write(project / "lines", "".join(f"{number}\n" for number in range(_CALLS)))
    with ModelStub(script) as stub:
        command = [*PROGRAM, "run", *model_flags(stub), "go"]
        subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return 1000 * statistics.median(after - before for before, after in pairwise(times))


def main() -> None:
    with meter.scratch_project() as plain:
        adopted = plain.with_name("adopted")
        for number in range(200):
            write_skill(
                adopted / ".claude/skills", f"skill-{number}", "Step.\n" * 1000, description=f"Job {number}. " * 20
            )
        for number in range(100):
            write(adopted / f".claude/commands/group-{number % 5}/do-{number}.md", "Use !`git status` on $1.\n" * 40)
        write_hooks(adopted / ".claude/settings.json", PreToolUse="true")
        subprocess.run([*PROGRAM, "import", "--yes"], cwd=adopted, capture_output=True, check=True)
        rounds = [
            [_typing(each) | {"a read step, ms": _step_ms(each)} for each in (adopted, plain)] for _ in range(_ROUNDS)
        ]
    large, none = (meter.medians(each) for each in zip(*rounds, strict=True))
    meter.print_table({"with it, 1 hook": large, "no set-up": none})


if __name__ == "__main__":
    main()
