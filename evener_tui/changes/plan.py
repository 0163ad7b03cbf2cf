"""Working out what taking some changes back would do to each file as it is now. Nothing in the project is written."""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.git import Git
from evener_tui.changes.scan import Project
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import FILE_LIMIT, Change, Version, is_file, is_folder, same_content
from evener_tui.problem import Problem

_NOT_RECORDED = f"it was over {FILE_LIMIT >> 20} MiB or unreadable, or the store was full, so it was not recorded"


@dataclass(frozen=True)
class Step:
    path: bytes
    now: Version | None
    then: Version | None  # the same as `now` if the path is left alone
    by_command: bool = False
    merged: bool = False  # with the user's own edits
    left_because: str = ""
    is_conflict: bool = False
    # What it held before each of the changes, the oldest first. If it is left alone, these may be the only
    # versions that have some words of the user's.
    earlier: tuple[Version, ...] = ()


class Conflict(Exception):
    """The message says why."""


def by_path(changes: Iterable[Change]) -> dict[bytes, list[Change]]:
    """Each path's changes, oldest first. Those that follow on from each other count as one."""
    chains: dict[bytes, list[Change]] = defaultdict(list)
    for change in changes:
        chain = chains[change.path]
        if chain and chain[-1].after == change.before and chain[-1].with_head == change.with_head:
            last = chain.pop()
            change = Change(last.path, last.before, change.after, last.by_command or change.by_command, last.with_head)
        if change.before != change.after:
            chain.append(change)
    return {path: chains[path] for path in sorted(chains) if chains[path]}


def without(chain: Sequence[Change], now: Version | None, contents: Contents, git: Git) -> Version | None:
    """What is left of `now` once these changes are taken out of it, the latest first. Raises `Conflict`."""
    for change in reversed(chain):
        now = _without_one(change, now, contents, git)
    return now


def _without_one(change: Change, now: Version | None, contents: Contents, git: Git) -> Version | None:
    before, after = change.before, change.after
    if not (now and before and after and all(stat.S_ISREG(each.mode) for each in (now, before, after))):
        if same_content(now, after):
            return before
        if same_content(now, before):
            return now
        reason = "deleted since" if now is None else "created again since" if after is None else "changed since"
        raise Conflict(f"it was {reason}")
    changed_bits = before.mode ^ after.mode
    mode = now.mode & ~changed_bits | before.mode & changed_bits
    if now.digest == after.digest:
        return Version(mode, before.digest)
    if before.digest in (now.digest, after.digest):
        return Version(mode, now.digest)
    merged = git.merge(*(contents.get(each.digest) for each in (now, after, before))) if now.is_recorded else None
    if merged is None:
        raise Conflict("it was edited since, and the two changes cannot be merged")
    return Version(mode, contents.put(merged))


def plan_restore(changes: Iterable[Change], project: Project, contents: Contents) -> list[Step]:
    """A step for each path that is not already as it was. What each holds now is put in `contents`."""
    tree = Tree(project.root)
    steps = {path: _step(chain, tree, project, contents) for path, chain in by_path(changes).items()}
    for path in sorted(steps, reverse=True):  # what is in a folder comes before the folder
        step = steps[path]
        if step.now != step.then and (obstacle := _obstacle(step, steps, tree)):
            steps[path] = replace(step, then=step.now, left_because=obstacle, is_conflict=True)
    return [
        step
        for step in steps.values()
        if step.now != step.then or (step.left_because and (not is_folder(step.now) or step.earlier))
    ]


def _step(chain: list[Change], tree: Tree, project: Project, contents: Contents) -> Step:
    path, first = chain[0].path, chain[0].before
    concerns_file = any(each.concerns_file for each in chain)
    earlier = tuple(dict.fromkeys(each.before for each in chain if each.before and is_file(each.before)))
    left = Step(path, None, None, any(each.by_command for each in chain), earlier=earlier)
    if any(each.with_head for each in chain):
        return replace(left, left_because="the command that changed it moved HEAD" * concerns_file)
    if project.is_denied(path, not concerns_file):
        return replace(left, left_because="a rule denies it", earlier=())
    if not all(each.is_recorded for each in chain):
        return replace(left, left_because=_NOT_RECORDED)
    try:
        now, data = tree.read(path)
        left = replace(left, now=now, then=now)
        if now and is_file(now) and now.is_recorded:
            contents.put(data)
        then = without(chain, now, contents, project.git)
        if then != now and now and not now.is_recorded:
            raise Conflict("it is now too large to be saved first")
        if then and is_file(then):
            contents.get(then.digest)
    except Conflict as conflict:
        return replace(left, left_because=str(conflict), is_conflict=True)
    except Pruned as error:
        return replace(left, left_because=str(error))
    except (OSError, Problem) as error:
        reason = f"it cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error)
        return replace(left, left_because=reason, is_conflict=True)
    return replace(left, then=then, merged=not same_content(then, first))


def _obstacle(step: Step, steps: dict[bytes, Step], tree: Tree) -> str:
    if is_folder(step.now):
        inside = (os.path.join(step.path, name) for name in os.listdir(os.path.join(bytes(tree.root), step.path)))
        if any(path not in steps or steps[path].then or steps[path].left_because for path in inside):
            return "a folder with other files is in its place"
    parent = step.path
    while step.then and (parent := os.path.dirname(parent)):
        if is_file(steps[parent].then if parent in steps else tree.read(parent)[0]):
            return "a file or a link is in the place of its folder"
    return ""
