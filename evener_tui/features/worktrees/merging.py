"""Working out what bringing changes into the checkout would do to each file as it is now. Nothing there is written."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from evener_tui.changes.chains import MergeConflict, by_path, without
from evener_tui.changes.contents import Contents
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Change, Version, is_file, is_folder, parents_of, same_content
from evener_tui.features.worktrees.repository import Worktree, project_at
from evener_tui.features.worktrees.snapshot import differences, stored_file, versions_in

_NEW_FOLDER = Version(stat.S_IFDIR | 0o755)


class CheckoutMerge:
    def __init__(self, worktree: Worktree, contents: Contents) -> None:
        self.project, self.contents = project_at(worktree.place.checkout), contents
        self._worktree = worktree
        self.changes: list[Change] = []  # of files and links, in the checkout
        self.conflicts: dict[bytes, str] = {}  # by path: why
        self.merged: set[bytes] = set()  # they keep edits of the user's

    def bring(self, tree: str, base: str, applied: str = "", unfinished: Sequence[Change] = ()) -> None:
        """What changed from `base` to `tree`, or only since it was last `applied`. `unfinished` may be half made."""
        repository, half_made = self._worktree.repository, by_path(unfinished)
        compared = {each: differences(repository, each, tree) for each in filter(None, (base, applied))}
        paths = {*half_made, *(path for changed, _ in compared.values() for path in changed)}
        if not paths:
            return
        versions = {each: versions_in(repository, each, paths, self.contents) for each in (tree, *compared)}
        now = self._read(paths)
        ours = dict(now)
        for path, chain in half_made.items():
            with suppress(MergeConflict):
                ours[path] = without(chain, now[path], self.contents, self.project.git)
        first, last = versions[base], versions[applied or base]
        bases = {path: _base(ours[path], first.get(path), last.get(path)) for path in paths}
        for new, old in compared[applied or base][1].items():
            if not bases[new] and bool(ours[old]) != bool(ours[new]):  # the user's edits go along with the file
                ours[new], bases[new] = ours[new] or ours[old], bases[old]
                ours[old] = bases[old] = None
        for path in sorted(paths):
            self._take_out([Change(path, versions[tree].get(path), bases[path])], ours[path], now[path])

    def take_back(self, changes: list[Change]) -> None:
        chains = by_path(changes)
        for path, now in sorted(self._read(set(chains)).items()):
            self._take_out(chains[path], now, now)

    def _read(self, paths: set[bytes]) -> dict[bytes, Version | None]:
        with closing(Tree(self.project)) as tree:
            return {path: stored_file(tree, path, self.contents) for path in paths}

    def _take_out(self, chain: list[Change], ours: Version | None, now: Version | None) -> None:
        """To bring a change in is to take its reverse out."""
        path, wanted = chain[0].path, chain[0].before
        if all(each.before == each.after for each in chain):
            then = ours
        elif not all(each.is_recorded for each in (*chain, ours) if each):
            self.conflicts[path] = "it is too large to merge, or cannot be read"
            return
        else:
            try:
                then = without(chain, ours, self.contents, self.project.git)
            except MergeConflict:
                self.conflicts[path] = _why_not(ours, chain[-1].after, wanted)
                return
        if then != now:
            self.changes.append(Change(path, now, then))
            if not same_content(then, wanted):
                self.merged.add(path)

    def with_folders(self, unfinished: Sequence[Change]) -> list[Change]:
        """`changes`, and the folders that come and go with them. One that is in the way is added to `conflicts`."""
        steps = {each.path: each for each in self.changes}
        needed = {folder for each in self.changes if each.after for folder in parents_of(each.path)}
        emptied = {folder for each in self.changes if not each.after for folder in parents_of(each.path)}
        emptied |= (visited := {folder for each in unfinished for folder in parents_of(each.path)})
        with closing(Tree(self.project)) as tree:
            for folder in (b"", *visited) if unfinished else ():
                tree.tidy(folder)
            for path in sorted({*needed, *emptied, *steps}, reverse=True):  # a folder after what is in it
                there, step = tree.read(path, 0).version, steps.get(path)
                if path in needed and not is_folder(there):
                    if is_file(step.after if step else there):
                        self.conflicts[path] = "a file or a link is in the place of this folder"
                    steps[path] = Change(path, step.before if step else None, _NEW_FOLDER)
                elif path not in needed and is_folder(there):
                    inside = (steps.get(os.path.join(path, name)) for name in tree.names_in(path))
                    if all(each and not each.after for each in inside):
                        steps[path] = replace(step, before=there) if step else Change(path, there, None)
                    elif step:
                        self.conflicts[path] = "a folder with other files is in its place"
                elif step and is_folder(there):
                    self.conflicts[path] = "a folder with other files is in its place"
        return list(steps.values())


def _base(ours: Version | None, first: Version | None, last_applied: Version | None) -> Version | None:
    """A file that the user has put back as it was, as by `git restore`, has lost the earlier applies too."""
    return first if same_content(ours, first) and not same_content(first, last_applied) else last_applied


def _why_not(ours: Version | None, base: Version | None, wanted: Version | None) -> str:
    if ours is None:
        return "it was deleted or moved in the checkout"
    if base is None:
        return "the checkout has another file of that name"
    if wanted is None:
        return "it would be deleted, but was edited in the checkout"
    return "it was edited in the checkout too, and the edits cannot be merged"


@contextmanager
def merging(worktree: Worktree, *, with_records: bool = True) -> Iterator[CheckoutMerge]:
    """Without the records of its applies, the content that is read is thrown away afterwards."""
    path = worktree.store if with_records else worktree.repository.scratch / "contents.sqlite"
    with closing(Contents(path)) as contents:
        yield CheckoutMerge(worktree, contents)
