"""Keeping a project's latest snapshot, and finding what has changed since."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from evener_tui.changes import coverage
from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.ignoring import Ignoring
from evener_tui.changes.named import Capture, Captured, beyond, named_differences
from evener_tui.changes.project import Project
from evener_tui.changes.repository import RepositoryState, ScannedRepository, blob_ids
from evener_tui.changes.scan import Scan
from evener_tui.changes.snapshot import Folder, Snapshot, differences
from evener_tui.changes.stat_index import WORTH_IT_FROM, StatIndex
from evener_tui.changes.versions import (
    IN_GIT,
    UNRECORDED,
    Change,
    GitChange,
    Version,
    is_file,
    is_unwatched,
    parents_of,
)
from evener_tui.rules.effects import Footprint

_MOST_NAMES_UNSAVED = 1000


@dataclass
class Observation:
    """What is different between two snapshots, with all that tells whose doing it is."""

    project: Project
    old: Snapshot
    new: Snapshot
    changes: list[Change]
    statuses: dict[bytes, os.stat_result]  # now, of what changed and of the folders above it
    changed_again: set[bytes]  # during the scan itself
    in_git: list[GitChange] = field(default_factory=list)
    with_head: set[bytes] = field(default_factory=set)  # git changed them as it moved HEAD, and has what they held


class Aside(msgspec.Struct):
    """What a scanner knows beside its snapshot."""

    followed: Footprint = Footprint()  # the named paths that the snapshot does not record
    captured: Captured = {}
    repositories: dict[bytes, RepositoryState] = {}
    unsaved: dict[bytes, Folder | None] = {}  # where the snapshot differs from the stored one


class Scanner:
    """For one thread at a time."""

    def __init__(self, project: Project, contents: Contents, session_id: str) -> None:
        self._contents, self._session_id = contents, session_id
        self._made_for = self._circumstances(project)
        self._ignoring = Ignoring(project.git, project.root)
        self._index: StatIndex | None = None
        self._saved: Snapshot | None = None
        self._written: dict[bytes, Version | None] = {}
        self.snapshot = Snapshot()
        self.aside = Aside()

    def _circumstances(self, project: Project) -> object:
        return project.root, project.deny_rules, self._contents.failures

    def is_valid_for(self, project: Project) -> bool:
        """A store that failed has lost content that the snapshot counts on."""
        return self._made_for == self._circumstances(project)

    def take_up(self, aside: Aside) -> None:
        """Goes on from where this session was when it was killed."""
        self._saved = self._contents.snapshot(self._session_id)
        self.snapshot = Snapshot({path: each for path, each in (self._saved.folders | aside.unsaved).items() if each})
        self.aside = aside

    def catch_up(self, project: Project, stop: threading.Event) -> None:
        """Takes in what has changed, as nobody's doing."""
        self._scan(project, stop, after_work=False)

    def follow(self, footprint: Footprint, project: Project) -> None:
        """From now on these paths are recorded too, and no others beside the snapshot."""
        aside, followed = self.aside, beyond(footprint, self.snapshot, project)
        known = {
            path: entry
            for path, entry in aside.captured.items()
            if followed.covers(project.absolute(path)) or project.absolute(path) in followed.mentioned
        }
        aside.captured = Capture(followed.without(aside.followed), project, self._contents).found | known
        aside.followed = followed

    def note_written(self, changes: list[Change]) -> None:
        """These are recorded already, so the next observation starts from them."""
        self._written.update((each.path, each.after) for each in changes)

    def observe(self, project: Project, stop: threading.Event) -> Observation:
        old, was, written = self.snapshot, replace(self.aside), self._written
        scan, capture = self._scan(project, stop, after_work=True)
        found = {each.path: each for each in differences(old, self.snapshot)} if old.folders else {}
        for each in named_differences(was.captured, capture.found):
            is_coarser = is_unwatched(each.before) or is_unwatched(each.after)
            if not (is_coarser and (each.path in old.folders or each.path in self.snapshot.folders)):
                found[each.path] = each
        for path in written.keys() & found.keys():
            found[path] = replace(found[path], before=written[path])
        changes = self._with_content([found[path] for path in sorted(found)], old, project)
        statuses = capture.statuses | scan.statuses
        seen = Observation(project, old, self.snapshot, changes, statuses, scan.changed_again)
        for top, state in self.aside.repositories.items():
            repository, before = ScannedRepository(project, top), was.repositories.get(top)
            seen.in_git += repository.differences(before, state) if before else []
            if state.commit != (old_commit := before.commit if before else b""):
                seen.with_head.update(
                    self._moved_by_git(changes, top, repository.committed_before(old_commit, state.commit))
                )
        return seen

    def _scan(self, project: Project, stop: threading.Event, *, after_work: bool) -> tuple[Scan, Capture]:
        contents, aside = self._contents, self.aside
        scan = Scan(project, contents, self.snapshot, self._ignoring, stop, after_work=after_work)
        if not project.holds_home:
            untouched = self._index.untouched(project.git) if self._index else {}
            self.snapshot = scan.run(untouched, None if self.snapshot.folders else contents.latest_snapshot())
        capture = Capture(aside.followed, project, contents)
        tops = self.snapshot.repositories()
        states = {top: ScannedRepository(project, top).state(aside.repositories.get(top)) for top in tops}
        self.aside, self._ignoring, self._written = Aside(aside.followed, capture.found, states), scan.ignoring, {}
        return scan, capture

    def _with_content(self, changes: list[Change], old: Snapshot, project: Project) -> list[Change]:
        """Copies what blobs stood for, since git may drop them. A file that was only touched then shows no change."""
        wanted: dict[bytes, list[bytes]] = {}
        tops, room = {*old.repositories()}, coverage.LARGE_LIMIT
        for each in changes:
            if each.before and each.before.digest.startswith(IN_GIT) and not self._contents.is_full:
                parent, _, name = each.path.rpartition(b"/")
                room -= old.folders[parent].signature_by_name[name][1]
                top = next((level for level in parents_of(each.path) if level in tops), b"")
                if room > 0:
                    wanted.setdefault(top, []).append(each.before.digest.removeprefix(IN_GIT))
        digests = {
            IN_GIT + blob: self._contents.put(data)
            for top, blobs in wanted.items()
            for blob, data in ScannedRepository(project, top).objects(blobs).items()
        }

        def copied(version: Version | None) -> Version | None:
            if version is None or not version.digest.startswith(IN_GIT):
                return version
            return Version(version.mode, digests.get(version.digest, UNRECORDED + b"0/" + version.digest))

        changes = [replace(each, before=copied(each.before), after=copied(each.after)) for each in changes]
        return [each for each in changes if each.before != each.after]

    def _moved_by_git(self, changes: list[Change], top: bytes, committed: dict[bytes, bytes]) -> Iterator[bytes]:
        """Not those that had uncommitted work, which git does not have."""
        inside = top and top + b"/"
        for each in changes:
            blob = committed.get(each.path.removeprefix(inside)) if each.path.startswith(inside) else None
            with suppress(Pruned):
                if each.before and is_file(each.before):
                    if blob and blob in blob_ids(self._contents.get(each.before.digest)):
                        yield each.path
                elif blob == b"":
                    yield each.path

    def save(self, *, in_full: bool = False) -> None:
        """Stores the snapshot: for the next session, and for this one if it is killed during a command.

        A small difference is not worth a command's wait for the disk, so it is kept in `aside`.
        """
        saved, now = self._saved.folders if self._saved else {}, self.snapshot.folders
        unsaved = {path: now.get(path) for path in saved.keys() | now.keys() if saved.get(path) is not now.get(path)}
        size = sum(1 + len(each.files) if each else 1 for each in unsaved.values())
        if in_full or not saved or size > _MOST_NAMES_UNSAVED or self._contents.has_unsaved:
            self._contents.save_snapshot(self._session_id, self.snapshot, self._saved)
            self._saved, unsaved = self.snapshot, {}
        self.aside.unsaved = unsaved

    @property
    def file_count(self) -> int:
        return sum(len(folder.files) for folder in self.snapshot.folders.values())

    def prepare_next(self, project: Project) -> None:
        """Spends time now, while nobody waits, to make the next scans quicker."""
        if (self._index.files_missing(self.snapshot) if self._index else self.file_count) >= WORTH_IT_FROM:
            self._index = StatIndex(project.root, self.snapshot)
