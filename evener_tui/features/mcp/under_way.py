"""The requests that one server is working on: how long each may take, and what it may ask the user meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from evener_tui.features.mcp.values import Elicit, Elicitation, Elicited

_QUESTIONS_A_REQUEST = 4  # at one time
_SILENCES_IN_ALL = 10  # a request's whole time, as a multiple of the time that it may be silent


class OutOfTime(Exception):
    """Its text says which limit the request reached."""


class _Clock:
    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self.timeout = timeout
        self.end = _now() + seconds
        self.is_over = False  # then nothing winds it again


class OpenRequests:
    def __init__(self, seconds: float, ask: Elicit) -> None:
        self._seconds = seconds
        self._ask = ask
        self._clocks: set[_Clock] = set()  # one for each request
        self._questions: set[asyncio.Future[Elicited]] = set()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[Callable[[], None]]:
        """Raises `OutOfTime` after `seconds` of silence, or many times that in all. Call what it gives at each sign."""
        whole = _SILENCES_IN_ALL * self._seconds
        clock = _Clock(asyncio.timeout(None), whole)
        try:
            async with clock.timeout:
                self._clocks.add(clock)
                self._wind(clock)
                yield lambda: self._wind(clock)
        except TimeoutError:
            if (clock.timeout.when() or 0) >= clock.end:
                raise OutOfTime(f"It had no result after {whole:g} s") from None
            raise OutOfTime(f"It gave no sign for {self._seconds:g} s") from None
        finally:
            self._clocks.discard(clock)
            for question in () if self._clocks else self._questions:
                question.cancel()

    async def elicit(self, elicitation: Elicitation) -> Elicited:
        """A server may ask only while it has a request, and its questions end with its last.

        The time that the user takes to answer is not the server's. That of a cancelled question is, or a server that
        keeps asking where nobody can answer would never run out of it.
        """
        if len(self._questions) >= len(self._clocks) * _QUESTIONS_A_REQUEST:
            return Elicited("cancel")
        question, asked = asyncio.ensure_future(self._ask(elicitation)), _now()
        self._questions.add(question)
        try:
            self._wind(*self._clocks)
            await asyncio.wait([question])
            answer = Elicited("cancel") if question.cancelled() else question.result()
            for clock in self._clocks:
                if answer.action != "cancel":
                    clock.end += _now() - asked
                elif _now() >= clock.end and not clock.timeout.expired():
                    clock.is_over = True
                    clock.timeout.reschedule(clock.end)
            return answer
        finally:
            question.cancel()
            self._questions.discard(question)
            self._wind(*self._clocks)

    def _wind(self, *clocks: _Clock) -> None:
        """No clock runs while a question is open."""
        for clock in self._clocks.intersection(clocks):
            if not (clock.is_over or clock.timeout.expired()):
                clock.is_over = not self._questions and _now() >= clock.end
                clock.timeout.reschedule(None if self._questions else min(_now() + self._seconds, clock.end))


def _now() -> float:
    return asyncio.get_running_loop().time()
