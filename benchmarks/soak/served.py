"""`evener-tui serve`, driven over the wire through every kind of event, and ended by SIGKILL."""

from __future__ import annotations

import asyncio
import time

from benchmarks.soak.scenario import Scenario
from evener_tui.protocol import methods as wire
from tests.support import recovery
from tests.support.program import speaking


class Served(Scenario):
    def attempt(self, lifetime: float | None) -> float | None:
        return asyncio.run(self._attempt(lifetime))

    async def _attempt(self, lifetime: float | None) -> float | None:
        async with speaking("serve") as (process, client):
            opening = asyncio.create_task(self._open(client))
            if not self.cuts_opening():
                await opening
            began = time.monotonic()
            playing = asyncio.create_task(self._play(client, opening))
            await asyncio.wait([playing], timeout=lifetime)
            if playing.done():
                playing.result()
                return time.monotonic() - began
            process.kill()
            await asyncio.gather(playing, process.wait(), return_exceptions=True)
            return None

    async def _open(self, client: wire.Client) -> str:
        if session_id := self.session_id():
            opened = await client.call(wire.THREAD_RESUME, wire.Resume(options=self.options, ref=session_id))
        else:
            opened = await client.call(wire.THREAD_START, wire.Start(str(self.project), self.options))
        return opened.thread.ref

    async def _play(self, client: wire.Client, opening: asyncio.Task[str]) -> None:
        await recovery.Player(client, await opening, self.acknowledged).play()
