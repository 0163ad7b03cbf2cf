"""What a skill's checks cost at the end of a turn of 600 calls."""

from __future__ import annotations

import asyncio
import statistics
import time

from benchmarks.terminal_meter import scratch_project
from evener_tui.features.checks.ending import Ending
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.features.checks.careful import FINISH, NEVER, RED, STYLE, edit, shell, write_careful
from tests.support.agent import running

_CALLS = 600


async def _measure() -> None:
    with scratch_project() as project:
        write_careful(project, FINISH, RED, STYLE, NEVER)
        async with running(project, context_window=2_000_000) as agent:
            agent.patience = 600
            kinds = (
                lambda _: edit(),
                lambda n: shell(f"./test.sh {n}; echo {n}"),
                lambda n: shell(f"touch src/{n}.py"),
            )
            agent.replies(*(kinds[number % 3](number) for number in range(_CALLS)), "done")
            await agent.send("go", SkillItem("careful"))
            runtime, times = agent.host.sessions[wire.id_of(agent.ref)].runtime, []
            for _ in range(9):
                began = time.perf_counter()
                ending = await Ending.of(runtime, "")
                assert not ending.reminder()
                assert list(ending.receipts(is_last=True))
                times.append((time.perf_counter() - began) * 1000)
    print(f"Judging 4 checks after {_CALLS} calls: {statistics.median(times):.1f} ms")


if __name__ == "__main__":
    asyncio.run(_measure())
