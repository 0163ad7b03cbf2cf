"""How long four delegates take that each wait on the model, and how large the first request is.

python -m benchmarks.delegates
"""

from __future__ import annotations

import json
import subprocess
import time

from benchmarks.terminal_meter import print_target, scratch_project
from tests.support.agent import purpose_of, tools_in
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM

_WAIT = 2.0
_MOST_SECONDS, _MOST_KB = 3, 12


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
        write(project / ".arcturn/skills/greet.md", "Say hello.")  # without one, the `skill` tool is not offered
        flags = ["--dir", str(project), "--model", "openai-compatible/stub", "--base-url", stub.url]
        subprocess.run([*PROGRAM, "run", *flags, "go"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    (began, first), (ended, _) = turns
    seconds, kilobytes = (
        ended - began,
        len(json.dumps(first, separators=(",", ":"), ensure_ascii=False).encode()) / 1000,
    )
    print_target(f"Four delegates that each wait {_WAIT:.0f} s, s", seconds, _MOST_SECONDS)
    print_target(f"The first request, with all {len(tools_in(first))} tools, KB", kilobytes, _MOST_KB)
    print(flush=True)


if __name__ == "__main__":
    main()
