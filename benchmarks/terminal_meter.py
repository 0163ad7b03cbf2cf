"""Measuring a program from outside, in a pseudo-terminal with an empty home."""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.model_server import ModelStub
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import model_flags

SENTENCE = "now walk me through the retry logic and what it does when time is up"
_MARKS = "αβγδεζηθικλμνξπρστυφχψω"


@contextmanager
def scratch_project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name != "PATH"]:
            del os.environ[name]
        os.environ["HOME"] = folder
        Path(folder, ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        project = Path(folder, "project")
        project.mkdir()
        yield project


def launched(
    project: Path,
    *flags: str,
    stub: ModelStub | None = None,
    command: Sequence[str] = PROGRAM,
    environment: Mapping[str, str] = os.environ,
) -> Terminal:
    terminal = Terminal([*command, *model_flags(stub), *flags], project, environment, 120, 40)
    terminal.started = time.perf_counter()  # from its `exec`: forking this large process is not its cost
    return terminal


def ms_until_typing_shows(terminal: Terminal) -> float:
    """Types as soon as the terminal's own echo is off, and again and again, since some programs drop early keys."""
    typed, typed_at, arrived = 0, 0.0, terminal.started
    while "¤".encode() not in terminal.output:
        assert time.perf_counter() < terminal.started + 60, f"typing never showed:\n{terminal.text}"
        if terminal.raw_mode and time.perf_counter() > typed_at + 0.02:
            terminal.send("¤")
            typed, typed_at = typed + 1, time.perf_counter()
        arrived = terminal.read(0.001) or arrived
    terminal.send("\x7f" * typed)
    return 1000 * (arrived - terminal.started)


def ms_until_output(terminal: Terminal, began: float) -> float:
    arrived = terminal.read(5)
    assert arrived, f"nothing was drawn:\n{terminal.text}"
    terminal.pump(0.05)
    return 1000 * (arrived - began)


def key_ms(terminal: Terminal, keys: Iterable[str]) -> list[float]:
    """From each key to the first byte that answers it."""
    waits = []
    for key in keys:
        began = time.perf_counter()
        terminal.send(key)
        waits.append(ms_until_output(terminal, began))
    return waits


def echo_ms(terminal: Terminal, until: str) -> list[float]:
    """From a key to its echo, again and again while the screen is busy with something else."""
    waits: list[float] = []
    deadline = time.perf_counter() + 60
    while until not in terminal.text:
        assert time.perf_counter() < deadline, f"{until} never came:\n{terminal.text}"
        mark, seen, began = _MARKS[len(waits) % len(_MARKS)], len(terminal.output), time.perf_counter()
        terminal.send("\x7f" * bool(waits) + mark)
        arrived = began
        while mark.encode() not in terminal.output[seen:]:
            arrived = terminal.read(10)
            assert arrived, f"the key never showed:\n{terminal.text}"
        waits.append(1000 * (arrived - began))
        terminal.pump(0.03)
    terminal.send("\x7f")
    return waits


def medians(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def print_table(columns: dict[str, dict[str, float]]) -> None:
    print(f"{'':38}" + "".join(f"{title:>17}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:38}" + "".join(f"{each[name]:17,.1f}" if name in each else " " * 17 for each in columns.values()))
    print(flush=True)


def print_target(title: str, value: float, limit: float, yardstick: tuple[str, float] | None = None) -> None:
    """With a `yardstick`, which is a name and its figure, the `limit` is a factor."""
    against, wanted = (yardstick[1], f"{limit:g} x {yardstick[0]}") if yardstick else (limit, f"at most {limit:g}")
    verdict = "met" if value / against <= (limit if yardstick else 1) else "MISSED"
    print(f"{title:42}{value:9,.1f}{against:9,.1f}{value / against:7.2f}  {wanted:20}{verdict}")
