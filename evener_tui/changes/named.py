"""Recording the paths that a command names, where the snapshot does not: ignored, too large or outside the project."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress

from evener_tui.changes import coverage
from evener_tui.changes.contents import Contents
from evener_tui.changes.project import Project, is_in_git_folder
from evener_tui.changes.snapshot import Snapshot
from evener_tui.changes.tree import read_known
from evener_tui.changes.versions import ROOT, Change, Version, is_unwatched, merely_there, parents_of, unrecorded
from evener_tui.rules.effects import Footprint

Captured = dict[bytes, tuple[Version, int]]  # by path: what it holds, and its inode


def beyond(footprint: Footprint, snapshot: Snapshot, project: Project) -> Footprint:
    """The part of `footprint` that `snapshot` does not record."""
    if not (footprint.files or footprint.trees or footprint.mentioned):
        return Footprint()
    uncovered = {path for path in snapshot.uncovered() if not path.endswith(b".git")}
    above = {parent for path in uncovered for parent in parents_of(path)}

    def unseen(absolute: bytes) -> bool:
        path = project.relative(absolute)
        return path != ROOT and not snapshot.knows_of(path) and not project.is_scratch(path)

    return Footprint(
        frozenset(each for each in footprint.files if unseen(each) or project.relative(each) in uncovered),
        frozenset(each for each in footprint.trees if unseen(each) or project.relative(each) in uncovered | above),
        frozenset(filter(unseen, footprint.mentioned)),
    )


class Capture:
    """What is at the paths of a footprint now. Of those that are only mentioned, no content is read."""

    def __init__(self, footprint: Footprint, project: Project, contents: Contents) -> None:
        self._project, self._contents = project, contents
        self._names, self._bytes = coverage.NAMED_NAMES, coverage.NAMED_BYTES
        self.found: Captured = {}
        self.statuses: dict[bytes, os.stat_result] = {}
        for absolute in sorted(footprint.mentioned | footprint.files | footprint.trees):
            with suppress(OSError, ValueError):
                status = os.lstat(absolute)
                if absolute in footprint.trees and stat.S_ISDIR(status.st_mode):
                    self._take_tree(absolute, status)
                else:
                    self._take(absolute, status, may_read=footprint.covers(absolute))

    def _take_tree(self, absolute: bytes, status: os.stat_result) -> None:
        path = self._project.relative(absolute)
        is_closed = is_in_git_folder(path + b"/") or self._project.is_denied(path, True)
        inside = None if is_closed else coverage.listing_within(absolute, self._names, self._bytes)
        if inside is None:
            self._note(path, unrecorded(status, len(os.listdir(absolute))), status)
            return
        self._names -= len(inside)
        for each, its_status in {absolute: status, **inside}.items():
            self._take(each, its_status, may_read=True)

    def _take(self, absolute: bytes, status: os.stat_result, *, may_read: bool) -> None:
        path, is_folder = self._project.relative(absolute), stat.S_ISDIR(status.st_mode)
        if path in self.found or self._project.is_scratch(path):
            return
        may_read = may_read and not is_in_git_folder(path + b"/" if is_folder else path)
        if is_folder:
            self._note(path, Version(status.st_mode) if may_read else merely_there(status), status)
            return
        self._note(path, unrecorded(status), status)
        fits = status.st_size <= min(self._bytes, coverage.FILE_LIMIT) and not self._contents.is_full
        if may_read and fits and not self._project.is_denied(path, False):
            with suppress(OSError):
                digest = self._contents.put(read_known(absolute, status)[0])
                self._note(
                    path, Version(stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else status.st_mode, digest), status
                )
                self._bytes -= status.st_size

    def _note(self, path: bytes, version: Version, status: os.stat_result) -> None:
        self.found[path], self.statuses[path] = (version, status.st_ino), status


def named_differences(old: Captured, new: Captured) -> Iterator[Change]:
    for path in {*old, *new}:
        (before, old_inode), (after, new_inode) = old.get(path, (None, 0)), new.get(path, (None, 0))
        if before != after and (before or not _is_hidden(path, old)) and (after or not _is_hidden(path, new)):
            yield Change(path, before, after, by_command=True, in_place=old_inode == new_inode)


def _is_hidden(path: bytes, captured: Mapping[bytes, tuple[Version, int]]) -> bool:
    """A folder that was too large may have held it."""
    return any(is_unwatched(captured[parent][0]) for parent in parents_of(path) if parent in captured)
