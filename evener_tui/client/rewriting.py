"""Carrying a draft's atoms across an edit that was made to its text alone, as in $EDITOR."""

from __future__ import annotations

from itertools import accumulate, takewhile

from evener_tui.client.draft import Atom, Draft, typed
from evener_tui.client.draft_items import Placed, assembled, occurrences
from evener_tui.lazy_regex import lazy_regex

_TOKEN = lazy_regex(r"\s+|[\w/-]+|.")
_COMPARED_TOKENS = 20_000  # the comparison is quadratic at worst


def rewritten(draft: Draft, text: str) -> Draft:
    """An atom stays where its text stayed or moved. Text that only looks like one stays text."""
    old = draft.expanded()
    text = typed(text if old.endswith("\n") else text.removesuffix("\n"))  # editors end the last line
    runs = list(draft.runs())
    starts = accumulate((len(run if isinstance(run, str) else run.text) for run in runs), initial=0)
    before = {start: run for start, run in zip(starts, runs, strict=False) if not isinstance(run, str)}
    unchanged = _unchanged(old, text) if before else []
    placed: Placed = {}
    for label in dict.fromkeys(atom.text for atom in before.values()):
        alike = {start: atom for start, atom in before.items() if atom.text == label}
        placed |= _followed(alike, old, text, unchanged)
    return assembled(text, placed)


def _followed(alike: dict[int, Atom], old: str, new: str, unchanged: list[tuple[int, int, int]]) -> Placed:
    sample = next(iter(alike.values()))
    was, now = occurrences(old, sample), occurrences(new, sample)
    if was == list(alike) and len(now) == len(was):  # no prose had its spelling, so it can only have moved
        return dict(zip(now, alike.values(), strict=True))
    return {
        start - at + to: atom
        for start, atom in alike.items()
        for at, to, size in unchanged
        if at <= start and start + len(atom.text) <= at + size
    }


def _shared(a: list[str], b: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, a, b)))


def _unchanged(old: str, new: str) -> list[tuple[int, int, int]]:
    """The stretches that both texts share: where in `old`, where in `new`, and how long."""
    from difflib import SequenceMatcher

    a, b = _TOKEN.findall(old), _TOKEN.findall(new)
    if max(len(a), len(b)) <= _COMPARED_TOKENS:
        blocks = [(at, to, size) for at, to, size in SequenceMatcher(None, a, b).get_matching_blocks()]
    else:
        head = _shared(a, b)
        tail = _shared(a[head:][::-1], b[head:][::-1])
        blocks = [(0, 0, head), (len(a) - tail, len(b) - tail, tail)]
    in_a, in_b = ([0, *accumulate(map(len, tokens))] for tokens in (a, b))
    return [(in_a[at], in_b[to], in_a[at + size] - in_a[at]) for at, to, size in blocks]
