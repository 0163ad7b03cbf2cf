"""Taking a snapshot. First every file is asked for its times; then only what they show to be different is read."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Mapping
from contextlib import suppress

from evener_tui.changes import coverage
from evener_tui.changes.contents import Contents
from evener_tui.changes.hard_links import has_several_names
from evener_tui.changes.ignoring import Ignoring
from evener_tui.changes.project import Project
from evener_tui.changes.repository import ScannedRepository
from evener_tui.changes.snapshot import Folder, Snapshot, signature_of, signature_to_keep
from evener_tui.changes.tree import read_known
from evener_tui.changes.versions import IN_GIT, Version, is_unwatched, merely_there, unrecorded
from evener_tui.problem import Problem

Listing = dict[bytes, os.stat_result]  # by name


class Scan:
    """`after_work` is for a scan whose differences will be recorded.

    What is new to that one may be the agent's, so it watches a new folder whatever its size, and lets no blob of
    git's stand for a file.
    """

    def __init__(
        self,
        project: Project,
        contents: Contents,
        last: Snapshot,
        ignoring: Ignoring,
        stop: threading.Event,
        *,
        after_work: bool,
    ) -> None:
        self._project, self._contents, self._stop, self._after_work = project, contents, stop, after_work
        self._old, self._new = last, Snapshot()
        self._names = 0
        self._unread: dict[bytes, Folder] = {}  # by the path of each file that is new or different
        self.ignoring = ignoring
        self.statuses: dict[bytes, os.stat_result] = {}  # of those files, and of each folder that was listed
        self.changed_again: set[bytes] = set()  # between the two parts of this scan

    def run(self, untouched: Mapping[bytes, Folder], earlier: Snapshot | None = None) -> Snapshot:
        """`untouched` folders are known to have the same files. An `earlier` snapshot spares reading files again."""
        level = [b""]
        while level:
            level = self._visit(level, untouched)
        if b"" not in self._new.folders:
            raise Problem(f"{self._project.root} cannot be listed.")
        self._copy(earlier or Snapshot())
        return self._new

    def _visit(self, level: list[bytes], untouched: Mapping[bytes, Folder]) -> list[bytes]:
        """One depth of folders at a time, so that git is asked once a depth."""
        listed: dict[bytes, Listing] = {}
        for path in level:
            self._check_stop()
            try:
                if (listing := self._look_at(path, untouched)) is not None:
                    listed[path] = listing
            except OSError:  # it went just now, or is not ours to read: what it holds is unknown
                self._give_up_on(path)
        doubtful = [each for path, listing in listed.items() for each in self._doubtful(path, listing)]
        ignored = self.ignoring.among(doubtful)
        for path, listing in listed.items():
            self._fill(path, listing, ignored)
        found = ((path, self._new.folders.get(path)) for path in level)
        return [os.path.join(path, name) for path, folder in found if folder for name in folder.folders]

    def _look_at(self, path: bytes, untouched: Mapping[bytes, Folder]) -> Listing | None:
        """Nothing if the folder is as it was."""
        old, absolute = self._old.folders.get(path), self._project.absolute(path)
        status = os.lstat(absolute)
        if old and old.signature == signature_of(status) and (untouched.get(path) is old or _same_files(absolute, old)):
            self._new.folders[path] = old
            self._names += len(old.files) + 1
            return None
        listing: Listing = {}
        descriptor = os.open(absolute, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            names = sorted(map(os.fsencode, os.listdir(descriptor)))
            if path and self._names + len(names) > coverage.WATCHED_NAMES:
                self._give_up_on(path)
                return None
            for name in names:
                with suppress(FileNotFoundError):
                    listing[name] = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
        finally:
            os.close(descriptor)
        self._names += len(listing)
        self._new.folders[path], self.statuses[path] = Folder(status.st_mode, signature_to_keep(status)), status
        rules = listing.get(b".gitignore")
        if old and old.signature_by_name.get(b".gitignore") != (rules and signature_of(rules)):
            self.ignoring = Ignoring(self._project.git, self._project.root)
        return listing

    def _give_up_on(self, path: bytes) -> None:
        """Makes it an unwatched folder, in a copy of its parent: that may be shared with the last snapshot."""
        parent, _, name = path.rpartition(b"/")
        if not path:
            return
        old = self._new.folders[parent]
        if old is self._old.folders.get(parent):
            copy = Folder(old.mode, old.signature, old.left_out, [*old.folders], {**old.files}, [*old.signatures])
            copy.linked = old.linked
            self._new.folders[parent] = copy
        above = self._new.folders[parent]
        above.folders.remove(name)
        with suppress(OSError):
            status = self.statuses[path] = os.lstat(self._project.absolute(path))
            _add(above, name, self._unwatched(path, status), status)

    def _doubtful(self, path: bytes, listing: Listing) -> list[bytes]:
        """The paths of which it matters whether git ignores them. What is watched already stays so."""
        old = self._old.folders.get(path)
        watched = {*old.folders, *old.files} - {*old.unrecorded} if old else set()
        return [
            os.path.join(path, name)
            for name, status in listing.items()
            if name not in watched
            and name.lower() != b".git"
            and (stat.S_ISDIR(status.st_mode) or coverage.has_disposable_name(name))
        ]

    def _fill(self, path: bytes, listing: Listing, ignored: set[bytes]) -> None:
        folder, old, inside = self._new.folders[path], self._old.folders.get(path), path and path + b"/"
        folder.linked = [name for name, status in listing.items() if has_several_names(status)]
        for name, status in listing.items():
            inner, was = inside + name, old.files.get(name) if old else None
            if was and old and old.signature_by_name[name] == signature_of(status):
                _add(folder, name, was, status)
            elif inner in ignored and coverage.has_disposable_name(name):
                folder.left_out.add(name)
            elif stat.S_ISDIR(status.st_mode):
                self._place_folder(folder, inner, status, was, inner in ignored)
            else:
                self.statuses[inner] = status
                _add(folder, name, unrecorded(status), status)
                if was != folder.files[name] and self._may_read(inner, status):
                    self._unread[inner] = folder

    def _place_folder(
        self, folder: Folder, path: bytes, status: os.stat_result, was: Version | None, is_ignored: bool
    ) -> None:
        project, name = self._project, path.rpartition(b"/")[2]
        is_new = path not in self._old.folders
        if name.lower() == b".git":
            self.statuses[path] = status
            _add(folder, name, merely_there(status), status)
        elif is_new and (
            project.is_scratch(path)
            or path == project.config_folder
            or coverage.is_marked_as_cache(project.absolute(path))
        ):
            folder.left_out.add(name)
        elif project.is_denied(path, True) or (
            is_unwatched(was) if self._after_work else self._is_vast(path, is_ignored)
        ):
            self.statuses[path] = status
            _add(folder, name, self._unwatched(path, status), status)
        else:
            folder.folders.append(name)

    def _is_vast(self, path: bytes, is_ignored: bool) -> bool:
        limits = coverage.IGNORED_NAMES, coverage.IGNORED_BYTES
        return is_ignored and coverage.listing_within(self._project.absolute(path), *limits) is None

    def _unwatched(self, path: bytes, status: os.stat_result) -> Version:
        with suppress(OSError):
            return unrecorded(status, len(os.listdir(self._project.absolute(path))))
        return unrecorded(status, 0)

    def _may_read(self, path: bytes, status: os.stat_result) -> bool:
        is_plain = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return is_plain and path.lower() != b".git" and not self._project.is_denied(path, False)

    def _copy(self, earlier: Snapshot) -> None:
        """What is left out here keeps the unrecorded version that `_fill` gave it."""
        sizes = {path: self.statuses[path].st_size for path in self._unread}
        left_out = coverage.too_much_to_copy(sizes)
        if not self._after_work and any(sizes[path] <= coverage.FILE_LIMIT for path in left_out):
            for path in self._stand_in_git_objects():
                del sizes[path]
            left_out = coverage.too_much_to_copy(sizes)
        for path in sizes:
            if path not in left_out:
                self._check_stop()
                parent, _, name = path.rpartition(b"/")
                with suppress(OSError):
                    self._unread[path].files[name] = self._known(path, earlier.folders.get(parent)) or self._read(path)

    def _known(self, path: bytes, earlier: Folder | None) -> Version | None:
        name = path.rpartition(b"/")[2]
        if earlier is None or earlier.signature_by_name.get(name) != signature_of(self.statuses[path]):
            return None
        version = earlier.files[name]
        return version if version.is_recorded and not version.digest.startswith(IN_GIT) else None

    def _read(self, path: bytes) -> Version:
        status = self.statuses[path]
        if self._contents.is_full:
            return unrecorded(status)
        data, status_after = read_known(self._project.absolute(path), status)
        if signature_of(status_after) != signature_of(status):
            self.changed_again.add(path)
        return Version(stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else status.st_mode, self._contents.put(data))

    def _stand_in_git_objects(self) -> list[bytes]:
        """Returns the files that git has as they are."""
        covered = []
        for top in self._new.repositories():
            inside = top and top + b"/"
            candidates = {
                path.removeprefix(inside): self.statuses[path]
                for path in self._unread
                if path.startswith(inside) and self.statuses[path].st_size <= coverage.FILE_LIMIT
            }
            for name, blob in ScannedRepository(self._project, top).clean_blobs(candidates).items():
                folder = self._unread.pop(inside + name)
                folder.files[name.rpartition(b"/")[2]] = Version(candidates[name].st_mode, IN_GIT + blob)
                covered.append(inside + name)
        return covered

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Problem("The session was closed during the scan.")


def _add(folder: Folder, name: bytes, version: Version, status: os.stat_result) -> None:
    folder.files[name] = version
    folder.signatures.append(signature_to_keep(status))


def _same_files(absolute: bytes, folder: Folder) -> bool:
    inside = absolute + b"/"
    try:
        return [signature_of(os.lstat(inside + name)) for name in folder.files] == folder.signatures
    except FileNotFoundError:
        return False
