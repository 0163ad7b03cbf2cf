"""What MCP servers cost: at the start, in memory, in typing while the SDK loads, and in the first request.

python -m benchmarks.mcp_servers
"""

from __future__ import annotations

import json
import statistics
import time
from pathlib import Path

import psutil

from benchmarks import terminal_meter as meter
from tests.features.mcp.servers import SCRIPT, Plain, configure
from tests.support.model_server import ModelStub
from tests.support.terminal import Terminal

_ROUNDS = 5
_TYPING_SECONDS = 4.0  # from the first frame: the SDK loads within them
_GROWTH_TARGET = 8.0  # KB


def _own_memory(terminal: Terminal) -> float:
    """Without the server's own process, whose size is its author's affair."""
    ours: list[psutil.Process] = [each for each in terminal.family() if SCRIPT not in each.cmdline()]
    return float(sum(each.memory_info().rss for each in ours)) / 1e6


def _run(project: Path, stub: ModelStub, plain: Plain, tools: int) -> dict[str, float]:
    plain.log.unlink(missing_ok=True)
    stub.requests.clear()
    with meter.launched(project, stub=stub) as terminal:
        start, waits = meter.ms_until_typing_shows(terminal), []
        terminal.pump(0.05)
        began = time.perf_counter()
        while time.perf_counter() < began + _TYPING_SECONDS or (tools and not plain.heard("resources/list")):
            waits += meter.key_ms(terminal, "x\x7f")
        memory = _own_memory(terminal)
        terminal.send("go\r")
        terminal.wait_until(lambda: stub.requests)
    return {
        "until typing shows, ms": start,
        "key while starting, median ms": statistics.median(waits),
        "key while starting, worst ms": max(waits),
        "memory, MB": memory,
        "first request, KB": len(json.dumps(stub.requests[0])) / 1000,
    }


def main() -> None:
    setups = {"no server": (0, 0), "1 server": (1, 10), "2 servers": (2, 10), "500 tools": (1, 500)}
    runs: dict[str, list[dict[str, float]]] = {title: [] for title in setups}
    with meter.scratch_project() as project, ModelStub() as stub:
        plain = Plain(project.parent)
        for _ in range(_ROUNDS):
            for title, (servers, tools) in setups.items():
                configure(**{f"server{n}": plain.entry(tools=[], many=tools) for n in range(servers)})
                runs[title].append(_run(project, stub, plain, tools))
    medians = {
        title: {name: statistics.median(run[name] for run in some) for name in some[0]} for title, some in runs.items()
    }
    meter.print_table(medians)
    growth = medians["500 tools"]["first request, KB"] - medians["no server"]["first request, KB"]
    verdict = "met" if growth <= _GROWTH_TARGET else "MISSED"
    print(f"500 tools add {growth:.1f} KB to the first request. The target of {_GROWTH_TARGET:g} KB is {verdict}.\n")


if __name__ == "__main__":
    main()
