"""Which paths git ignores in a project, whether or not it is a repository."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evener_tui.changes.coverage import ALWAYS_DISPOSABLE
from evener_tui.changes.git import Git, git_folders, small_file
from evener_tui.problem import Problem


class Ignoring:
    """It remembers its answers, so a new one is needed once a `.gitignore` has changed."""

    def __init__(self, git: Git, root: Path) -> None:
        self._git, self._root = git, root
        self._answers: dict[bytes, bool] = {}
        self._tracked: set[bytes] | None = None

    def among(self, paths: Sequence[bytes]) -> set[bytes]:
        if new := [path for path in paths if path not in self._answers]:
            ignored = self._ask(new)
            self._answers.update((path, path in ignored) for path in new)
        return {path for path in paths if self._answers[path]}

    def _ask(self, paths: Sequence[bytes]) -> set[bytes]:
        own, common = git_folders(self._root)
        excludes = small_file(common / "info/exclude") + "\n".join(("", *ALWAYS_DISPOSABLE, "")).encode()
        with self._git.repository() as repository:
            (repository / "info/exclude").write_bytes(excludes)
            names = b"".join(b"./%s\0" % path for path in paths)  # a leading colon would mean something to git
            words = ("check-ignore", "--no-index", "-z", "--stdin")
            _, found = self._git.run(
                repository, *words, tree=self._root, user_settings=True, stdin=names, highest_code=1
            )
            ignored = {name.removeprefix(b"./") for name in found.split(b"\0")[:-1]}
            if ignored and self._tracked is None:
                self._tracked = self._tracked_anyway(repository, own / "index")
        return ignored - (self._tracked or set())

    def _tracked_anyway(self, repository: Path, index_path: Path) -> set[bytes]:
        """The files that were added although a pattern matches them, with their folders."""
        tracked: set[bytes] = set()
        with suppress(Problem):  # an index in a format that our repository lacks
            if index := small_file(index_path):
                (repository / "index").write_bytes(index)
                words = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
                for path in self._git.run(repository, *words, tree=self._root, user_settings=True)[1].split(b"\0"):
                    while path and path not in tracked:
                        tracked.add(path)
                        path = os.path.dirname(path)
        return tracked
