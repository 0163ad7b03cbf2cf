"""What a session needs of a model, whatever serves it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from evener_tui.problem import Problem
from evener_tui.protocol.messages import ModelInfo, ModelReply, Request, Signal


class ProviderError(Problem):
    """The request failed for good. The message holds the server's words and never a key."""


class ContextOverflow(ProviderError):
    """The server says that the request is longer than the model's window."""

    def __init__(self, message: str, window: int | None = None, *, in_bytes: bool = False) -> None:
        super().__init__(message)
        self.window = window  # the real one, if the server said
        self.in_bytes = in_bytes  # it is the request's size that was refused


class Provider(Protocol):
    """One model at one address."""

    @property
    def remote(self) -> bool:
        """Whether requests leave this machine."""

    async def describe(self) -> ModelInfo:
        """What settings, the server's list or the shipped table say of the model. Quick, and never raises."""

    def payload(self, request: Request) -> dict[str, Any]:
        """The exact body that `complete` would send."""

    async def complete(self, request: Request, signal: Callable[[Signal], None]) -> ModelReply:
        """Streams one answer. Cancelling it closes the connection; errors from `signal` pass through."""

    async def close(self) -> None: ...
