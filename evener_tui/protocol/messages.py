"""A conversation as every protocol sees it. These types are stored in journals."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from evener_tui.config.options import Effort


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Image(Value, frozen=True):
    media_type: str
    data: str  # base64
    name: str = ""


class ToolCall(Value, frozen=True):
    id: str  # never empty, and unique within its message
    name: str
    arguments: str  # as the model wrote them: not always JSON


class Replay(Value, frozen=True):
    """Opaque reasoning state. It goes back unchanged to the model that made it, and to no other."""

    origin: str
    state: Any
    prefix: str = ""  # for signed state: a digest of all that came before it, without which it is void
    awaits_results: bool = False  # a search in it waits for the calls' results, and is void if more than those follow


class UserMessage(Value, frozen=True):
    """Several may follow each other; each stays a separate piece of text on the wire."""

    text: str
    images: tuple[Image, ...] = ()


class AssistantMessage(Value, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    replay: Replay | None = None


class ToolMessage(Value, frozen=True):
    call_id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolMessage


class ToolSpec(Value, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Request(Value, frozen=True):
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...]
    max_output_tokens: int
    purpose: Literal["turn", "note", "summary"] = "turn"
    effort: Effort | None = None  # sent only to a model that takes one
    web_search: bool = False  # offers the provider's own search, if it has one


class Usage(Value, frozen=True):
    input_tokens: int  # the whole prompt, cached tokens included; 0 if the server does not count it
    output_tokens: int  # reasoning included
    cached_tokens: int = 0  # read from the cache
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # unknown unless the provider reports it or the model has a price
    cost_reported: bool = False  # by the provider; otherwise it is an estimate
    searches: int = 0  # of the web. The provider reads the prompt again after each, and `input_tokens` adds that up.


Stop = Literal["end", "length", "refusal"]


class ReplyWarning(Value, frozen=True):
    code: str
    message: str


class ModelReply(Value, frozen=True):
    message: AssistantMessage
    usage: Usage | None = None
    stop: Stop = "end"  # with "length", the last call may be cut even if its arguments are valid JSON
    warnings: tuple[ReplyWarning, ...] = ()


class Accepted(Value, frozen=True, tag="accepted"):
    """The model began to answer: text, reasoning, a call or a proper end. Sent once for each attempt that does."""


class TextDelta(Value, frozen=True, tag="text_delta"):
    text: str


class ReasoningDelta(Value, frozen=True, tag="reasoning_delta"):
    text: str


class Retrying(Value, frozen=True, tag="retrying"):
    """The attempt failed and another follows. Its deltas are void."""

    attempt: int
    attempts: int
    delay: float
    reason: str


class Billed(Value, frozen=True, tag="billed"):
    """An attempt that failed or was cancelled had reported this."""

    usage: Usage


class Searched(Value, frozen=True, tag="searched"):
    """The provider searched the web for the model, or the answer cites what it found."""

    report: str  # for the user
    sources: tuple[str, ...] = ()  # the addresses, if `report` has only their hosts


Signal = Accepted | TextDelta | ReasoningDelta | Retrying | Billed | Searched


class ModelInfo(Value, frozen=True, rename="camel"):
    id: str  # PROVIDER/NAME
    window: int | None = None
    max_output_tokens: int | None = None
    priced: bool = False
    prices: tuple[float, float] | None = None  # dollars a million tokens, of input and of output
    prices_date: str = ""  # YYYY-MM-DD, if the prices are the shipped table's
    takes_effort: bool = False
    can_search: bool = False  # its provider has a web search
    characters_per_token: float = 3.5  # of ASCII text
    image_tokens: int = 1600  # of a large image
    image_bytes_limit: int | None = None  # of the file, before base64
    image_side_limit: int | None = None  # in pixels
