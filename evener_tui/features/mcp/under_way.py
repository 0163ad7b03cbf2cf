"""The requests that one server is working on: how long it may be silent, and what it may ask the user meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from evener_tui.features.mcp.values import Elicit, Elicitation, Elicited

_QUESTIONS_A_REQUEST = 4  # at one time


class OpenRequests:
    def __init__(self, seconds: float, ask: Elicit) -> None:
        self.seconds = seconds
        self._ask = ask
        self._clocks: set[asyncio.Timeout] = set()  # one for each request
        self._questions: set[asyncio.Future[Elicited]] = set()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[Callable[[], None]]:
        """Raises `TimeoutError` after `seconds`. Calling what it gives starts them anew."""
        async with asyncio.timeout(None) as clock:
            self._clocks.add(clock)
            self._wind(clock)
            try:
                yield partial(self._wind, clock)
            finally:
                self._clocks.discard(clock)
                for question in () if self._clocks else self._questions:
                    question.cancel()

    async def elicit(self, elicitation: Elicitation) -> Elicited:
        """A server may ask only while it has a request, and its questions end with its last."""
        if len(self._questions) >= len(self._clocks) * _QUESTIONS_A_REQUEST:
            return Elicited("cancel")
        question = asyncio.ensure_future(self._ask(elicitation))
        self._questions.add(question)
        try:
            self._wind(*self._clocks)
            await asyncio.wait([question])
            return Elicited("cancel") if question.cancelled() else question.result()
        finally:
            question.cancel()
            self._questions.discard(question)
            self._wind(*self._clocks)

    def _wind(self, *clocks: asyncio.Timeout) -> None:
        """Time that the user takes over a question is not the server's."""
        for clock in self._clocks.intersection(clocks):
            if not clock.expired():
                clock.reschedule(None if self._questions else asyncio.get_running_loop().time() + self.seconds)
