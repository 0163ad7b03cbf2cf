"""`evener-tui serve`, driven over the wire through every kind of event, and ended by SIGKILL."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from benchmarks.soak.scenario import Scenario
from evener_tui.protocol import methods as wire
from tests.support import recovery
from tests.support.program import speaking


class Served(Scenario):
    def attempt(self, is_time: Callable[[], bool]) -> bool:
        return asyncio.run(self._attempt(is_time))

    async def _attempt(self, is_time: Callable[[], bool]) -> bool:
        async with speaking("serve") as (process, client):
            playing = asyncio.create_task(self._play(client))
            while not (playing.done() or is_time()):
                await asyncio.wait([playing], timeout=0.004)
            if playing.done():
                playing.result()
                return True
            process.kill()
            await asyncio.gather(playing, process.wait(), return_exceptions=True)
            return False

    async def _play(self, client: wire.Client) -> None:
        if session_id := self.session_id():
            opened = await client.call(wire.THREAD_RESUME, wire.Resume(options=self.options, ref=session_id))
        else:
            opened = await client.call(wire.THREAD_START, wire.Start(str(self.project), self.options))
        await recovery.Player(client, opened.thread.ref, self.acknowledged).play()
