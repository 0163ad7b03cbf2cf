"""Which paths git ignores in a project, whether or not it is a repository."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evener_tui.changes.git import Git, git_folders, small_file
from evener_tui.problem import Problem


class Ignoring:
    """For one scan."""

    def __init__(self, git: Git, root: Path) -> None:
        self._git, self._root = git, root
        own, common = git_folders(root)
        self._index = own / "index"
        self._tracked: set[bytes] | None = None
        self.excludes = small_file(common / "info/exclude")

    def among(self, paths: Sequence[bytes]) -> set[bytes]:
        if not paths:
            return set()
        with self._git.repository() as repository:
            (repository / "info/exclude").write_bytes(self.excludes)
            names = b"".join(b"./%s\0" % path for path in paths)  # a leading colon would mean something to git
            words = ("check-ignore", "--no-index", "-z", "--stdin")
            _, found = self._git.run(
                repository, *words, tree=self._root, user_settings=True, stdin=names, highest_code=1
            )
            ignored = {name.removeprefix(b"./") for name in found.split(b"\0")[:-1]}
            if ignored and self._tracked is None:
                self._tracked = self._tracked_anyway(repository)
        return ignored - (self._tracked or set())

    def _tracked_anyway(self, repository: Path) -> set[bytes]:
        """The files that were added although a pattern matches them, with their folders."""
        tracked: set[bytes] = set()
        with suppress(Problem):  # an index in a format that our repository lacks
            if index := small_file(self._index):
                (repository / "index").write_bytes(index)
                words = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
                for path in self._git.run(repository, *words, tree=self._root, user_settings=True)[1].split(b"\0"):
                    while path and path not in tracked:
                        tracked.add(path)
                        path = os.path.dirname(path)
        return tracked
