"""What a worktree holds that is nowhere else, and removing one without losing any of that."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.changes.versions import name_of
from evener_tui.config.worktrees import WorktreePlace
from evener_tui.features.worktrees.merging import merging
from evener_tui.features.worktrees.repository import InUse, Repository, Worktree, answer, occupied, paths_from
from evener_tui.features.worktrees.snapshot import WorktreeSnapshot, differences
from evener_tui.problem import Problem
from evener_tui.protocol.worktrees import COMMITS_STAY, WorktreeRow, Worktrees
from evener_tui.system.safe_write import make_private
from evener_tui.text import printable

_LINES_SHOWN = 200


def _own_commits(snapshot: WorktreeSnapshot) -> list[str]:
    worktree = snapshot.worktree
    others = (f"--exclude={worktree.branch}", "--branches", "--tags", "--remotes", "--glob=refs/evener/discarded")
    head = filter(None, [worktree.repository.commit_at("HEAD")])
    words = ("rev-list", "--oneline", *snapshot.tips, "--not", *others, *head, "--")
    return [printable(line) for line in os.fsdecode(worktree.repository.git.run(*words).stdout).split("\n")[:-1]]


def _own_work(snapshot: WorktreeSnapshot) -> list[str]:
    """A change is elsewhere only if the checkout has it now, whether or not it was applied once."""
    worktree, repository, head = snapshot.worktree, snapshot.worktree.repository, snapshot.tips[0]
    uncommitted = set(differences(repository, head, snapshot.tree)[0])
    with merging(worktree, with_records=False) as merge:
        merge.bring(snapshot.tree, head)
        files = uncommitted & {*(each.path for each in merge.changes), *merge.conflicts}
    new_content = ("-r", "--name-only", "-M100%", "--diff-filter=AMT")
    staged = set(paths_from(repository.git, "diff-tree", *new_content, head, snapshot.staged))
    staged &= set(differences(repository, snapshot.staged, snapshot.tree)[0])
    kinds = {"file": files, "staged": staged - files, "ignored": snapshot.ignored, "nested": snapshot.repositories}
    lines = [f"commit   {each}" for each in _own_commits(snapshot)]
    lines += [f"{kind:9}{name_of(path)}" for kind, paths in kinds.items() for path in sorted(paths)]
    return [*lines[:_LINES_SHOWN], f"and {len(lines) - _LINES_SHOWN:,} more"] if lines[_LINES_SHOWN:] else lines


def listing(cwd: Path) -> Worktrees:
    with Repository(cwd).locked() as repository:
        return Worktrees(tuple(_row(Worktree(repository, name)) for name in repository.names()))


def _row(worktree: Worktree) -> WorktreeRow:
    try:
        with occupied(worktree.place, alone=True):
            state = "missing" if worktree.is_missing else "idle"
    except InUse:
        state = "live"
    can_undo = bool(worktree.commit("applied") or worktree.commit("pending"))
    row = WorktreeRow(worktree.name, worktree.branch, str(worktree.place.root), state, 0, 0, (), can_undo)
    try:
        snapshot = WorktreeSnapshot(worktree)
        changed = len(differences(worktree.repository, snapshot.base(), snapshot.tree)[0])
        own_work = tuple(_own_work(snapshot))
        return replace(row, changed_files=changed, commits=len(_own_commits(snapshot)), own_work=own_work)
    except (Problem, OSError) as error:
        return replace(row, problem=str(error))


def remove(cwd: Path, name: str, *, discard: bool) -> list[str]:
    """Returns what to tell the user."""
    with Repository(cwd).locked() as repository:
        return remove_locked(repository.find(name), discard=discard)


def remove_if_empty(place: WorktreePlace) -> None:
    with suppress(Problem):
        remove(place.checkout, place.name, discard=False)


def remove_locked(worktree: Worktree, *, discard: bool = False) -> list[str]:
    with occupied(worktree.place, alone=True):
        snapshot = WorktreeSnapshot(worktree)
        work, name = _own_work(snapshot), worktree.name
        if work and not discard:
            gone = "'s folder was deleted, but it still" if worktree.is_missing else ""
            advice = f"`evener-tui worktree remove {name} --discard` saves that under a ref, and removes it."
            lead = f"The worktree {name}{gone} holds work that is nowhere else, so it was not removed:"
            why = [COMMITS_STAY] if worktree.commit("applied") and _own_commits(snapshot) else []
            raise Problem("\n".join((lead, *(f"  {line}" for line in work), *why, advice)))
        saved = _save(snapshot) if work else []
        _delete(worktree, snapshot.tips)
    return [f"Removed the worktree {name}.", *saved]


def _save(snapshot: WorktreeSnapshot) -> list[str]:
    """As a stash does: one commit with its files, whose parents have its commits and what was staged."""
    worktree, repository = snapshot.worktree, snapshot.worktree.repository
    staged = repository.new_commit(snapshot.staged, f"Staged in {worktree.name}", snapshot.tips[0])
    commit = repository.new_commit(snapshot.with_ignored(), f"Discarded {worktree.name}", *snapshot.tips, staged)
    label = f"{worktree.name.replace('/', '-')}-{time.strftime('%Y%m%d')}-{commit[:7]}"
    ref = f"refs/evener/discarded/{label}"
    repository.change_refs(f"update {ref} {commit}")
    os.sync()  # git leaves new objects unsynced, and the files are about to go
    said = [f"Its work is saved as {ref}", f"To get it back: git worktree add FOLDER {ref}"]
    if snapshot.repositories:  # no commit can hold those
        kept = make_private(worktree.place.root.with_name(".kept") / label)
        if worktree.entry and (worktree.entry / "modules").exists():
            shutil.copytree(worktree.entry / "modules", kept / "modules", symlinks=True, dirs_exist_ok=True)
        if not worktree.is_missing:
            worktree.place.root.rename(kept / "files")
        said.append(f"It held other repositories, so its folder was moved to {kept}")
    return said


def _delete(worktree: Worktree, tips: list[str]) -> None:
    repository, root, branch = worktree.repository, worktree.place.root, f"refs/heads/{worktree.branch}"
    if root.exists():
        root.rename(make_private(repository.scratch) / "removed")
    if worktree.entry:
        repository.drop_entry(worktree.entry)
    is_checked_out = f"branch {branch}" in answer(repository.git, "worktree", "list", "--porcelain").split("\n")
    if (tip := repository.commit_at(branch)) in tips and not is_checked_out:
        repository.change_refs(f"delete {branch} {tip}")
    repository.change_refs(f"delete {worktree.ref('pending')}", f"delete {worktree.ref('applied')}")
    for suffix in (".sqlite", ".sqlite-journal", ".lock"):
        worktree.store.with_suffix(suffix).unlink(missing_ok=True)
    repository.change_refs(f"delete {worktree.ref('start')}")
