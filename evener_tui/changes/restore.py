"""Carrying out a restore. It can be cut short at any point and run again, forwards or backwards.

What comes back is written before anything is removed, so no file is ever in neither of its places.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from itertools import chain, count
from pathlib import Path

from evener_tui.changes.contents import Contents, Pruned
from evener_tui.changes.moves import moved_files
from evener_tui.changes.project import Project
from evener_tui.changes.tree import Found, Tree
from evener_tui.changes.versions import Change, Version, is_file, is_folder, parents_of, same_content
from evener_tui.system.safe_write import held_open, make_private, write_at

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_SYNCED_ONE_BY_ONE = 200  # files; for more, one sync at the end is far quicker
_EDITED = "it was changed during the restore"


def save_copies(folder: Path, versions: Iterable[tuple[bytes, Version | None]], contents: Contents) -> None:
    """As plain files, which the user can get at without us. A link is saved as the text of its target.

    Where a name is taken, the copy goes in a folder of the same name with a number. None is synced: the store is.
    """
    made: set[bytes] = set()
    for path, version in versions:
        if version is None or is_folder(version):
            continue
        if not made:
            made.add(bytes(make_private(folder)))  # if this cannot be made, no number helps
        for top in chain([bytes(folder)], (b"%s-%d" % (bytes(folder), number) for number in count(2))):
            copy = b"%s/%s" % (top, path.lstrip(b"/"))
            with suppress(FileExistsError, NotADirectoryError):
                if (parent := copy.rpartition(b"/")[0]) not in made:
                    made.add(bytes(make_private(Path(os.fsdecode(parent)))))
                with held_open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as descriptor:
                    write_at(descriptor, 0, contents.get(version.digest))
                break


def renames(changes: Sequence[Change]) -> dict[bytes, Change]:
    """By the path of each file that is simply renamed into place, the removal that this stands for."""
    blocked = _waiting_for_room(changes)
    free = [each for each in changes if not (each.before and each.after) and each.path not in blocked]
    return {target.path: source for source, target in moved_files(free)}


def _waiting_for_room(changes: Sequence[Change]) -> set[bytes]:
    """The paths at or below a place where a file and a folder take each other's name."""
    swaps = {each.path for each in changes if each.before and each.after and _needs_clearing(each)}
    return {each.path for each in changes if swaps and not swaps.isdisjoint((each.path, *parents_of(each.path)))}


def _needs_clearing(change: Change) -> bool:
    return change.after is None or is_folder(change.before) != is_folder(change.after)


def apply(changes: Sequence[Change], project: Project, contents: Contents) -> dict[bytes, str]:
    """Takes each path from `before` to `after`, and returns why for each that it left alone.

    A path that holds neither has been edited since its content was saved, so it is not touched. An error of the
    disk as a whole is raised.
    """
    one_by_one = len(changes) <= _SYNCED_ONE_BY_ONE
    with closing(Tree(project, sync=one_by_one)) as tree:
        left = _Restore(sorted(changes, key=lambda change: change.path), tree, contents).run()
        tree.sync()
    return left


class _Restore:
    def __init__(self, changes: list[Change], tree: Tree, contents: Contents) -> None:
        self._changes, self._tree, self._contents = changes, tree, contents
        self._renames = renames(changes)
        self._rewritten: set[int] = set()  # inodes
        self._left: dict[bytes, str] = {}

    def run(self) -> dict[bytes, str]:
        changes, blocked = self._changes, _waiting_for_room(self._changes)
        for folder in {each.path.rpartition(b"/")[0] for each in changes}:
            self._tree.tidy(folder)
        fills = [each for each in changes if each.after]
        self._each(self._open_up, (each for each in changes if is_folder(each.before)))
        self._each(self._fill, (each for each in fills if not each.before and each.path not in blocked))
        self._each(self._fill, (each for each in fills if each.before and each.path not in blocked))
        self._each(self._clear, (each for each in reversed(changes) if each.before and _needs_clearing(each)))
        self._each(self._fill, (each for each in fills if each.path in blocked))
        self._each(self._set_folder_mode, (each for each in reversed(fills) if is_folder(each.after)))
        return self._left

    def _each(self, act: Callable[[Change], None], changes: Iterable[Change]) -> None:
        for change in changes:
            try:
                if change.path not in self._left:
                    act(change)
            except Pruned as error:
                self._leave(change, str(error))
            except OSError as error:
                if error.errno in _DISK_ERRORS:
                    raise
                self._leave(change, f"it cannot be written: {error.strerror}")

    def _leave(self, change: Change, because: str) -> None:
        self._left[change.path] = because
        if source := self._renames.get(change.path):
            self._left[source.path] = "it could not be moved back"

    def _open_up(self, change: Change) -> None:
        now = self._tree.read(change.path, 0).version
        if now and is_folder(now) and now.mode & stat.S_IRWXU != stat.S_IRWXU:
            self._tree.set_mode(change.path, now.mode | stat.S_IRWXU)

    def _set_folder_mode(self, change: Change) -> None:
        now = self._tree.read(change.path, 0).version
        if change.after and is_folder(now) and now != change.after:
            self._tree.set_mode(change.path, change.after.mode)

    def _clear(self, change: Change) -> None:
        found = self._tree.read(change.path)
        is_other_name = found.status and found.status.st_ino in self._rewritten and found.status.st_nlink > 1
        if found.version and (same_content(found.version, change.before) or is_other_name):
            self._tree.remove(change.path, found.version)
        elif found.version and not same_content(found.version, change.after):
            self._leave(change, _EDITED)

    def _fill(self, change: Change) -> None:
        path, after, tree = change.path, change.after, self._tree
        assert after
        found = tree.read(path) if after.is_recorded else tree.read(path, 0)
        if same_content(found.version, after):
            if is_file(after) and found.version != after:
                tree.set_mode(path, after.mode)
        elif not same_content(found.version, None if _needs_clearing(change) else change.before):
            self._leave(change, _EDITED)
        elif source := self._renames.get(path):
            self._move(source, change)
        elif found.status and _must_stay_the_same_file(found, change):
            tree.write_in_place(path, found, after, self._contents.get(after.digest))
            self._rewritten.add(found.status.st_ino)
        else:
            tree.write(path, after, self._contents.get(after.digest) if is_file(after) else b"")

    def _move(self, source: Change, target: Change) -> None:
        assert target.after
        found = self._tree.read(source.path)
        if not same_content(found.version, source.before):
            self._leave(target, _EDITED)
            return
        try:
            self._tree.move(source.path, target.path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            self._tree.write(target.path, target.after, found.data)
        if found.version != target.after:
            self._tree.set_mode(target.path, target.after.mode)


def _must_stay_the_same_file(found: Found, change: Change) -> bool:
    """A hard link that the agent made leads to some other file, which must keep its content."""
    assert found.status
    assert change.after
    if not (stat.S_ISREG(found.status.st_mode) and stat.S_ISREG(change.after.mode)):
        return False
    return change.in_place if found.status.st_nlink > 1 else found.is_open
