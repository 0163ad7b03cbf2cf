"""What a worktree holds at one moment, as git's objects. Neither its index nor the checkout's is written."""

from __future__ import annotations

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes import coverage
from evener_tui.changes.contents import Contents
from evener_tui.changes.tree import Tree
from evener_tui.changes.versions import Version, is_file, parents_of
from evener_tui.features.worktrees.repository import (
    Repository,
    Worktree,
    answer,
    nul_separated,
    paths_from,
    project_at,
    with_variables,
)
from evener_tui.system.paths import ALWAYS_DISPOSABLE
from evener_tui.system.safe_write import make_private

_SUBMODULE = b"160000"
_UNTRACKED = ("--others", "--exclude-standard", *(f"--exclude={each}" for each in ALWAYS_DISPOSABLE))


def _new_folder(repository: Repository) -> Path:
    return Path(tempfile.mkdtemp(dir=make_private(repository.scratch)))


class WorktreeSnapshot:
    """For as long as the repository is locked.

    `git add` and `git status` are never run: they start git in each submodule, whose settings a task may write.
    """

    def __init__(self, worktree: Worktree) -> None:
        self.worktree, self.tips = worktree, worktree.tips()
        repository, entry, root = worktree.repository, worktree.entry, worktree.place.root
        index = _new_folder(repository) / "index"
        git = with_variables(repository.git, GIT_INDEX_FILE=index, GIT_DIR=entry or repository.common)
        git = replace(git, settings=("core.splitIndex=false", "core.untrackedCache=false", "core.safecrlf=false"))
        self._git = git if worktree.is_missing else replace(with_variables(git, GIT_WORK_TREE=root), folder=root)
        if entry and (entry / "index").exists():
            shutil.copy2(entry / "index", index)  # with its time, by which git knows whether to trust it
        else:
            self._git.run("read-tree", self.tips[0])
        self.is_unmerged = bool(paths_from(self._git, "ls-files", "--unmerged"))  # no tree can hold such an index
        self.staged = f"{self.tips[0]}^{{tree}}" if self.is_unmerged else self._write_tree()
        self.ignored: list[bytes] = []  # without caches, build output, and copies of the checkout's
        self.repositories = [b"its submodules"] if entry and (entry / "modules").exists() else []
        self.tree = self.staged if worktree.is_missing else self._read_files()

    def with_ignored(self) -> str:
        """A tree that has those too."""
        self._update_index(self.ignored, "--add", "--replace")
        return self._write_tree()

    def _write_tree(self) -> str:
        return self._git.run("write-tree").stdout.decode().strip()

    def _update_index(self, paths: list[bytes], *flags: str) -> None:
        if paths:
            self._git.run("update-index", "-z", *flags, "--stdin", stdin=nul_separated(paths))

    def _exists(self, path: bytes) -> bool:
        return os.path.lexists(os.path.join(bytes(self.worktree.place.root), path))

    def _read_files(self) -> str:
        rows = paths_from(self._git, "ls-files", "-v", "--stage")
        tracked = [(row[:1], row[2:8], row.partition(b"\t")[2]) for row in rows]
        self.repositories += [path for _, mode, path in tracked if mode == _SUBMODULE and self._exists(path + b"/.git")]
        unwatched = [path for flag, _, path in tracked if flag not in b"HM" and self._exists(path)]
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            self._update_index(unwatched, flag)
        rows = paths_from(self._git, "diff-files", "--name-status", "--no-renames", "--ignore-submodules=all")
        changed = dict(zip(rows[1::2], rows[::2], strict=True))
        self._update_index([path for path, how in changed.items() if how == b"D"], "--force-remove")
        new = self._files_among(paths_from(self._git, "ls-files", *_UNTRACKED))
        self._update_index(
            [*(path for path, how in changed.items() if how != b"D"), *new], "--add", "--remove", "--replace"
        )
        self.ignored = [path for path in self._files_among(self._ignored_work()) if not self._is_copy(path)]
        return self._write_tree()

    def _files_among(self, paths: list[bytes]) -> Iterator[bytes]:
        """git lists a nested repository as a folder."""
        self.repositories += [path for path in paths if path.endswith(b"/")]
        return (path for path in paths if not path.endswith(b"/"))

    def _ignored_work(self) -> list[bytes]:
        tops = {
            path.rstrip(b"/") for path in paths_from(self._git, "ls-files", *_UNTRACKED, "--ignored", "--directory")
        }
        root = bytes(self.worktree.place.root)

        @cache
        def is_disposable(path: bytes) -> bool:
            """Only the ignored part of a path counts: `build/` may be tracked, and hold an ignored note."""
            if tops.isdisjoint((path, *parents_of(path))):
                return False
            folder, name = os.path.split(path)
            if is_disposable(folder) or coverage.has_disposable_name(name):
                return True
            return coverage.is_marked_as_cache(os.path.join(root, path))

        ignored = paths_from(self._git, "ls-files", *_UNTRACKED, "--ignored")
        return [
            path for path in ignored if not (is_disposable(os.path.dirname(path)) or is_disposable(path.rstrip(b"/")))
        ]

    def _is_copy(self, path: bytes) -> bool:
        place = self.worktree.place
        here, there = (os.path.join(bytes(root), path) for root in (place.root, place.checkout))
        with suppress(OSError):
            if os.path.islink(here) or os.path.islink(there):
                return os.readlink(here) == os.readlink(there)
            filecmp.clear_cache()
            return filecmp.cmp(here, there, shallow=False)
        return False

    def base(self) -> str:
        """The commit after which the task's own changes begin. It moves on if the task took in the checkout's."""
        start = self.worktree.commit("start")
        git = replace(self.worktree.repository.git, folder=self.worktree.place.checkout)
        shared = answer(git, "merge-base", "HEAD", self.tips[0])
        return shared if shared and answer(git, "merge-base", start, shared) == start else start


def differences(repository: Repository, old: str, new: str) -> tuple[list[bytes], dict[bytes, bytes]]:
    """The paths of the files that differ between two trees, and by each new name of a renamed one, its old name."""
    fields = iter(paths_from(repository.git, "diff-tree", "-r", "-M", "--name-status", "--ignore-submodules", old, new))
    paths, renames = [], {}
    for status in fields:
        paths.append(next(fields))
        if status.startswith(b"R"):
            paths.append(next(fields))
            renames[paths[-1]] = paths[-2]
    return paths, renames


def versions_in(repository: Repository, tree: str, paths: set[bytes], contents: Contents) -> dict[bytes, Version]:
    """Those of `paths` that it has, as git would check them out: with their line ends, and through LFS."""
    folder = _new_folder(repository)
    git = with_variables(repository.git, GIT_INDEX_FILE=folder / "index")
    git = replace(git, settings=("core.splitIndex=false", "core.sparseCheckout=false"))
    git.run("read-tree", tree)
    present = sorted(paths.intersection(paths_from(git, "ls-files")))
    git.run("checkout-index", "-z", f"--prefix={folder}/files/", "--stdin", stdin=nul_separated(present))
    with closing(Tree(project_at(folder / "files"))) as files:
        return {path: version for path in present if (version := stored_file(files, path, contents))}


def stored_file(tree: Tree, path: bytes, contents: Contents) -> Version | None:
    """The file or link at `path`, whose content is then in the store."""
    found = tree.read(path)
    if not (found.version and is_file(found.version)):
        return None
    if found.version.is_recorded:
        contents.put(found.data)
    return found.version
