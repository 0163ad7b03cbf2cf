"""Kills the real program at random moments, restarts it, and checks that nothing was lost or repeated.

python -m benchmarks.soak [--kills 200] [--seed 1]
"""

from __future__ import annotations

import argparse
import asyncio
import os
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from evener_tui.session.turn.calls import UNKNOWN

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.session.store.journal import journal_path, read_events
from evener_tui.session.store.listing import list_sessions
from tests.support import recovery
from tests.support.model_server import ModelStub
from tests.support.program import speaking


class Scenario:
    """One session, played to its end by as many processes as it takes."""

    def __init__(self, project: Path, stub: ModelStub) -> None:
        self.project, self.stub = project, stub
        self.options = recovery.prepare(project, stub.url)
        self.acknowledged: set[str] = set()

    def session_id(self) -> str | None:
        return next((each.id for each in list_sessions() if each.cwd == str(self.project)), None)

    async def attempt(self, lifetime: float | None) -> float | None:
        """How long the rest of the scenario took, or nothing if the process was killed first."""
        async with speaking("serve") as (process, client):
            began = time.monotonic()
            playing = asyncio.create_task(self._play(client))
            await asyncio.wait([playing], timeout=lifetime)
            if playing.done():
                playing.result()
                return time.monotonic() - began
            process.kill()
            await asyncio.gather(playing, process.wait(), return_exceptions=True)
            return None

    async def _play(self, client: wire.Client) -> None:
        if session_id := self.session_id():
            opened = await client.call(wire.THREAD_RESUME, wire.Resume(options=self.options, ref=session_id))
        else:
            opened = await client.call(wire.THREAD_START, wire.Start(str(self.project), self.options))
        await recovery.Player(client, opened.thread.ref, self.acknowledged).play()

    def check(self) -> Counter[str]:
        events = read_events(journal_path(self.session_id() or ""))
        effects = (self.project / recovery.EFFECTS).read_text()
        recovery.check_recovery(events, self.acknowledged, effects, self.stub.requests)
        spans = [each for each in recovery.of_kind(events, ev.InputFailed) if each.error_code == "uncertain_expansion"]
        calls = [each for each in recovery.of_kind(events, ev.ToolFinished) if each.result == UNKNOWN]
        return Counter(
            {
                "sessions": 1,
                "inputs acknowledged": len(self.acknowledged),
                "effects": len(effects.split()),
                "model requests": len(self.stub.requests),
                "spans reported as uncertain": len(spans),
                "calls reported as of unknown outcome": len(calls),
            }
        )


async def soak(folder: Path, kills: int, chance: random.Random) -> Counter[str]:
    totals: Counter[str] = Counter()
    whole = None  # the first session is left alone, to learn how long one takes
    while totals["kills"] < kills:
        with ModelStub(recovery.model) as stub:
            scenario = Scenario(folder / f"project-{totals['sessions']}", stub)
            while True:
                lifetime = chance.uniform(0, whole * 0.6) if whole and totals["kills"] < kills else None
                if took := await scenario.attempt(lifetime):
                    break
                totals["kills"] += 1
            whole = whole or took
            totals += scenario.check()
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=folder, PATH=path)
        totals = asyncio.run(soak(Path(folder), arguments.kills, random.Random(arguments.seed)))
    for name, number in totals.items():
        print(f"{number:6,}  {name}")
    print("Nothing was lost, repeated or doubled.")


if __name__ == "__main__":
    main()
