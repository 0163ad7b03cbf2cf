"""Telling from a server's count of tokens that it read only a part of the prompt.

Tokenizers differ, and a false alarm is a fault too. So a count is held only against what no tokenizer could do.
"""

from __future__ import annotations

import re
from itertools import accumulate
from typing import Literal

from evener_tui.protocol.messages import Request
from evener_tui.providers.provider import ContextOverflow
from evener_tui.session.store.context import Anchor

# Tokenizers split between words, runs of punctuation and short groups of digits, so each needs a token of its own.
_PIECE = re.compile(r"[^\s\w]?(?:[A-Za-z]{1,20}|[^\W\d_]{1,10})|\d{1,3}|[^\s\w]+")
_FEWEST_TOKENS_A_PIECE = 0.8
_MOST_CHARACTERS_A_TOKEN = 6  # for text that is not mostly white space or rules
_USUAL_MOST_CHARACTERS_A_TOKEN = 4.5
_SURELY_WHOLE = 0.8  # of our estimate
_SLACK = 20  # characters
_SMALLEST_DOUBTED = 16_000  # characters
_SMALLEST_WINDOW = 1000  # tokens
# What a server that cuts to a customary window counts: all of it, one less, or a half and what it always keeps.
_FULL_WINDOWS = frozenset(2**power + offset for power in range(11, 21) for offset in (-1, 0, 2))


class PromptCut(ContextOverflow):
    def __init__(self, counted: int) -> None:
        super().__init__(f"The server counted only {counted:,} tokens of a longer prompt, so it cut it.", counted)


def is_too_short_to_cut(request: Request, tools_json: str) -> bool:
    """Whether `judge` says `whole` whatever the count."""
    room = _USUAL_MOST_CHARACTERS_A_TOKEN * min(_FULL_WINDOWS) - len(request.system) - len(tools_json)
    return all(size <= room for size in accumulate(len(message.text) for message in request.messages))


def judge(
    request: Request, tools_json: str, counted: int, estimate: int, anchor: Anchor | None
) -> Literal["whole", "cut", "miscounted"]:
    """`estimate` is our own, cautious one. `anchor` is the server's count for the start of this same request.

    `miscounted` is a count too low to be true, and also too low to be the server's window.
    """
    before = anchor.tokens if anchor else 0
    if counted in _FULL_WINDOWS and not is_too_short_to_cut(request, tools_json):
        # Such a figure is seldom chance, so less is needed: that what is new was counted low.
        new = sum(len(message.text) for message in request.messages[anchor.length if anchor else 0 :])
        new += 0 if anchor else len(request.system) + len(tools_json)
        if new > _USUAL_MOST_CHARACTERS_A_TOKEN * (counted - before) + _SLACK:
            return "cut"
    if not 0 < counted < _SURELY_WHOLE * estimate:
        return "whole"
    texts = [request.system, *(message.text for message in request.messages)]
    characters = sum(map(len, texts))
    if characters < max(_SMALLEST_DOUBTED, _MOST_CHARACTERS_A_TOKEN * counted):
        return "whole"
    if counted >= _FEWEST_TOKENS_A_PIECE * sum(len(_PIECE.findall(text)) for text in texts):
        return "whole"
    # A gateway that counts only what its cache missed gives a figure far below one that it gave before.
    return "cut" if counted >= max(_SMALLEST_WINDOW, 0.4 * before) else "miscounted"
