"""Working out what taking some changes back would do to each file as it is now. Nothing in the project is written."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import msgspec
from msgspec.structs import replace

from evener_tui.changes import coverage
from evener_tui.changes.chains import MergeConflict, by_path, joined, without
from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.git_changes import dropped_stashes
from evener_tui.changes.moves import later_versions, moves_in, only_copies, takes_bytes_away
from evener_tui.changes.project import Project, is_in_git_folder
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import (
    EMPTY,
    Change,
    Recording,
    Version,
    is_file,
    is_folder,
    is_unwatched,
    name_of,
    parents_of,
    same_content,
    unrecorded,
)
from evener_tui.problem import Problem

_STASH = b"git's stash"  # stands where a lost path would
_HELD_OPEN = "a running program has it open"


class Step(msgspec.Struct, frozen=True, gc=False):
    path: bytes
    now: Version | None
    then: Version | None  # the same as `now` if the path is left alone
    by_command: bool = False
    in_place: bool = False
    merged: bool = False  # with edits that stay
    left_because: str = ""  # why some or all of its changes do not go back
    is_conflict: bool = False
    # What it held before each of the changes, the oldest first. If it is left alone, these may be the only
    # versions that have some words of the user's.
    earlier: tuple[Version, ...] = ()

    @property
    def acts(self) -> bool:
        return self.now != self.then

    def left(self, because: str, *, is_conflict: bool = False) -> Step:
        return replace(self, then=self.now, merged=False, left_because=because, is_conflict=is_conflict)


class _Now(msgspec.Struct, frozen=True, gc=False):
    version: Version | None = None
    is_open: bool = False
    is_binary: bool = False
    problem: str = ""


class Planner:
    """It reads each path once, and can then plan for any choice among the unsure changes."""

    def __init__(self, recordings: Sequence[Recording], project: Project, contents: Contents) -> None:
        self._project, self._contents = project, contents
        self._now: dict[bytes, _Now] = {}
        self._real_digests: dict[bytes, bytes] = {}  # of content that was not recorded, and is still there
        with closing(Tree(project)) as tree:
            for path, chain in by_path(_agents(recordings)).items():
                self._now[path] = self._read(tree, path, chain)
        self._at_hand = {each.version.digest for each in self._now.values() if each.version}
        self._recordings = [replace(each, changes=list(map(self._resolved, each.changes))) for each in recordings]
        self._chains = by_path(_agents(self._recordings))
        self._moves = [move for each in self._recordings for move in moves_in(each.changes)]
        self._steps: dict[tuple[bytes, bool], Step] = {}
        self.unsure = {path for path, chain in self._chains.items() if any(map(self._doubt, chain))}

    @property
    def versions_now(self) -> list[Version | None]:
        return [each.version for each in self._now.values()]

    def name_of(self, path: bytes) -> str:
        """A folder's ends in a slash."""
        return name_of(path) + "/" if self._is_only_folder(path) else name_of(path)

    def _read(self, tree: Tree, path: bytes, chain: list[Change]) -> _Now:
        last = chain[-1].after
        if self._project.is_denied(path, is_folder(last)):
            return _Now(problem="a rule denies it")
        # A large file is read only if the agent made it, moved it here, or made it that large.
        first = chain[0].before
        is_agents = not first or (first.is_recorded and any(not each.is_recorded for each in chain))
        is_wanted = is_agents and chain[-1].standing != "kept"
        try:
            found = tree.read(path, coverage.LARGE_LIMIT if is_wanted else coverage.FILE_LIMIT)
            if found.version and found.status and is_file(found.version) and found.version.is_recorded:
                self._real_digests[unrecorded(found.status).digest] = found.version.digest
                may_need_merging = len(chain) > 1 or not same_content(found.version, last)
                if may_need_merging and len(found.data) <= coverage.FILE_LIMIT:
                    self._contents.put(found.data)
        except OSError as error:
            return _Now(problem=f"it cannot be read: {error.strerror}")
        return _Now(found.version, found.is_open, found.is_open and b"\0" in found.data)

    def _resolved(self, change: Change) -> Change:
        def real(version: Version | None) -> Version | None:
            return version and Version(version.mode, self._real_digests.get(version.digest, version.digest))

        return change if change.is_recorded else replace(change, before=real(change.before), after=real(change.after))

    def _doubt(self, change: Change) -> str:
        if change.standing == "sure" and change.by_command and self._now[change.path].is_open:
            return f"{_HELD_OPEN}, and may have written a part of it"
        return change.reason if change.standing == "unsure" else ""

    def steps(self, is_chosen: Callable[[bytes], bool]) -> dict[bytes, Step]:
        """For each path that is not as it was. Choosing one file of a move chooses all of it."""
        chosen = set(filter(is_chosen, self._chains))
        for move in self._moves:
            chosen |= move if not chosen.isdisjoint(move) else set()
        chosen |= {folder for path in chosen for folder in parents_of(path) if self._is_only_folder(folder)}
        steps = {path: self._step(path, path in chosen and path in self.unsure) for path in self._chains}
        with closing(Tree(self._project)) as tree:
            while held := dict(self._held_back(steps, tree)):
                steps |= held
        return {path: step for path, step in steps.items() if step.acts or step.left_because}

    def _is_only_folder(self, path: bytes) -> bool:
        return path in self._chains and not any(each.concerns_file for each in self._chains[path])

    def _step(self, path: bytes, with_unsure: bool) -> Step:
        if (path, with_unsure) not in self._steps:
            self._steps[path, with_unsure] = self._work_out(path, with_unsure)
        return self._steps[path, with_unsure]

    def _work_out(self, path: bytes, with_unsure: bool) -> Step:
        chain, now = self._chains[path], self._now[path]
        whole = joined(chain)
        earlier = tuple(dict.fromkeys(each.before for each in whole if each.before and is_file(each.before)))
        by_command, in_place = any(each.by_command for each in chain), all(each.in_place for each in chain)
        step = Step(path, now.version, now.version, by_command, in_place, earlier=earlier)
        if not whole or (len(whole) == 1 and not now.problem and now.version == whole[0].before):
            return step
        if now.problem:
            return replace(step.left(now.problem), earlier=())
        if any(each.with_head for each in whole):
            return step.left("the command that changed it moved HEAD")
        reasons = [
            each.reason if each.standing == "kept" else "" if with_unsure else self._doubt(each) for each in chain
        ]
        taken = joined(each for each, reason in zip(chain, reasons, strict=True) if not reason)
        reasons += map(self._why_unrecorded, taken)
        rest = next(filter(None, reasons), "")
        try:
            then = self._without([each for each in taken if not self._why_unrecorded(each)], now)
        except MergeConflict as conflict:
            return step.left(rest or str(conflict), is_conflict=not rest)
        except (Pruned, Problem) as error:
            return step.left(str(error))
        return replace(step, then=then, merged=not same_content(then, whole[0].before), left_because=rest)

    def _why_unrecorded(self, change: Change) -> str:
        before, after = change.before, change.after
        if is_in_git_folder(change.path + b"/" if is_folder(before) or is_folder(after) else change.path):
            return "git's own folder is never recorded or written"
        if is_unwatched(before) or is_unwatched(after):
            return "the folder is too large to be recorded, and something in it has changed"
        if before and not before.is_recorded and not same_content(before, after):
            return "what it held was too large to be recorded, or could not be read"
        return ""

    def _without(self, chain: list[Change], now: _Now) -> Version | None:
        then = without(chain, now.version, self._contents, self._project.git)
        if same_content(then, now.version):
            return then
        if now.version and not now.version.is_recorded:
            raise MergeConflict("it is too large to be saved first")
        is_stored = bool(then and is_file(then)) and then is not None and then.digest not in self._at_hand
        if then and is_stored and not self._contents.has(then.digest):
            raise Pruned("its record has been pruned")
        # A database keeps state that goes with its files' bytes, and a deleted file would swallow what is written.
        if now.is_open and (now.is_binary or not then or not is_file(then) or b"\0" in self._contents.get(then.digest)):
            raise MergeConflict(_HELD_OPEN)
        return then

    def _held_back(self, steps: dict[bytes, Step], tree: Tree) -> Iterator[tuple[bytes, Step]]:
        """The steps that must not act, given those that do not."""
        stuck = {path for path, step in steps.items() if step.left_because and not step.acts}
        for move in self._moves if stuck else ():
            if causes := sorted(path for path in move & stuck if not self.is_bare_folder(path)):
                because = f"it is part of a move that cannot go back whole, because of {name_of(causes[0])}"
                yield from ((path, steps[path].left(because)) for path in move & steps.keys() if steps[path].acts)
        for path, origin in self._only_copies(steps).items():
            if path in steps and not same_content(steps[path].now, steps[path].then):
                yield path, steps[path].left(f"it may be all that is left of {name_of(origin)}")
        for path, step in steps.items():
            if step.acts and (obstacle := _obstacle(step, steps, tree)):
                yield path, step.left(obstacle, is_conflict=True)

    def is_bare_folder(self, path: bytes) -> bool:
        """Whether it is a folder of which each file has a step of its own."""
        return self._is_only_folder(path) and all(each.is_recorded for each in self._chains[path])

    def _only_copies(self, steps: dict[bytes, Step]) -> dict[bytes, bytes]:
        first_seen: dict[bytes, Change] = {}
        losses = [(at, Change(_STASH, None, None)) for at in dropped_stashes(self._recordings)]
        for at, recording in enumerate(self._recordings):
            for each in recording.changes:
                existed = first_seen.setdefault(each.path, each).before is not None
                stays = each.standing == "unlisted" or (each.path in steps and steps[each.path].left_because)
                if existed and stays and each.standing != "foreign" and takes_bytes_away(each):
                    losses.append((at, each))
        return only_copies(self._recordings, losses) | self._holders_of_lost_content(steps)

    def _holders_of_lost_content(self, steps: dict[bytes, Step]) -> dict[bytes, bytes]:
        """By each file that holds content which would be nowhere afterwards, where that content was."""
        gone = self._gone_for_good(steps)
        if not gone:
            return {}
        afterwards = {EMPTY, *(step.then.digest for step in steps.values() if step.then)}
        origins = later_versions(self._recordings, {digest: gone[digest] for digest in gone.keys() - afterwards})
        lost = origins.keys() - afterwards
        return {path: origins[step.now.digest] for path, step in steps.items() if step.now and step.now.digest in lost}

    def _gone_for_good(self, steps: dict[bytes, Step]) -> dict[bytes, bytes]:
        """By digest, where content was that will not come back: its path is left alone, or another removed it."""
        gone = {}
        for each in (change for recording in self._recordings for change in recording.changes):
            step = steps.get(each.path)
            if step and step.acts and same_content(step.then, each.before):  # a job's change is foreign to a command
                continue
            is_left = step and step.left_because and step.earlier and not same_content(step.then, each.before)
            if each.before and is_file(each.before) and (is_left or (each.standing == "foreign" and not each.after)):
                gone[each.before.digest] = each.path
        return gone


def _agents(recordings: Sequence[Recording]) -> Iterator[Change]:
    return (change for recording in recordings for change in recording.changes if change.may_be_agents)


def _obstacle(step: Step, steps: dict[bytes, Step], tree: Tree) -> str:
    if is_folder(step.now) and not is_folder(step.then):
        inside = (os.path.join(step.path, name) for name in tree.names_in(step.path))
        if any(path not in steps or steps[path].then or steps[path].left_because for path in inside):
            return "a folder with other files is in its place"
    for parent in parents_of(step.path) if step.then and not step.now else ():
        there = steps[parent].then if parent in steps else tree.read(parent, 0).version
        if is_file(there):
            return "a file or a link is in the place of its folder"
        if there:
            break
    return ""
