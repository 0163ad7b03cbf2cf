"""Each speed target, with its ratio to a yardstick that is measured in the same run.

python -m benchmarks.targets [--rounds N] [--only MEASURE] [codex=PROGRAM] [pi=PROGRAM]

Other agents contact their makers when they can, so measure them where nothing else is reachable:

unshare -rn sh -c 'ip link set lo up; python -m benchmarks.targets codex=PROGRAM'
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import agents, headless, history, terminal
from benchmarks.agents import Agent
from benchmarks.terminal_meter import print_table, print_target, scratch_project
from tests.support.model_server import ModelStub

OURS, NO_SCANS, BARE, PYTHON = "evener-tui", "scans off", "bare Textual", "python -c pass"
LAST_RELEASE, CONFINED = "0.2.0", "confined"
Figures = dict[str, dict[str, float]]  # by program, then by name
Measure = Callable[[Agent, Path, ModelStub], dict[str, float]]


class Target(NamedTuple):
    title: str
    figure: str
    limit: float  # a factor, if there is a yardstick
    yardstick: str = ""
    program: str = OURS


TARGETS = (
    Target("Start, until a typed key shows, ms", "start", 4, PYTHON),
    Target("Start, until a typed key shows, ms", "start", 1, LAST_RELEASE),
    Target("Start, until the model has a message, ms", "first message", 1, LAST_RELEASE),
    Target("A key, ms", "key", 0.6, BARE),
    Target("A key, ms", "key", 1, LAST_RELEASE),
    Target("Headless, until the first request, ms", "headless", 0.8, LAST_RELEASE),
    Target("A shell step, not confined, ms", "shell", 1, LAST_RELEASE),
    Target("What confining it adds, ms", "added", 20, program=CONFINED),
    Target("A read step, ms", "read", 1, LAST_RELEASE),
    Target("CPU for a 17 KB answer, ms", "answer CPU", 1, LAST_RELEASE),
    Target("Memory after it, MB", "memory", 66),
    Target("Bytes for a key", "key bytes", 2),
    Target("KB for that answer", "answer KB", 30),
    Target("A key while a code block streams, ms", "busy key", 16),
    Target("The worst of those keys, ms", "worst busy key", 16),
    Target("The end of 100,000 entries shows, ms", "end shows", 1000),
)


def _plan(peers: list[str]) -> list[tuple[Measure, int, list[str]]]:
    """Each measure, how often it is taken in a round, and of which programs."""
    return [
        (terminal.start, 3, [BARE, *peers]),
        (terminal.first_message, 3, [OURS, LAST_RELEASE]),
        (headless.first_request, 3, [OURS, LAST_RELEASE, *peers]),
        (headless.steps, 1, [OURS, NO_SCANS, CONFINED, LAST_RELEASE, *peers]),
        (terminal.idle, 1, [BARE]),
        (terminal.answer, 1, [OURS, LAST_RELEASE, *peers]),
        (terminal.slow_link, 1, [OURS]),
        (history.code_block, 1, [OURS, LAST_RELEASE]),
        (history.long_session, 1, [OURS]),
    ]


def _measure(peers: dict[str, str], rounds: int, only: list[str] | None) -> Figures:
    """Medians. The programs take turns, so that the machine's moods fall on them alike."""
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def note(program: str, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            samples[program][name].append(value)

    with scratch_project() as project, ModelStub() as stub:
        subprocess.run(["git", "init", "-q", project], check=True)
        programs = {
            OURS: agents.ours(stub.url),
            NO_SCANS: agents.ours_without_scans(stub.url),
            CONFINED: agents.ours(stub.url, "auto"),
            LAST_RELEASE: agents.last_release(stub.url),
            BARE: Agent(agents.BARE_TEXTUAL, ()),
            **{name: agents.PEERS[name](program, stub.url, project) for name, program in peers.items()},
        }
        for name in (OURS, LAST_RELEASE):  # so that all their bytecode is on disk
            terminal.first_message(programs[name], project, stub)
            headless.first_request(programs[name], project, stub)
        for measure, times, names in _plan(list(peers)):
            for _ in range(0 if only and measure.__name__ not in only else rounds * times):
                note(PYTHON, terminal.empty_python() if measure is terminal.first_message else {})
                for name in names:
                    note(name, measure(programs[name], project, stub))
        for _ in range(0 if only and "keys" not in only else rounds):
            typed_at = {name: programs[name] for name in (OURS, LAST_RELEASE, BARE, *peers)}
            for name, figures in terminal.keys(typed_at, project).items():
                note(name, figures)
    return {program: {name: statistics.median(of) for name, of in own.items()} for program, own in samples.items()}


def _print_targets(figures: Figures) -> None:
    print(f"{'':42}{'measured':>9}{'against':>9}{'ratio':>7}  target")
    for title, figure, limit, yardstick, program in TARGETS:
        if (value := figures.get(program, {}).get(figure)) is not None:
            print_target(title, value, limit, (yardstick, figures[yardstick][figure]) if yardstick else None)
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peers", nargs="*", metavar="NAME=PROGRAM", help=f"one of: {', '.join(agents.PEERS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=["keys", *(measure.__name__ for measure, _, _ in _plan([]))])
    arguments = parser.parse_args()
    peers = {name: os.path.abspath(program) for name, _, program in (each.partition("=") for each in arguments.peers)}
    figures = _measure(peers, arguments.rounds, arguments.only)
    if CONFINED in figures:
        figures[CONFINED]["added"] = figures[CONFINED]["shell"] - figures[OURS]["shell"]
    print_table({OURS: figures[OURS], **figures})
    _print_targets(figures)


if __name__ == "__main__":
    main()
