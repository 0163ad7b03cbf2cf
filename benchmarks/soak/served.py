"""`evener-tui serve`, driven over the wire through every kind of event, and ended by SIGKILL."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from benchmarks.soak.forked import serving
from benchmarks.soak.scenario import Scenario
from evener_tui.protocol import methods as wire
from tests.support import recovery


class Served(Scenario):
    def attempt(self, is_time: Callable[[], bool]) -> bool:
        return asyncio.run(self._attempt(is_time))

    async def _attempt(self, is_time: Callable[[], bool]) -> bool:
        async with serving() as (process, client):
            await client.call(wire.INITIALIZE, wire.GREETING)
            playing = asyncio.create_task(self._play(client))
            while not (playing.done() or is_time()):
                await asyncio.wait([playing], timeout=0.004)
            if playing.done():
                playing.result()
                return True
            process.kill()
            await asyncio.gather(playing, return_exceptions=True)
            return False

    async def _play(self, client: wire.Client) -> None:
        await (await self._player(client)).play()

    async def _player(self, client: wire.Client) -> recovery.Player:
        if session_id := self.session_id():
            opened = await client.call(wire.THREAD_RESUME, wire.Resume(options=self.options, ref=session_id))
        else:
            opened = await self._start(client)
        return recovery.Player(client, opened.thread.ref, self.acknowledged, poll_seconds=0.03)

    async def _start(self, client: wire.Client) -> wire.Opened:
        return await client.call(wire.THREAD_START, wire.Start(str(self.project), self.options))
