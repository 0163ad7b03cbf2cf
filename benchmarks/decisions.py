"""How long a permission decision takes with 500 rules. Run with `python -m benchmarks.decisions`."""

from __future__ import annotations

import os
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

from evener_tui.rules.decide import decide
from evener_tui.rules.language.rule import parse_rule
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.commands.effect import running
from evener_tui.tools.files.access import rules_of

TARGET_MS = 1.0
SHAPES = ("Bash(tool{} run *)", "Bash(git task{}:*)", "Bash(* --flag{})", "Read(**/*.kind{})", "Edit(/part{}/**)")
COMMANDS = ("tool0 run -q tests/a.py", "git diff --stat src | head -5 && tool0 run a b 2>&1", "cat a.kind13")


def milliseconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=200)) * 1000


def measure(workspace: Workspace, command: str) -> float:
    effect, rules = running(workspace, command), rules_of(workspace, set())
    deciding = milliseconds(lambda: decide([effect], rules, "ask", "shell"))
    preparing = milliseconds(lambda: (running(workspace, command), rules_of(workspace, set())))
    print(f"{len(workspace.rules):3} rules: decide {deciding:.2f} ms, look at the disk {preparing:.2f} ms: {command}")
    return deciding


def main() -> None:
    actions = ("allow", "allow", "deny", "allow", "ask")
    rules = tuple(parse_rule(actions[at // 5 % 5], SHAPES[at % 5].format(at), "benchmark") for at in range(500))
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[name] = scratch
        project = Path(scratch)
        slowest = max(
            measure(Workspace(project, project, rules=some), each) for some in ((), rules) for each in COMMANDS
        )
    print(f"target: a decision in under {TARGET_MS:g} ms, {'met' if slowest < TARGET_MS else 'missed'}")


if __name__ == "__main__":
    main()
