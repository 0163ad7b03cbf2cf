"""Start-up, typing, an answer and a slow link, as a terminal sees them."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import terminal_meter as meter
from benchmarks.agents import Agent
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


def _launched(agent: Agent, project: Path) -> Terminal:
    return meter.launched(project, command=agent.tui, environment=agent.environment)


def empty_python() -> dict[str, float]:
    with subprocess.Popen([sys.executable, "-c", "pass"]):
        began = time.perf_counter()
    return {"start": 1000 * (time.perf_counter() - began)}


def start(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    with _launched(agent, project) as terminal:
        return {"start": meter.ms_until_typing_shows(terminal)}


def first_message(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """A message is typed and sent as soon as typing shows. The time is until the model has it."""
    arrivals: list[float] = []
    stub.script = lambda _: arrivals.append(time.perf_counter()) or Reply()
    with _launched(agent, project) as terminal:
        shown = meter.ms_until_typing_shows(terminal)
        terminal.send("go\r")
        terminal.wait_until(lambda: arrivals)
    return {"start": shown, "first message": 1000 * (arrivals[0] - terminal.started)}


def keys(agents: dict[str, Agent], project: Path) -> dict[str, dict[str, float]]:
    """All the programs run at once and take each key in turn, so that the machine's moods fall on them alike."""
    with ExitStack() as stack:
        terminals = {name: stack.enter_context(_launched(agent, project)) for name, agent in agents.items()}
        for terminal in terminals.values():
            meter.ms_until_typing_shows(terminal)
        for terminal in [*terminals.values()] * 2:  # until they have all settled
            terminal.pump(1)
        sent = {name: len(terminal.output) for name, terminal in terminals.items()}
        waits = [{name: meter.key_ms(each, key)[0] for name, each in terminals.items()} for key in meter.SENTENCE]
        return {
            name: {
                "key": statistics.median(wait[name] for wait in waits),
                "key bytes": (len(terminal.output) - sent[name]) / len(waits),
            }
            for name, terminal in terminals.items()
        }


def _idling(terminal: Terminal) -> dict[str, float]:
    meter.ms_until_typing_shows(terminal)
    terminal.pump(3)
    sent, (cpu, _) = len(terminal.output), terminal.usage()
    terminal.pump(2)
    cpu_after, memory = terminal.usage()
    return {"idle bytes": len(terminal.output) - sent, "idle CPU": 1000 * (cpu_after - cpu), "memory": memory}


def idle(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    with _launched(agent, project) as terminal:
        return _idling(terminal)


def answer(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """The answer is 17 KB of Markdown, at 200 chunks a second."""
    stub.script = lambda request: Reply(ANSWER, chunk_chars=16, chunk_pause=0.005) if request.get("tools") else Reply()
    with _launched(agent, project) as terminal:
        figures = _idling(terminal)
        meter.key_ms(terminal, "explain")
        terminal.pump(0.3)  # or Enter may pass for part of a paste
        sent, (cpu, _) = len(terminal.output), terminal.usage()
        terminal.send("\r")
        terminal.wait_for("FINISHED", 60)
        cpu_after, memory = terminal.usage()
        written = (len(terminal.output) - sent) / 1000
        return figures | {"answer CPU": 1000 * (cpu_after - cpu), "answer KB": written, "memory": memory}


def slow_link(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """The model is four times as fast as the link, and the link buffers without limit, as sshd nearly does."""
    stub.script = lambda _: Reply(_FLOOD, chunk_chars=1280, chunk_pause=0.01)
    with _launched(agent, project) as terminal:
        terminal.wait_for(READY)
        terminal.bytes_a_second = _LINK_BYTES_A_SECOND
        terminal.send("go\r")
        terminal.pump(4)
        began = time.perf_counter()
        terminal.send("\x1b")
        return {"slow link": 1000 * (terminal.wait_for("Interrupted.", 60) - began)}
