"""The one way to run git. It runs no hook and no file system monitor, which a repository could name."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.problem import Problem
from evener_tui.system.files import bytes_or_empty
from evener_tui.text import one_line

_ALWAYS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}")


class GitFailed(Problem):
    """It is missing, could not start, or ended with an error. Taking too long is a plain `Problem`."""


class Git(Struct, frozen=True):
    program: str | None  # None if it is not installed
    variables: Mapping[str, str]  # its whole environment
    folder: Path
    settings: tuple[str, ...] = ()  # each `name=value`
    seconds: float = 60  # for each run

    def command(self, *words: str) -> list[str]:
        """For a caller that reads the output as it comes. Others use `run`."""
        if self.program is None:
            raise GitFailed("git is not installed.")
        return [self.program, *(word for each in (*_ALWAYS, *self.settings) for word in ("-c", each)), *words]

    def run(self, *words: str, stdin: bytes = b"", highest_code: int = 0) -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                self.command(*words),
                cwd=self.folder,
                env=self.variables,
                input=stdin,
                capture_output=True,
                timeout=self.seconds,
                start_new_session=True,  # so that the terminal's hang-up does not reach it
            )
        except subprocess.TimeoutExpired:
            raise Problem(f"git took over {self.seconds} s.") from None
        except (OSError, ValueError) as error:
            raise GitFailed(f"git could not start: {error}") from None
        if not 0 <= done.returncode <= highest_code:
            raise GitFailed(f"git failed: {one_line(done.stderr.decode(errors='replace'), 300)}")
        return done

    @contextmanager
    def in_scratch_repository(
        self, files: Mapping[str, bytes] = {}, *, tree: Path | None = None, user_settings: bool = False
    ) -> Iterator[Git]:
        """An empty repository of ours, so that the user's is never written and its settings never obeyed.

        `files` are put in its git folder, which is also its work tree unless `tree` is given.
        `user_settings` is for their ignore file: they can also name filters.
        """
        variables = {name: value for name, value in self.variables.items() if not name.startswith("GIT_")}
        settings = {name: value for name, value in self.variables.items() if name.startswith("GIT_CONFIG")}
        variables |= settings if user_settings else {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        with tempfile.TemporaryDirectory(prefix="evener-tui-") as scratch:
            for name in ("objects/info", "refs", "info"):
                Path(scratch, name).mkdir(parents=True)
            for name, data in {"HEAD": b"ref: refs/heads/main\n", **files}.items():
                Path(scratch, name).write_bytes(data)
            variables |= {"GIT_DIR": scratch, "GIT_WORK_TREE": str(tree or scratch)}
            yield replace(self, variables=variables, folder=tree or Path(scratch))

    def merge(self, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
        """`ours`, with what changed from `base` to `theirs`. Nothing if the two conflict, or are not text."""
        with self.in_scratch_repository({"ours": ours, "base": base, "theirs": theirs}) as git:
            done = git.run("merge-file", "-p", "ours", "base", "theirs", highest_code=255)
        return None if done.returncode else done.stdout


def git_folders(top: Path) -> tuple[Path, Path]:
    """Of the repository at `top`: where its HEAD and index are, and where its branches are."""
    own = top / ".git"
    if own.is_file():  # a linked worktree, or a submodule
        own = top / os.fsdecode(bytes_or_empty(own).removeprefix(b"gitdir:").strip())
    return own, own / os.fsdecode(bytes_or_empty(own / "commondir").strip())
