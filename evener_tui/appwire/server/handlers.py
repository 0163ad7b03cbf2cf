"""A table from methods to the functions that answer them, with each method's types checked."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from evener_tui.protocol.methods import Method, P, R

T = TypeVar("T")
Handler = Callable[[T, P], Awaitable[R]]


class Handlers(Generic[T]):
    """Each handler takes a `T`, which is all that it may act on, and the method's params."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler[T, Any, Any]] = {}

    def __contains__(self, method: Method[Any, Any]) -> bool:
        return method.name in self._handlers

    def answers(self, method: Method[P, R]) -> Callable[[Handler[T, P, R]], Handler[T, P, R]]:
        def register(handler: Handler[T, P, R]) -> Handler[T, P, R]:
            self._handlers[method.name] = handler
            return handler

        return register

    async def call(self, target: T, method: Method[P, R], params: P) -> R:
        handler: Handler[T, P, R] = self._handlers[method.name]
        return await handler(target, params)
