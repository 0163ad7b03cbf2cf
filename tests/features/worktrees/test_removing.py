import json
import re
import shutil
from pathlib import Path

import pytest

from evener_tui.features.worktrees.creating import create
from evener_tui.problem import Problem
from tests.features.rewind.work import commit_all, git
from tests.features.worktrees.conftest import edit, files_in
from tests.support.files import write


def saved_ref(said):
    return re.search(r"refs/evener/discarded/\S+", said)[0]


def test_caches_copies_and_applied_changes_are_not_work_of_its_own(checkout, worktree):
    write(checkout / ".env", "A=1")
    write(checkout / ".worktreeinclude", ".env")
    refs, task = git(checkout, "for-each-ref"), create(checkout, "area/fix")[0]
    for name in ("build/out.js", "lib/__pycache__/c.pyc", "node_modules/x/index.js", "local/env/pyvenv.cfg"):
        write(task / name, "x")
    (task / "build").chmod(0o555)
    git(task, "mv", "a.txt", "moved.txt")
    edit(task / "moved.txt", 2, "task")
    edit(checkout / "a.txt", 20, "mine")
    worktree("apply", "area/fix", "-y")
    assert worktree("remove", "area/fix") == (0, "Removed the worktree area/fix.\n")
    assert git(checkout, "for-each-ref") == refs
    assert [each.name for each in task.parent.iterdir()] == [".checkout"]
    assert len(git(checkout, "worktree", "list").splitlines()) == 1


def test_each_kind_of_work_is_listed_and_discard_saves_it_all(checkout, task, worktree, tmp_path):
    git(task, "commit", "-q", "--allow-empty", "-m", "on the branch")
    git(task, "checkout", "-q", "--detach", "HEAD~")
    git(task, "commit", "-q", "--allow-empty", "-m", "detached")
    original = (task / "a.txt").read_text()
    write(task / "a.txt", "only staged")
    git(task, "add", "a.txt")
    write(task / "a.txt", original)
    git(task, "update-index", "--assume-unchanged", "b.txt")
    for name in ("b.txt", "new.txt", "local/notes.md", ".env"):
        write(task / name, "work")
    work = files_in(task)
    code, said = worktree("remove", "fix", "--yes")
    assert (code, files_in(task)) == (1, work)
    for line in (
        "on the branch",
        "detached",
        "staged +a.txt",
        "file +b.txt",
        "file +new.txt",
        "ignored +local/notes.md",
    ):
        assert re.search(line, said)
    code, said = worktree("remove", "fix", "--discard")
    assert (code, task.exists()) == (0, False)
    git(checkout, "gc", "-q", "--prune=now")
    git(checkout, "worktree", "add", "-q", str(tmp_path / "back"), ref := saved_ref(said))
    assert files_in(tmp_path / "back") == work
    assert {b"on the branch", b"detached"} <= set(git(checkout, "log", "--format=%s", ref).splitlines())
    assert git(checkout, "show", f"{ref}^3:a.txt") == b"only staged"


def test_commits_count_until_another_branch_has_them(checkout, task, worktree):
    edit(task / "a.txt", 2, "task")
    git(task, "commit", "-qam", "fix it")
    assert "was applied" not in worktree("remove", "fix")[1]
    worktree("apply", "fix", "-y")
    assert "fix it\nIt was applied, but that brings only the changes" in worktree("remove", "fix")[1]
    assert worktree() == worktree("list")
    git(checkout, "branch", "kept", "evener/fix")
    assert worktree("remove", "fix")[0] == 0


def test_a_nested_repository_is_never_deleted_and_its_settings_never_run(checkout, task, worktree, tmp_path):
    write(task / "inner/file", "one")
    write(task / "inner/.gitattributes", "* filter=mine")
    commit_all(task / "inner")
    git(task, "add", "inner")
    git(task / "inner", "config", "filter.mine.clean", f"touch {tmp_path}/ran")
    write(task / "inner/file", "two")
    assert "nested   inner" in worktree("remove", "fix")[1]
    kept = Path(worktree("remove", "fix", "--discard")[1].split()[-1])
    assert (kept / "files/inner/file").read_text() == "two"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pruned", [False, True])
def test_one_deleted_by_hand_says_so_and_keeps_its_commits(checkout, task, worktree, pruned):
    edit(task / "a.txt", 2, "task")
    git(task, "commit", "-qam", "fix it")
    shutil.rmtree(task)
    if pruned:
        git(checkout, "worktree", "prune")
    (row,) = json.loads(worktree("list", "--json")[1])
    assert (row["name"], row["state"], row["changedFiles"], row["commits"]) == ("fix", "missing", 1, 1)
    with pytest.raises(Problem, match="folder was deleted, but it still holds work"):
        create(checkout, "fix")
    assert "folder was deleted" in worktree("apply", "fix", "-y")[1]
    assert "task" in (checkout / "a.txt").read_text()
    assert b"fix it" in git(checkout, "log", saved_ref(worktree("remove", "fix", "--discard")[1]))
    assert create(checkout, "fix")[0].is_dir()


def test_an_unknown_name_lists_the_known(task, worktree):
    for action in ("apply", "undo", "remove"):
        code, said = worktree(action, "../fix")
        assert (code, said.endswith("no worktree called ../fix. It has fix.\n")) == (1, True)


def test_a_checkout_that_has_moved_still_gets_its_work(checkout, task, worktree):
    edit(task / "a.txt", 2, "task")
    moved = checkout.rename(checkout.with_name("moved"))
    assert worktree("apply", "fix", "-y", "--dir", str(moved))[0] == 0
    assert "task" in (moved / "a.txt").read_text()
