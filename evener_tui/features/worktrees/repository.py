"""The worktrees of one repository, as git records them. All of it blocks.

A worktree exists from the moment that its `start` ref does. Its folder is made and deleted in a scratch folder, and
gets or loses its name by one rename, so after a kill it is either whole or missing.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from evener_tui.changes.project import Project
from evener_tui.changes.versions import digest_of
from evener_tui.config.folders import project_levels
from evener_tui.config.keys import secret_variables
from evener_tui.config.worktrees import WorktreePlace, checkout_of, worktree_at, worktrees_folder
from evener_tui.problem import Problem
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.files import bytes_or_empty
from evener_tui.system.git import Git, git_folders
from evener_tui.system.paths import real
from evener_tui.system.safe_write import held_open
from evener_tui.text import listed, one_line

# Under refs/evener/. `start`: the commit that it began at. `applied`: its files at the last apply, with the apply
# before as its parent. `pending`: the same for an apply that is being made or undone.
RefKind = Literal["start", "applied", "pending"]

_SECONDS = 600  # checking out a large repository
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # set when a git hook starts us
_IDENTITY = {f"GIT_{who}_{what}": "evener-tui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class InUse(Problem):
    pass


def project_at(folder: Path) -> Project:
    return Project(Workspace(folder, folder, hidden_variables=secret_variables()))


def with_variables(git: Git, **variables: Path) -> Git:
    return replace(git, variables={**git.variables, **{name: str(path) for name, path in variables.items()}})


def answer(git: Git, *words: str) -> str:
    """Empty if git's answer is no."""
    return os.fsdecode(git.run(*words, highest_code=1).stdout).strip()


def paths_from(git: Git, command: str, *words: str) -> list[bytes]:
    return git.run(command, "-z", *words).stdout.split(b"\0")[:-1]


def nul_separated(paths: list[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


def delete_folder(folder: Path) -> None:
    """Also one with read-only folders in it, as Go leaves."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not (path.is_symlink() or os.access(path, os.R_OK | os.W_OK | os.X_OK)):
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def occupied(place: WorktreePlace, *, alone: bool = False) -> Iterator[None]:
    """Each session in a worktree holds this, and a removal holds it `alone`. Only that raises `InUse`."""
    folder = git_folders(place.root)[0]
    if not folder.is_dir():
        yield
        return
    try:
        with held_open(folder) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            yield
    except BlockingIOError:
        raise InUse(f"A session is open in the worktree {place.name}. End it first.") from None


class Repository:
    def __init__(self, cwd: Path) -> None:
        self.checkout = real(project_levels(checkout_of(cwd))[0])
        self.common = real(git_folders(self.checkout)[1])
        if not (self.common / "HEAD").exists():
            raise Problem(f"{cwd} is not in a git repository, which a worktree needs. `git init` makes one.")
        git = project_at(self.checkout).git
        variables = {name: value for name, value in git.variables.items() if name not in _ELSEWHERE}
        self.git = replace(git, variables=variables | _IDENTITY, seconds=_SECONDS)
        self.scratch = worktrees_folder() / f".scratch-{digest_of(bytes(self.common))[:12].decode()}"

    @contextmanager
    def locked(self) -> Iterator[Repository]:
        """One thing at a time. Whatever is in the scratch folder, before or after, is nobody's work."""
        try:
            with held_open(self.common) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._sweep()
                try:
                    yield self
                finally:
                    self._sweep()
        except OSError as error:
            raise Problem(f"{os.fsdecode(error.filename or 'A file')} cannot be used: {error.strerror}.") from None

    def _sweep(self) -> None:
        for folder, entry in self.entries().items():
            if folder.parent == self.scratch:
                self.drop_entry(entry)
        delete_folder(self.scratch)

    def drop_entry(self, entry: Path) -> None:
        """git ignores an entry without this file, but fails on one that has it and lacks others."""
        (entry / "gitdir").unlink()
        delete_folder(entry)

    def entries(self) -> dict[Path, Path]:
        """By each linked worktree's folder, git's own folder for it."""
        named = {
            file.parent: os.fsdecode(bytes_or_empty(file).strip()) for file in self.common.glob("worktrees/*/gitdir")
        }
        return {Path(os.path.normpath(entry / name)).parent: entry for entry, name in named.items() if name}

    def commit_at(self, name: str) -> str:
        """Empty if there is none."""
        return answer(self.git, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def change_refs(self, *commands: str) -> None:
        """As `git update-ref --stdin` takes them."""
        self.git.run("update-ref", "--stdin", stdin=os.fsencode("".join(f"{each}\n" for each in commands)))

    def new_commit(self, tree: str, message: str, *parents: str) -> str:
        words = [word for parent in dict.fromkeys(filter(None, parents)) for word in ("-p", parent)]
        return self.git.run("commit-tree", *words, "-m", message, tree).stdout.decode().strip()

    def names(self) -> list[str]:
        return answer(self.git, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/evener/start/").split()

    def find(self, name: str) -> Worktree:
        if name not in (names := self.names()):
            known = f"It has {listed(names, 10)}." if names else "`--worktree NAME` starts a session in a new one."
            raise Problem(f"{self.checkout} has no worktree called {one_line(name, 80)}. {known}")
        return Worktree(self, name)


class Worktree:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository, self.name, self.branch = repository, name, f"evener/{name}"
        self.place = WorktreePlace.planned(repository.checkout, name)
        self.entry: Path | None = None
        for folder, entry in repository.entries().items():
            if folder.name == self.place.root.name and folder.parent.parent == worktrees_folder():
                # It may be of another checkout of this repository, or this one may have moved.
                self.place, self.entry = worktree_at(folder) or self.place._replace(root=folder), entry
        self.is_missing = not self.place.root.is_dir()
        self.store = self.place.root.with_name(f".{self.place.root.name}.sqlite")  # what its applies replaced

    def ref(self, kind: RefKind) -> str:
        return f"refs/evener/{kind}/{self.name}"

    def commit(self, kind: RefKind) -> str:
        return self.repository.commit_at(self.ref(kind))

    def tips(self) -> list[str]:
        """Its HEAD, and then its branch if the task has left that."""
        head = [f"worktrees/{self.entry.name}/HEAD"] if self.entry else []
        found = map(self.repository.commit_at, (*head, f"refs/heads/{self.branch}"))
        return list(dict.fromkeys(filter(None, found))) or [self.commit("start")]
