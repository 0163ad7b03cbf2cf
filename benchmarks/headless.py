"""What an agent's own loop costs, with no terminal, against a model that answers at once."""

from __future__ import annotations

import statistics
import subprocess
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.agents import Agent
from tests.support.model_server import Json, ModelStub, Reply

_STEPS = 30


def _arrivals(agent: Agent, project: Path, stub: ModelStub, calls: list[tuple[tuple[str, ...], str]]) -> list[float]:
    """When each request came, in ms from the start. A call is the names that its tool may have, and its argument."""
    arrivals: list[float] = []

    def script(request: Json) -> Reply:
        if not request.get("tools"):  # a request for a title
            return Reply()
        arrivals.append(1000 * (time.perf_counter() - began))
        for names, value in calls[len(arrivals) - 1 : len(arrivals)]:
            for tool in (each.get("function", {}) for each in request["tools"]):
                if tool.get("name") in names:
                    return Reply("", calls=((tool["name"], dict.fromkeys(tool["parameters"]["required"], value)),))
        return Reply()

    stub.script, began = script, time.perf_counter()
    ran = subprocess.run(
        agent.headless, cwd=project, env=agent.environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    assert ran.returncode == 0, ran.stderr.decode()
    stub.requests.clear()
    return arrivals


def first_request(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    return {"headless": _arrivals(agent, project, stub, [])[0]}


def steps(agent: Agent, project: Path, stub: ModelStub) -> dict[str, float]:
    """From one request to the next. Each call differs, or a guard against loops would step in."""
    files = [project / f"{n}.txt" for n in range(_STEPS)]
    for file in files:
        file.write_text(f"{file.name}\n")
    commands = [(("shell", "bash"), f"true {n}") for n in range(_STEPS)]
    arrivals = _arrivals(agent, project, stub, commands + [(("read_file", "read"), str(file)) for file in files])
    gaps = [later - earlier for earlier, later in pairwise(arrivals)]
    return {"shell": statistics.median(gaps[:_STEPS]), "read": statistics.median(gaps[_STEPS:])} if gaps else {}
