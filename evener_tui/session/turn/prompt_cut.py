"""Telling from a server's count of tokens that it read only a part of the prompt.

Tokenizers differ, and a false alarm is a fault too. So a count that is only suspect is checked with a second request.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.messages import AssistantMessage, Message, Request, UserMessage
from evener_tui.providers.provider import ContextOverflow
from evener_tui.session.store.context import Anchor

Verdict = Literal["whole", "cut", "miscounted"]  # the last: too low to be true, but the prompt may have been whole
Recount = Callable[[Request], Awaitable[int]]  # the server's count for another request, or 0 if there is none

# Tokenizers split between words, runs of punctuation and short groups of digits, so each needs a token of its own.
_PIECE = lazy_regex(r"[^\s\w]?(?:[A-Za-z]{1,20}|[^\W\d_]{1,4})|\d{1,3}|[^\s\w]+")
_FEWEST_TOKENS_A_PIECE = 0.8
_SURELY_WHOLE = 0.58  # of our estimate, which is six characters a token
_SMALLEST_DOUBTED = 5500  # tokens, by our estimate
_SMALLEST_WINDOW = 1000
# What a server that cuts to a customary window counts: all of it, one less, or a half and what it always keeps.
_FULL_WINDOWS = frozenset(2**power + offset for power in range(11, 21) for offset in (-1, 0, 2))
_PLAINLY_CUT = 0.66  # of our estimate, for a count at such a figure
_PADDING = "[Ignore this line: it only checks how the server counts. One two three four five six seven eight nine.]"


class PromptCut(ContextOverflow):
    def __init__(self, counted: int, window: int) -> None:
        super().__init__(f"The server counted only {counted:,} tokens of a longer prompt, so it cut it.", window)


async def judge(request: Request, counted: int, estimate: int, anchor: Anchor | None, recount: Recount) -> Verdict:
    """`estimate` is our own, cautious one. `anchor` is the server's count for the start of this same request."""
    # At the start, because that is what a server drops first, and where a cache stops matching.
    padded = replace(request, messages=(UserMessage(_PADDING), *request.messages), max_output_tokens=16)
    if counted in _FULL_WINDOWS and max(estimate, _fewest_tokens(request)) > counted:
        plainly = counted < _PLAINLY_CUT * estimate and anchor is None
        return "cut" if plainly or 0 < await recount(padded) <= counted + 2 else "whole"
    if not counted or estimate < _SMALLEST_DOUBTED or counted > _SURELY_WHOLE * estimate:
        return "whole"
    if counted >= (fewest := _fewest_tokens(request)):
        return "whole"
    # A gateway that counts only what its cache missed counts all of a prompt that starts differently.
    return "cut" if counted >= _SMALLEST_WINDOW and _SMALLEST_WINDOW <= await recount(padded) < fewest else "miscounted"


def _fewest_tokens(request: Request) -> float:
    texts = (request.system, *_texts(request.messages))
    return _FEWEST_TOKENS_A_PIECE * sum(len(_PIECE.findall(text)) for text in texts)


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        yield message.text
        if isinstance(message, AssistantMessage):
            yield from (call.arguments for call in message.calls)
