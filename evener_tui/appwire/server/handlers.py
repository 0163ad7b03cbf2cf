"""A table from methods to the functions that answer them, with each method's types checked."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import Any, Generic, TypeVar

from evener_tui.protocol.methods import Method, Nothing, P, R

T = TypeVar("T")
Handler = Callable[[T, P], Awaitable[R]]
_KEPT_WITH = {"shell": "job", "diff": "rewind", "checks": "skill"}  # topics with no file of their own


class Handlers(Generic[T]):
    """Each handler takes a `T`, which is all that it may act on, and the method's params."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler[T, Any, Any]] = {}

    def __contains__(self, method: Method[Any, Any]) -> bool:
        return method.name in self._handlers

    def answers(self, method: Method[P, R]) -> Callable[[Handler[T, P, R]], Handler[T, P, R]]:
        return partial(self._handlers.setdefault, method.name)

    def does(self, method: Method[P, Nothing]) -> Callable[[Handler[T, P, None]], Handler[T, P, None]]:
        """As `answers`, for a method that has no result."""
        return partial(self._handlers.setdefault, method.name)

    async def call(self, target: T, method: Method[Any, Any], params: object) -> object:
        result = await self._handlers[method.name](target, params)
        return Nothing() if result is None else result


def handlers_for(method: Method[Any, Any]) -> Handlers[Any]:
    """Imports a topic when it is first asked for: `thread/job/stop` is in `JOB_METHODS`, in `job_methods.py`."""
    topic = method.name.removeprefix("thread/").partition("/")[0]
    name = f"{_KEPT_WITH.get(topic, topic)}_methods"
    handlers: Handlers[Any] = getattr(import_module(f"{__package__}.{name}"), name.upper())
    return handlers
