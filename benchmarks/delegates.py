"""How long four delegates take that each wait on the model, and how large the first request is."""

from __future__ import annotations

import json
import subprocess
import time

from benchmarks.terminal_meter import scratch_project
from tests.support.agent import purpose_of, tools_in
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM

_WAIT = 2.0


def main() -> None:
    turns: list[tuple[float, dict]] = []

    def script(request: dict) -> Reply:
        if purpose_of(request) == "delegate":
            time.sleep(_WAIT)
            return Reply("found")
        turns.append((time.monotonic(), request))
        tasks = tuple(("delegate", {"task": f"part {number}"}) for number in range(4))
        return Reply("", tasks) if len(turns) == 1 else Reply("done")

    with scratch_project() as project, ModelStub(script) as stub:
        flags = ["--dir", str(project), "--model", "openai-compatible/stub", "--base-url", stub.url]
        subprocess.run([*PROGRAM, "run", *flags, "go"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    (began, first), (ended, _) = turns
    print(f"four delegates that each wait {_WAIT:.0f} s: {ended - began:.2f} s (target 3)")
    size = len(json.dumps(first, separators=(",", ":"), ensure_ascii=False).encode())
    print(f"the first request, with {len(tools_in(first))} tools: {size / 1000:.1f} KB (target 11)")


if __name__ == "__main__":
    main()
