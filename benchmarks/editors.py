"""How soon `acp` answers an editor, against how soon `run` sends its first request.

python -m benchmarks.editors
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import agents, headless
from benchmarks.terminal_meter import print_target, scratch_project
from tests.support.model_server import ModelStub

_RUNS = 11


def _answers(agent: agents.Agent, project: Path) -> dict[str, float]:
    """When each answer came, in ms from the start."""
    requests = {"initialize": {"protocolVersion": 1}, "session/new": {"cwd": str(project), "mcpServers": []}}
    times, pipe, began = {}, subprocess.PIPE, time.perf_counter()
    with subprocess.Popen([*agent.tui, "acp"], stdin=pipe, stdout=pipe, text=True, env=agent.environment) as process:
        for method, params in requests.items():
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            assert "result" in json.loads(process.stdout.readline())
            times[method] = 1000 * (time.perf_counter() - began)
        process.communicate()
    return times


def main() -> None:
    with scratch_project() as project, ModelStub() as stub:
        agent = agents.ours(stub.url)
        runs = [_answers(agent, project) | headless.first_request(agent, project, stub) for _ in range(1 + _RUNS)]
    medians = {name: statistics.median(run[name] for run in runs[1:]) for name in runs[0]}  # the first warms caches
    print_target("`initialize` is answered, ms", medians["initialize"], 1, ("run", medians["headless"]))
    print(f"`session/new` is answered after {medians['session/new']:.0f} ms. Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
