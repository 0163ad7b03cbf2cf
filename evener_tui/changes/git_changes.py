"""What calls did inside a repository's own folder, in words. No undo writes there, so all of it stays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evener_tui.changes.versions import GitChange, Recording, name_of
from evener_tui.text import listed

Chain = list[tuple[int, GitChange]]  # each with the index of its recording


def _lasting(recordings: Sequence[Recording]) -> list[Chain]:
    """Not what was put back, as by `git stash` and then `git stash pop`."""
    chains: dict[tuple[bytes, str, bytes], Chain] = defaultdict(list)
    for at, recording in enumerate(recordings):
        for each in recording.in_git:
            chains[each.repository, each.kind, each.name].append((at, each))
    return [chain for chain in chains.values() if chain[0][1].before != chain[-1][1].after]


def dropped_stashes(recordings: Sequence[Recording]) -> list[int]:
    """The indexes of the recordings in which an older entry left the stash."""
    return [at for at, last in (chain[-1] for chain in _lasting(recordings)) if last.kind == "stash" and not last.after]


def what_stays_in_git(recordings: Sequence[Recording]) -> Iterator[str]:
    chains = [[each for _, each in chain] for chain in _lasting(recordings)]
    for repository in dict.fromkeys(chain[0].repository for chain in chains):
        own = [chain for chain in chains if chain[0].repository == repository]
        where = f" (in {name_of(repository)})" if repository else ""
        yield from (f"{_sentence(chain)}{where}." for chain in own if chain[0].kind != "staged")
        staged = [name_of(chain[0].name) for chain in own if chain[0].kind == "staged"]
        # A commit takes what was staged along.
        if staged and not any(chain[0].kind in ("head", "branch") and chain[0].before for chain in own):
            yield f"What was staged or unstaged of {listed(staged)} stays so in git's index{where}."


def _sentence(chain: list[GitChange]) -> str:
    first, last = chain[0], chain[-1]
    if last.kind == "head":
        return f"HEAD stays on {name_of(last.after[:40])}; it was on {name_of(first.before[:40])}"
    if last.kind == "stash":
        return f"The stash keeps {_commit(last)}" if last.after else f"The stash no longer has {_commit(last)}"
    name = f"{last.kind} {name_of(last.name)}"
    if not last.after:
        return f"The {name} stays deleted; it was at {first.before[:7].decode()}"
    commits = listed([_commit(each) for each in chain if each.after])
    if not first.before:
        return f"The new {name} stays, with {commits}"
    return f"The {name} keeps {commits}; it was at {first.before[:7].decode()}"


def _commit(change: GitChange) -> str:
    short = (change.after or change.before)[:7].decode()
    return f"{short} “{change.subject}”" if change.subject else short
