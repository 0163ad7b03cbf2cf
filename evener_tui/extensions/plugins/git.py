"""Getting one commit's files with the real git, which runs nothing that came with them."""

from __future__ import annotations

import os
import subprocess
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from evener_tui.extensions.plugins.sources import Source
from evener_tui.problem import Problem
from evener_tui.system.git import Git
from evener_tui.text import without_credentials

# Inside a hook these are set, and would point our commands at the user's own repository.
_OF_ANOTHER_REPOSITORY = frozenset(
    {
        *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE"),
        *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE"),
    }
)
_SETTINGS = (
    "core.autocrlf=false",
    "protocol.ext.allow=never",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
_AS_STORED = "* -text -filter -ident -working-tree-encoding\n"  # outranks the commit's own `.gitattributes`
_EVERYTHING = ("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


class _Failed(Exception):
    """Holds the last lines that git printed."""


@dataclass(frozen=True)
class StoreGit:
    hidden_variables: Collection[str]
    announce: Callable[[str], None]  # gets each step
    progress: Callable[[str], None]  # gets git's counters, each in place of the last, and "" at the end
    interactive: bool = False  # whether git may ask for a password
    # With this git has no terminal, and a process group of its own. It gets that group's id, and None at its end.
    watch: Callable[[int | None], None] | None = None

    def check_out(self, source: Source, folder: Path, *, as_stored: bool = False) -> str:
        """Fills the new `folder`, and returns the commit's id.

        `as_stored` gives the same bytes on every machine: no filter such as LFS, no new line ends, no submodule.
        """
        self.announce(f"Fetching {source}")
        folder.mkdir()
        try:
            self._run(folder, "init", "--quiet", "--template=")
            if as_stored:
                (folder / ".git/info").mkdir(exist_ok=True)
                (folder / ".git/info/attributes").write_text(_AS_STORED)
            self._run(folder, "remote", "add", "--", "origin", source.url)
            self._run(folder, "checkout", "--quiet", "--detach", self._fetch(source, folder), "--")
            commit = self.head(folder)
            if not commit.startswith(source.sha):
                raise Problem(f"{source} gave the commit {commit}, which is not the pinned one.")
            if not as_stored:
                self._fetch_submodules(source, folder)
        except _Failed as failure:
            raise Problem(f"git could not fetch {source}: {failure}\nCheck the address, and your access.") from None
        finally:
            self.progress("")
        return commit

    def submodules(self, tree: Path) -> list[Path]:
        """Where `.gitmodules` says that there is one, at any depth, whether it has been fetched or not."""
        if not os.path.isfile(tree / ".gitmodules"):
            return []
        try:
            rows = self._run(tree, "config", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$", kept=None)
        except _Failed:
            return []
        places = (Path(os.path.normpath(tree / row.partition(".path ")[2])) for row in rows)
        real = (each for each in places if tree in each.parents and each.is_dir() and each.resolve() == each)
        return [each for place in dict.fromkeys(real) for each in (place, *self.submodules(place))]

    def _fetch_submodules(self, source: Source, folder: Path) -> None:
        """Those that `source.path` needs. One that fails stays empty, and the review of its plugin says so."""
        tree = folder.resolve()
        wanted = Path(os.path.normpath(tree / source.path))
        # A repository from elsewhere must not copy one from this machine into a plugin.
        local = ("-c", "protocol.file.allow=always") if source.url.startswith(("/", "file:")) else ()
        update = ("submodule", "update", "--init", "--recursive", "--checkout", "--progress")
        for place in self.submodules(tree):
            if place.is_relative_to(wanted) or wanted.is_relative_to(place):
                name = str(place.relative_to(tree))
                self.announce(f"Fetching the submodule {name}")
                try:
                    self._run(tree, *local, "--literal-pathspecs", *update, "--", name)
                except _Failed as failure:
                    self.announce(f"warning: git could not fetch the submodule {name}: {failure}")

    def head(self, folder: Path) -> str:
        """The commit of a checkout, or nothing if `folder` is not one."""
        try:
            return self._run(folder, "--git-dir=.git", "rev-parse", "--verify", "HEAD")[-1]
        except _Failed:
            return ""

    def ignored(self, tree: Path, path: Path) -> list[Path]:
        """The files and folders at `path` that the checkout `tree` has been told never to take."""
        listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "--", str(path))
        try:
            rows = self._run(tree, "-c", "core.quotePath=false", "--literal-pathspecs", *listing, kept=None)
        except _Failed:
            return []
        return [tree / row for row in rows]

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

    def _run(self, folder: Path, *arguments: str, kept: int | None = 6) -> list[str]:
        """Returns the last `kept` lines that git printed."""
        hidden = {*self.hidden_variables, *_OF_ANOTHER_REPOSITORY}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        if not self.interactive:
            environment["GIT_TERMINAL_PROMPT"] = "0"
        try:
            process = subprocess.Popen(
                Git("git", environment, folder, _SETTINGS).command("-C", str(folder), *arguments),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                start_new_session=self.watch is not None,
            )
        except FileNotFoundError:
            raise Problem("git is not installed, or not on PATH. Install it and try again.") from None
        assert process.stdout is not None
        last: deque[str] = deque(maxlen=kept)
        with process:
            try:
                if self.watch:
                    self.watch(process.pid)
                for line in filter(None, map(str.strip, process.stdout)):
                    if "% (" in line:
                        self.progress(line)
                    else:
                        last.append(line)
            except BaseException:
                process.kill()
                raise
        if self.watch:
            self.watch(None)
        if process.returncode:
            raise _Failed(without_credentials("\n".join(last)))
        return list(last)
