"""Which paths git ignores in a project, whether or not it is a repository."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.system.files import bytes_or_empty
from evener_tui.system.git import Git, git_folders
from evener_tui.system.paths import ALWAYS_DISPOSABLE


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
        excludes = bytes_or_empty(common / "info/exclude") + "\n".join(("", *ALWAYS_DISPOSABLE, "")).encode()
        names = b"".join(b"./%s\0" % path for path in paths)  # a leading colon would mean something to git
        files = {"info/exclude": excludes}
        found = self._run(files, "check-ignore", "--no-index", "--stdin", stdin=names)
        ignored = {name.removeprefix(b"./") for name in found}
        if ignored and self._tracked is None:
            self._tracked = self._tracked_anyway(files | {"index": bytes_or_empty(own / "index")})
        return ignored - (self._tracked or set())

    def _tracked_anyway(self, files: dict[str, bytes]) -> set[bytes]:
        """The files that were added although a pattern matches them, with their folders."""
        tracked: set[bytes] = set()
        with suppress(Problem):  # an index in a format that our repository lacks
            if files["index"]:
                for path in self._run(files, "ls-files", "--cached", "--ignored", "--exclude-standard"):
                    while path and path not in tracked:
                        tracked.add(path)
                        path = os.path.dirname(path)
        return tracked

    def _run(self, files: dict[str, bytes], *words: str, stdin: bytes = b"") -> list[bytes]:
        with self._git.in_scratch_repository(files, tree=self._root, user_settings=True) as git:
            return git.run(*words, "-z", stdin=stdin, highest_code=1).stdout.split(b"\0")[:-1]
