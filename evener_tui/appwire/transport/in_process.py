"""The default link: the runtime on a thread of this process, so that no fsync or search delays a key."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evener_tui.protocol import methods as wire
from evener_tui.protocol.methods import P, R

if TYPE_CHECKING:
    from evener_tui.appwire.server.host import Host


class InProcess:
    def __init__(self, listener: wire.Listener) -> None:
        self._listener = listener
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="runtime", daemon=True)
        self._opened: tuple[Host, wire.Client] | None = None

    async def call(self, method: wire.Method[P, R], params: P) -> R:
        caller = asyncio.get_running_loop()

        async def call() -> R:
            return await self._connection(caller).call(method, params)

        return await self._on_runtime_loop(call())

    async def close(self) -> None:
        """Stops following. What is running goes on, until `finish`."""
        if self._opened:
            await self._on_runtime_loop(self._opened[1].close())

    @property
    def has_work(self) -> bool:
        return bool(self._opened and self._opened[0].sessions)

    def finish(self, *, wait: bool) -> None:
        """Ends the runtime: now, or with `wait` once its sessions are idle and nobody is attached.

        `KeyboardInterrupt` ends the wait, and leaves each journal as a crash would.
        """
        if self._opened is None:
            return
        host = self._opened[0]
        try:
            if wait:
                asyncio.run_coroutine_threadsafe(host.until_empty(), self._loop).result()
        finally:
            asyncio.run_coroutine_threadsafe(host.close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

    async def _on_runtime_loop(self, work: Coroutine[Any, Any, R]) -> R:
        if self._thread.ident is None:
            self._thread.start()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _connection(self, caller: asyncio.AbstractEventLoop) -> wire.Client:
        if self._opened is None:
            from evener_tui.appwire.server.connection import (  # here, so the first frame does not wait
                Connection,
                new_host,
            )

            def tell(update: wire.Update) -> None:
                with suppress(RuntimeError):  # the caller's loop has ended
                    caller.call_soon_threadsafe(self._listener, update)

            host = new_host()
            self._opened = (host, Connection(host, tell))
        return self._opened[1]
