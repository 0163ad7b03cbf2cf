"""Taking a snapshot. Every file is asked for its times, and only what they show to be different is read."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evener_tui.changes.contents import Contents
from evener_tui.changes.git import Git, head_of
from evener_tui.changes.ignoring import Ignoring
from evener_tui.changes.snapshot import Folder, Signature, Snapshot, signature_of
from evener_tui.changes.stat_index import StatIndex
from evener_tui.changes.tree import FOLDER_FLAGS, read_in, unrecorded
from evener_tui.changes.versions import Version, is_file
from evener_tui.problem import Problem

SCAN_SECONDS = 30


@dataclass(frozen=True)
class Project:
    root: Path  # with no links left in it
    git: Git
    is_denied: Callable[[bytes, bool], bool]  # given a path, and whether it is a folder
    rules: object  # equal as long as `is_denied` gives the same answers


class Abandoned(Exception):
    """Nobody waits for the scan any more."""


class Scan:
    def __init__(self, project: Project, contents: Contents, last: Snapshot | None, stop: threading.Event) -> None:
        self._project, self._contents, self._stop = project, contents, stop
        self._root = os.path.join(os.fsencode(project.root), b"")
        self._old, self._new = last or Snapshot(), Snapshot()
        self._stored = {} if last else contents.snapshot()
        self._ignoring = Ignoring(project.git, project.root)
        self._read: list[tuple[bytes, bytes, Version]] = []
        self._untouched: dict[bytes, Folder] = {}
        self._deadline = time.monotonic() + SCAN_SECONDS
        self.not_kept: list[bytes] = []  # the files that it came upon and could not record

    def run(self, index: StatIndex | None = None) -> Snapshot:
        """One depth of folders at a time, so that git is asked once a depth, and only about new names."""
        self._untouched = index.untouched(self._project.git) if index else {}
        level: list[tuple[bytes, object]] = [(b"", (self._project.rules, self._ignoring.excludes))]
        try:
            while level:
                level = self._visit(level)
        except BaseException:
            self._contents.update_snapshot(self._read, ())  # the next scan need not read these again
            raise
        if b"" not in self._new.folders:
            raise Problem(f"{self._project.root} cannot be listed.")
        self._contents.update_snapshot(self._read, [*self._stored, *self._gone()])
        return self._new

    def _visit(self, level: list[tuple[bytes, object]]) -> list[tuple[bytes, object]]:
        listed: dict[bytes, tuple[Folder, dict[bytes, bool]]] = {}
        for path, rules in level:
            self._check_time()
            try:
                if unsorted := self._look_at(path, rules):
                    listed[path] = unsorted
            except OSError:  # it went just now, or is not ours to read: what it holds is unknown
                if path:
                    parent, name = os.path.split(path)
                    above = self._new.folders[parent]
                    self._new.folders[parent] = replace(above, signature=None, left_out={*above.left_out, name})
        unknown = [
            os.path.join(path, name)
            for path, (folder, names) in listed.items()
            for name in names.keys() - self._judged(path, folder)
        ]
        ignored = self._ignoring.among(unknown)
        for path, (folder, names) in listed.items():
            self._fill(path, folder, names, ignored)
        below: list[tuple[bytes, object]] = []
        for path, _ in level:
            if found := self._new.folders.get(path):
                inside = path and path + b"/"
                below += [(inside + name, found.rules) for name in found.folders]
                if b".git" in found.left_out:
                    self._new.heads[path] = head_of(Path(os.fsdecode(self._root + path)))
        return below

    def _look_at(self, path: bytes, rules: object) -> tuple[Folder, dict[bytes, bool]] | None:
        """Nothing if the folder is as it was. Otherwise a new one, and its names with whether each is a folder."""
        old, inside = self._old.folders.get(path), self._root + path + b"/"
        status = os.lstat(self._root + path)
        same_names = old is not None and old.signature == signature_of(status)
        if not (old and same_names) or b".gitignore" in old.files or b".gitignore" in old.left_out:
            with suppress(FileNotFoundError):
                rules = (rules, _believed(os.lstat(inside + b".gitignore")) or object())
        if old and same_names and old.rules == rules and (self._untouched.get(path) is old or _same_files(inside, old)):
            self._new.folders[path] = old
            return None
        descriptor = os.open(self._root + path, FOLDER_FLAGS)
        try:
            with os.scandir(descriptor) as entries:
                names = {os.fsencode(each.name): each.is_dir(follow_symlinks=False) for each in entries}
        finally:
            os.close(descriptor)
        return Folder(Version(status.st_mode), _believed(status), rules), names

    def _judged(self, path: bytes, folder: Folder) -> set[bytes]:
        """The names that are known not to be ignored."""
        old = self._old.folders.get(path)
        return {*old.files, *old.folders} if old and old.rules == folder.rules else set()

    def _fill(self, path: bytes, folder: Folder, names: dict[bytes, bool], ignored: set[bytes]) -> None:
        old = self._old.folders.get(path)
        known = dict(zip(old.files, zip(old.signatures, old.files.values(), strict=True), strict=True)) if old else {}
        self._new.folders[path] = folder
        for name, is_folder in names.items():
            self._check_time()
            inner = os.path.join(path, name)
            if name.lower() == b".git" or inner in ignored or self._project.is_denied(inner, is_folder):
                folder.left_out.add(name)
            elif is_folder:
                folder.folders.append(name)
            else:
                try:
                    signature, folder.files[name] = self._file(inner, known.get(name))
                    folder.signatures.append(signature)
                except OSError:
                    folder.left_out.add(name)
                    folder.signature = None

    def _file(self, path: bytes, known: tuple[Signature | None, Version] | None) -> tuple[Signature | None, Version]:
        status = os.lstat(self._root + path)
        if known and known[0] == signature_of(status):
            return known
        written, stored = b"%d/%d/%d" % signature_of(status), self._stored.pop(path, None)
        if stored and stored[0] == written:
            return signature_of(status), stored[1]
        signature = _believed(status)
        version, data = read_in(None, self._root + path)
        if not is_file(version):
            raise IsADirectoryError
        if version.is_recorded and self._contents.is_full and not self._contents.has(version.digest):
            version = unrecorded(status)
        if version.is_recorded:
            self._contents.put(data)
            self._read.append((path, written if signature else b"", version))
        elif status.st_size:  # sockets and pipes hold nothing
            self.not_kept.append(path)
        return signature, version

    def _gone(self) -> list[bytes]:
        gone: list[bytes] = []
        for path, old in self._old.folders.items():
            if (new := self._new.folders.get(path)) is not old:
                gone += [os.path.join(path, name) for name in old.files if not new or name not in new.files]
        return gone

    def _check_time(self) -> None:
        if self._stop.is_set():
            raise Abandoned
        if time.monotonic() > self._deadline:
            raise TooSlow(f"Scanning the project took over {SCAN_SECONDS} s.")


class TooSlow(Problem):
    pass


def _believed(status: os.stat_result) -> Signature | None:
    """A second change in the same tick of the file system's clock would leave the signature as it is."""
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return signature_of(status) if abs(time.time_ns() - status.st_ctime_ns) > tick else None


def _same_files(inside: bytes, folder: Folder) -> bool:
    try:
        return [signature_of(os.lstat(inside + name)) for name in folder.files] == folder.signatures
    except FileNotFoundError:
        return False
