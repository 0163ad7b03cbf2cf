"""Making a worktree."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from evener_tui.changes.versions import name_of
from evener_tui.config.worktrees import CHECKOUT_LINK, WorktreePlace
from evener_tui.features.worktrees.removing import remove_locked
from evener_tui.features.worktrees.repository import Repository, Worktree, answer, nul_separated, paths_from
from evener_tui.problem import Problem
from evener_tui.protocol.events import Notice
from evener_tui.system.encodings import as_utf8
from evener_tui.system.files import decode_text, naming, read_bytes
from evener_tui.system.git import git_folders
from evener_tui.system.paths import real
from evener_tui.system.safe_write import folder_at, make_private, write_atomically
from evener_tui.text import counted, listed, one_line, printable

INCLUDE_FILE = ".worktreeinclude"
_LONGEST_NAME = 100  # bytes
_READ_IN_THE_CHECKOUT = (b".agents/", b".claude/", b".evener/")  # so a task has these, committed or not


def check_name(repository: Repository, name: str) -> None:
    """Raises `Problem` unless a worktree can be made with it. One whose folder is missing may still be in the way."""
    is_plain = printable(name) == name and len(name.encode()) <= _LONGEST_NAME and not name.startswith("-")
    if not is_plain or repository.git.run("check-ref-format", f"refs/heads/evener/{name}", highest_code=1).returncode:
        raise Problem(
            f"`{one_line(name, 60)}` cannot name a git branch. Use up to {_LONGEST_NAME} letters, digits and dashes, "
            "as in fix-retry."
        )
    if not repository.commit_at("HEAD"):
        raise Problem(f"{repository.checkout} has no commit yet, and a worktree starts from one. Commit first.")
    if not (worktree := Worktree(repository, name)).is_missing:
        raise Problem(
            f"The worktree {name} exists already. Choose another name, go on in it with --worktree {name} --continue, "
            f"or start a new session there with --dir {worktree.place.root}"
        )
    wanted, ours = f"evener/{name}/", name in repository.names()
    for branch in answer(repository.git, "for-each-ref", "--format=%(refname:lstrip=2)/", "refs/heads/").split():
        if (wanted.startswith(branch) or branch.startswith(wanted)) and not ours:
            raise Problem(f"The name {name} is taken by the branch {branch[:-1]}. Choose another.")


def create(cwd: Path, name: str) -> tuple[Path, list[Notice]]:
    """Returns the folder in it that stands for `cwd`, and what to tell the user."""
    with Repository(cwd).locked() as repository:
        check_name(repository, name)
        included = _included(repository)
        if name in repository.names():
            remove_locked(repository.find(name))  # which refuses if it has left work
        worktree, head = Worktree(repository, name), repository.commit_at("HEAD")
        repository.change_refs(f"create {worktree.ref('start')} {head}")
        try:
            repository.change_refs(f"create refs/heads/{worktree.branch} {head}")
            skipped = _check_out(worktree, included)
        except (Problem, OSError):
            with suppress(Problem, OSError):
                remove_locked(Worktree(repository, name))
            raise
        folder = worktree.place.folder_for(cwd)
        with folder_at(folder, create=True):  # git may track nothing in it
            return folder, _notices(worktree, head, len(included) - len(skipped), skipped)


def _check_out(worktree: Worktree, included: list[bytes]) -> list[str]:
    """Returns those of `included` that were not copied."""
    repository, place = worktree.repository, worktree.place
    unready = make_private(repository.scratch) / place.root.name
    repository.git.run("worktree", "add", "--quiet", str(unready), worktree.branch)
    skipped = [name_of(path) for path in included if not _copy(Path(os.fsdecode(path)), place._replace(root=unready))]
    with suppress(FileExistsError):
        (make_private(place.root.parent) / CHECKOUT_LINK).symlink_to(place.checkout)
    entry = real(git_folders(unready)[0])
    # Not `git worktree move`, which renames first: a kill would leave a folder that git does not list.
    write_atomically(entry / "gitdir", bytes(place.root / ".git") + b"\n")
    unready.rename(place.root)
    return skipped


def _included(repository: Repository) -> list[bytes]:
    """The files that match `.worktreeinclude` and that git ignores."""
    path = repository.checkout / INCLUDE_FILE
    if not os.path.lexists(path):
        return []
    if not real(path).is_relative_to(repository.checkout):
        raise Problem(f"{path} is a link that leads out of the checkout. Put the file itself there.")
    with naming(path):
        patterns = decode_text(as_utf8(read_bytes(path)))
    write_atomically(plain := repository.scratch / INCLUDE_FILE, patterns.encode())
    matching = paths_from(repository.git, "ls-files", "--others", "--ignored", f"--exclude-from={plain}")
    names = nul_separated([b"./" + each for each in matching])  # a leading colon would mean something to git
    ignored = repository.git.run("check-ignore", "-z", "--stdin", stdin=names, highest_code=1).stdout
    return [each.removeprefix(b"./") for each in ignored.split(b"\0")[:-1]]


def _copy(path: Path, place: WorktreePlace) -> bool:
    """A link is copied as a link, unless a write through it would leave the worktree."""
    source, target = place.checkout / path, place.root / path
    if source.is_symlink() and not real(target.parent / source.readlink()).is_relative_to(place.root):
        return False
    try:
        with folder_at(target.parent, create=True):  # it follows no link
            if not os.path.lexists(target):
                shutil.copy2(source, target, follow_symlinks=False)
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileNotFoundError):
        return False
    return True


def _notices(worktree: Worktree, head: str, copied: int, skipped: list[str]) -> list[Notice]:
    made = f"A new worktree, on the branch {worktree.branch} from {head[:7]}"
    copies = f", with {counted(copied, 'ignored file')} copied" if copied else ""
    how = f"/worktrees applies it to the checkout, as does `evener-tui worktree apply {worktree.name}`."
    notices = [Notice("worktree_created", f"{made}{copies}. {how}", "info")]
    status = ("status", "-z", "--porcelain", "--no-renames", "--ignore-submodules=dirty", "--untracked-files=normal")
    rows = worktree.repository.git.run("--no-optional-locks", *status).stdout.split(b"\0")[:-1]
    if behind := [row[3:] for row in rows if not row[3:].startswith(_READ_IN_THE_CHECKOUT)]:
        names = listed(list(map(name_of, behind)))
        notices.append(Notice("uncommitted_work", f"Uncommitted work stays behind in the checkout: {names}."))
    if skipped:
        message = f"Some of {INCLUDE_FILE} was not copied: {listed(skipped)}. Links out of it, nested repositories"
        notices.append(Notice("worktree_include", f"{message} and unreadable files never are."))
    if (worktree.place.root / ".gitmodules").exists():
        message = "Submodules are empty in a new worktree. `git submodule update --init` there fills them."
        notices.append(Notice("worktree_submodules", message))
    return notices
