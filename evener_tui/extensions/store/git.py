"""Getting one commit's files with the real git, which runs nothing that came with them."""

from __future__ import annotations

import os
import subprocess
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from evener_tui.extensions.store.sources import Source
from evener_tui.problem import Problem

# Inside a hook these are set, and would point our commands at the user's own repository.
_OF_ANOTHER_REPOSITORY = frozenset(
    {
        *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE"),
        *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE"),
    }
)
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "protocol.ext.allow=never",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
_EVERYTHING = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


class _Failed(Exception):
    """Holds git's last words."""


@dataclass(frozen=True)
class Git:
    hidden_variables: Collection[str]
    announce: Callable[[str], None]  # gets each step
    progress: Callable[[str], None]  # gets git's counters, each in place of the last, and "" at the end
    interactive: bool = False  # whether git may ask for a password

    def check_out(self, source: Source, folder: Path) -> str:
        """Fills the new `folder`, and returns the commit's id."""
        self.announce(f"Fetching {source}")
        folder.mkdir()
        try:
            self._run(folder, "init", "--quiet", "--template=")
            self._run(folder, "remote", "add", "--", "origin", source.url)
            self._run(folder, "checkout", "--quiet", "--detach", self._fetch(source, folder), "--")
            commit = self.head(folder)
        except _Failed as failure:
            raise Problem(f"git could not fetch {source}: {failure}\nCheck the address, and your access.") from None
        finally:
            self.progress("")
        if not commit.startswith(source.sha):
            raise Problem(f"{source} gave the commit {commit}, which is not the pinned one.")
        return commit

    def head(self, folder: Path) -> str:
        """The commit of a checkout, or nothing if `folder` is not one."""
        try:
            return self._run(folder, "--git-dir=.git", "rev-parse", "--verify", "HEAD")[-1]
        except _Failed:
            return ""

    def _fetch(self, source: Source, folder: Path) -> str:
        fetch = ("fetch", "--progress", "--no-tags", "--no-recurse-submodules")
        try:
            self._run(folder, *fetch, "--depth=1", "--", "origin", source.sha or source.ref or "HEAD")
        except _Failed:
            if not source.sha:
                raise
            # No server takes a short id, and some take only the tips of their branches.
            self._run(folder, *fetch, "--", "origin", *_EVERYTHING)
            return source.sha
        return "FETCH_HEAD"

    def _run(self, folder: Path, *arguments: str) -> list[str]:
        hidden = {*self.hidden_variables, *_OF_ANOTHER_REPOSITORY}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        if not self.interactive:
            environment["GIT_TERMINAL_PROMPT"] = "0"
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        try:
            process = subprocess.Popen(
                ["git", "-C", str(folder), *settings, *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise Problem("git is not installed, or not on PATH. Install it and try again.") from None
        assert process.stdout is not None
        last: deque[str] = deque(maxlen=6)
        with process:
            try:
                for line in filter(None, map(str.strip, process.stdout)):
                    if "% (" in line:
                        self.progress(line)
                    else:
                        last.append(line)
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise _Failed("\n".join(last))
        return list(last)
