"""The changes of one path, one after another, and taking them out of what it holds now."""

from __future__ import annotations

import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evener_tui.changes import coverage
from evener_tui.changes.contents import Contents
from evener_tui.changes.versions import Change, Version, same_content
from evener_tui.system.git import Git


class MergeConflict(Exception):
    """The message says why."""


def by_path(changes: Iterable[Change]) -> dict[bytes, list[Change]]:
    """Each path's changes, oldest first."""
    chains: dict[bytes, list[Change]] = defaultdict(list)
    for change in changes:
        chains[change.path].append(change)
    return {path: chains[path] for path in sorted(chains)}


def joined(chain: Iterable[Change]) -> list[Change]:
    """Changes that follow on from each other count as one, and as none if they cancel out."""
    result: list[Change] = []
    for change in chain:
        if result and result[-1].after == change.before and result[-1].with_head == change.with_head:
            last = result.pop()
            change = replace(last, after=change.after, in_place=last.in_place and change.in_place)
        if change.before != change.after:
            result.append(change)
    return result


def without(chain: Sequence[Change], now: Version | None, contents: Contents, git: Git) -> Version | None:
    """What is left of `now` once these changes are taken out of it, the latest first. Raises `MergeConflict`."""
    for change in reversed(chain):
        now = _without_one(change, now, contents, git)
    return now


def _without_one(change: Change, now: Version | None, contents: Contents, git: Git) -> Version | None:
    before, after = change.before, change.after
    if not (now and before and after and len({stat.S_IFMT(each.mode) for each in (now, before, after)}) == 1):
        if same_content(now, after):
            return before
        if same_content(now, before):
            return now
        reason = "deleted since" if now is None else "created again since" if after is None else "changed since"
        raise MergeConflict(f"it was {reason}")
    changed_bits = before.mode ^ after.mode
    mode = now.mode & ~changed_bits | before.mode & changed_bits
    if now.digest == after.digest:
        return Version(mode, before.digest)
    if before.digest in (now.digest, after.digest):
        return Version(mode, now.digest)
    merged = None
    if stat.S_ISREG(now.mode) and after.is_recorded and contents.has(now.digest):
        merged = git.merge(*(contents.get(each.digest) for each in (now, after, before)))
    if merged is None or len(merged) > coverage.LARGE_LIMIT:
        raise MergeConflict("it was edited since, and the two changes cannot be merged")
    return Version(mode, contents.put(merged))
