"""What a server offers and answers, and how it can fail, in our own types."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from evener_tui.problem import Problem
from evener_tui.protocol.messages import Image

MESSAGE_LIMIT = 32 << 20  # bytes, of one message from a server
LISTING_LIMIT = 5000  # tools, prompts or resources of one server


class ServedTool(NamedTuple):
    server: str
    own_name: str  # what the server calls it
    name: str  # `mcp__SERVER__TOOL`
    description: str
    schema: dict[str, Any]  # as the server wrote it
    action: Literal["call", "list", "read"] = "call"  # the last two are ours, for its resources


class PromptArgument(NamedTuple):
    name: str
    required: bool


class ServedPrompt(NamedTuple):
    server: str
    own_name: str
    name: str  # of its command: `mcp__SERVER__PROMPT`
    description: str
    arguments: tuple[PromptArgument, ...]


class ServedResource(NamedTuple):
    uri: str  # a template has `{holes}`
    title: str


class ServerListing(NamedTuple):
    tools: tuple[ServedTool, ...] = ()
    prompts: tuple[ServedPrompt, ...] = ()
    resources: tuple[ServedResource, ...] = ()
    instructions: str = ""
    left_out: tuple[str, ...] = ()  # each tool, prompt or resource that is malformed, with its fault


class Content(NamedTuple):
    text: str
    images: tuple[Image, ...] = ()
    left_out: tuple[str, ...] = ()  # a phrase for each part that no model can be sent: "audio (audio/wav)"
    is_error: bool = False


class Elicitation(NamedTuple):
    """A server's question: a form to fill in, or an address to visit."""

    message: str
    schema: dict[str, Any]
    url: str = ""


class Elicited(NamedTuple):
    action: str  # accept, decline or cancel
    values: dict[str, Any] | None = None


Progress = Callable[[str], None]
Elicit = Callable[[Elicitation], Awaitable[Elicited]]


class ServerError(Problem):
    """One request failed. The connection is still good."""

    def __init__(self, message: str, *, whole: str = "") -> None:
        """`whole` is for the model, if `message` may have been shortened."""
        super().__init__(message)
        self.whole = whole or message


class ServerFault(ServerError):
    """The connection is of no more use."""


class SessionExpired(ServerFault):
    """The server refused the request unread, so it can be sent again over a new connection."""


class NeedsLogin(ServerFault):
    def __init__(self, challenge: object, *, for_more_scopes: bool) -> None:
        super().__init__("It needs a login.")
        self.challenge = challenge  # the SDK's: it says where to log in, and for which scopes
        self.for_more_scopes = for_more_scopes
