"""Putting a request to the model: the wait before a retry, and what failed attempts cost."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import (
    Accepted,
    Billed,
    ModelReply,
    ReasoningDelta,
    Request,
    Retrying,
    Searched,
    Signal,
    TextDelta,
)
from evener_tui.session.runtime import Runtime

Answering = Accepted | TextDelta | ReasoningDelta


async def ask(runtime: Runtime, request: Request, hear: Callable[[Answering], None] = lambda _: None) -> ModelReply:
    """The caller records the reply's usage. That of any other attempt is recorded here."""
    config, countdown = runtime.config, _Countdown(runtime)

    def signal(signal: Signal) -> None:
        countdown.stop()
        if isinstance(signal, Billed):
            runtime.commit(ev.UsageRecorded(request.purpose, config.model.info.id, signal.usage, failed=True))
        elif isinstance(signal, Searched):
            runtime.commit(ev.Notice("web_search", signal.report, "info", details=signal.sources))
        elif isinstance(signal, Retrying):
            runtime.announce(signal)
            if signal.delay:
                countdown.show(signal.delay)
            else:  # the request goes again without something that the server refused
                runtime.commit(ev.Notice("request_reduced", signal.reason))
        else:
            hear(signal)

    try:
        return await config.provider.complete(request, signal)
    finally:
        countdown.stop()


class _Countdown:
    """Shows the seconds until the next attempt as the session's activity, and then what it showed before."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._activity = runtime.activity
        self._tick: asyncio.TimerHandle | None = None

    def show(self, seconds: float) -> None:
        whole = math.ceil(seconds)
        self._runtime.doing(f"retrying in {whole} s" if whole else self._activity)
        if whole:
            self._tick = asyncio.get_running_loop().call_later(seconds - (whole - 1), self.show, whole - 1)

    def stop(self) -> None:
        if self._tick:
            self._tick.cancel()
            self._tick = None
            self._runtime.doing(self._activity)
