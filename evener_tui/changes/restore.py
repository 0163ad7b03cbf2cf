"""Carrying out a restore. It can be cut short at any point and run again, forwards or backwards."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count
from pathlib import Path

from evener_tui.changes.contents import Contents
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Change, Version, is_file, is_folder, same_content
from evener_tui.config.folders import make_private

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def save_copies(folder: Path, versions: Iterable[tuple[bytes, Version | None]], contents: Contents) -> None:
    """As plain files, which the user can get at without us. A link is saved as the text of its target.

    Where a name is taken, the copy goes in a folder of the same name with a number. None is synced: the store is.
    """
    for path, version in versions:
        if version is None or is_folder(version):
            continue
        make_private(folder)  # if this cannot be made, no number helps
        for top in chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in count(2))):
            copy = top / os.fsdecode(path)
            with suppress(FileExistsError, NotADirectoryError):
                make_private(copy.parent)
                with open(copy, "xb", opener=partial(os.open, mode=0o600)) as file:
                    file.write(contents.get(version.digest))
                break


def apply(changes: Sequence[Change], tree: Tree, contents: Contents) -> dict[bytes, str]:
    """Takes each path from `before` to `after`, and returns why for each that it left alone.

    A path that holds neither has been edited since its content was saved, so it is not touched. An error of the
    disk as a whole is raised.
    """
    left: dict[bytes, str] = {}
    ordered = sorted(changes, key=lambda change: change.path)
    for change in ordered:
        tree.tidy(change.path)
    # First the removals, from the leaves up. Then the rest, from the root down.
    for act, these in ((_clear, ordered[::-1]), (_fill, ordered)):
        for change in these:
            try:
                if change.path not in left and not act(change, tree, contents):
                    left[change.path] = "it was changed during the restore"
            except OSError as error:
                if error.errno in _DISK_ERRORS:
                    raise
                left[change.path] = f"it cannot be written: {error.strerror}"
    return left


def _needs_clearing(change: Change) -> bool:
    return change.after is None or is_folder(change.before) != is_folder(change.after)


def _clear(change: Change, tree: Tree, _: Contents) -> bool:
    if change.before and _needs_clearing(change) and same_content(tree.read(change.path)[0], change.before):
        tree.remove(change.path, change.before)
    return True


def _fill(change: Change, tree: Tree, contents: Contents) -> bool:
    after = change.after
    data = contents.get(after.digest) if after and is_file(after) else b""
    now = tree.read(change.path)[0]
    if now == after or (is_folder(now) and is_folder(after)):
        return True
    if after is None or now != (None if _needs_clearing(change) else change.before):
        return False
    tree.write(change.path, after, data)
    return True
