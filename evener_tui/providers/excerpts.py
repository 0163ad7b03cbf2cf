"""Shortening a conversation without a model."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

_SHORTEST = 160
_GAP = " […] "


def excerpts(paragraphs: Sequence[str], limit: int) -> str:
    """About `limit` characters. Long paragraphs lose their middles; then the oldest but the first go."""
    room_for = max(2, limit // (_SHORTEST + 2))
    if len(paragraphs) > room_for and sum(len(each) + 2 for each in paragraphs) > limit:
        left_out = len(paragraphs) - room_for
        paragraphs = [paragraphs[0], f"[{left_out} parts left out]", *paragraphs[left_out + 1 :]]

    def size(longest: int) -> int:
        return sum(min(longest, len(each)) + 2 for each in paragraphs)

    longest = max(len(_GAP) + 2, bisect_right(range(limit + 1), limit, key=size) - 1)
    half = (longest - len(_GAP)) // 2
    return "\n\n".join(each if len(each) <= longest else each[:half] + _GAP + each[-half:] for each in paragraphs)
