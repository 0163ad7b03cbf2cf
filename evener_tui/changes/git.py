"""Running git in an empty repository of ours, so that the user's is never written and its settings never obeyed."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evener_tui.problem import Problem
from evener_tui.system.files import read_bytes
from evener_tui.text import one_line

_SECONDS = 60


@dataclass(frozen=True)
class Git:
    program: str | None
    variables: Mapping[str, str]

    @contextmanager
    def repository(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="evener-tui-") as scratch:
            for name in ("objects", "refs", "info"):
                Path(scratch, name).mkdir()
            Path(scratch, "HEAD").write_text("ref: refs/heads/main\n")
            yield Path(scratch)

    def run(
        self,
        repository: Path,
        *words: str,
        tree: Path | None = None,
        stdin: bytes = b"",
        highest_code: int = 0,
        user_settings: bool = False,
    ) -> tuple[int, bytes]:
        """The exit code and the output. `user_settings` is for their ignore file: they can also name filters."""
        if self.program is None:
            raise Problem("git is not installed.")
        variables = {name: value for name, value in self.variables.items() if not name.startswith("GIT_")}
        settings = {name: value for name, value in self.variables.items() if name.startswith("GIT_CONFIG")}
        variables |= settings if user_settings else {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        places = [f"--git-dir={repository}", f"--work-tree={tree or repository}"]
        try:
            done = subprocess.run(
                [self.program, "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *places, *words],
                cwd=tree or repository,
                env=variables,
                input=stdin,
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,  # so that the terminal's hang-up does not reach it
            )
        except subprocess.TimeoutExpired:
            raise Problem(f"git took over {_SECONDS} s.") from None
        if not 0 <= done.returncode <= highest_code:
            raise Problem(f"git failed: {one_line(done.stderr.decode(errors='replace'), 300)}")
        return done.returncode, done.stdout

    def merge(self, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
        """`ours`, with what changed from `base` to `theirs`. Nothing if the two conflict, or are not text."""
        with self.repository() as repository:
            for name, data in (("ours", ours), ("base", base), ("theirs", theirs)):
                (repository / name).write_bytes(data)
            code, merged = self.run(repository, "merge-file", "-p", "ours", "base", "theirs", highest_code=255)
        return None if code else merged


def git_folders(top: Path) -> tuple[Path, Path]:
    """Of the repository at `top`: where its HEAD and index are, and where its branches are."""
    own = top / ".git"
    if own.is_file():  # a linked worktree, or a submodule
        own = top / os.fsdecode(small_file(own).removeprefix(b"gitdir:").strip())
    return own, own / os.fsdecode(small_file(own / "commondir").strip())


def small_file(path: Path) -> bytes:
    """Empty if it cannot be read."""
    with suppress(OSError, Problem, ValueError):
        return read_bytes(path, 64 << 20)
    return b""
