import errno
import io
import os
import shutil

import pytest

from evener_tui.changes.tree import Tree
from evener_tui.config.options import Options
from evener_tui.config.trust import Trust, set_trust
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.features.worktrees import applying
from evener_tui.features.worktrees.creating import create
from evener_tui.problem import Problem
from tests.features.rewind.work import git
from tests.features.worktrees.conftest import LINES, edit, files_in
from tests.support.files import write


def test_every_kind_of_change_arrives_and_goes_back_and_git_is_not_touched(checkout, task, worktree):
    edit(task / "a.txt", 2, "committed")
    git(task, "commit", "-qam", "one")
    write(task / "logo.bin", b"\0\3")
    write(task / os.fsdecode(b"new/deep/caf\xe9\n.sh"), "run\n").chmod(0o755)
    (task / "link").symlink_to("/etc/hostname")
    (task / "b.txt").unlink()
    write(task / "b.txt/inside", "a file became a folder")
    shutil.rmtree(task / "lib")
    (task / "lib").symlink_to("new")
    (task / ".gitignore").chmod(0o755)
    before, index = files_in(checkout), (checkout / ".git/index").read_bytes()
    head, staged = git(checkout, "rev-parse", "HEAD"), git(task, "status", "--porcelain")
    code, said = worktree("apply", "fix", "--yes")
    assert (code, said.splitlines()[-1]) == (0, "To take it back: evener-tui worktree undo fix")
    assert files_in(checkout) == files_in(task)
    assert ((checkout / ".git/index").read_bytes(), git(checkout, "rev-parse", "HEAD")) == (index, head)
    assert git(task, "status", "--porcelain") == staged
    assert worktree("undo", "fix", "--yes")[0] == 0
    assert files_in(checkout) == before
    assert "nothing to undo" in worktree("undo", "fix", "--yes")[1]


def test_the_users_edits_stay_through_a_rename_a_second_apply_and_each_undo(checkout, task, worktree):
    edit(checkout / "a.txt", 20, "mine")
    edit(checkout / "b.txt", 20, "mine")
    before = files_in(checkout)
    edit(task / "a.txt", 2, "first")
    (task / "b.txt").rename(task / "moved.txt")
    assert worktree("apply", "fix", "-y")[0] == 0
    assert "mine" in (checkout / "moved.txt").read_text()
    assert "Nothing to apply" in worktree("apply", "fix")[1]
    after_first = files_in(checkout)
    write(task / "a.txt", (task / "a.txt").read_text().replace("first", "second"))
    assert worktree("apply", "fix", "-y")[0] == 0
    assert (checkout / "a.txt").read_text() == "a.txt\n" + LINES.replace("line 20", "mine").replace("line 2", "second")
    worktree("undo", "fix", "-y")
    assert files_in(checkout) == after_first
    edit(checkout / "a.txt", 10, "later")
    worktree("undo", "fix", "-y")
    assert files_in(checkout) == before | {"a.txt": (before["a.txt"][0].replace(b"line 10", b"later"), False)}


def test_what_the_user_threw_away_after_an_apply_comes_again(checkout, task, worktree):
    edit(task / "a.txt", 2, "first")
    worktree("apply", "fix", "-y")
    git(checkout, "restore", ".")
    assert worktree("remove", "fix")[0] == 1
    edit(task / "a.txt", 10, "second")
    worktree("apply", "fix", "-y")
    assert files_in(checkout) == files_in(task)


def test_commits_that_the_task_took_from_the_checkout_are_not_its_changes(checkout, task, worktree):
    edit(checkout / "b.txt", 2, "upstream")
    git(checkout, "commit", "-qam", "upstream")
    git(task, "merge", "-q", git(checkout, "rev-parse", "HEAD").decode().strip())
    write(checkout / "b.txt", "rewritten since\n")
    edit(task / "a.txt", 2, "task")
    assert "1 file changed" in worktree("apply", "fix", "-y")[1]


@pytest.mark.parametrize("flags", [(), ("--yes",)])
def test_a_conflict_changes_nothing_and_names_every_file(checkout, task, worktree, flags):
    for folder in (checkout, task):
        edit(folder / "a.txt", 2, folder.name)
        write(folder / "logo.bin", b"\0" + folder.name.encode())
        write(folder / "new.txt", folder.name)
    edit(checkout / "b.txt", 2, "mine")
    (task / "b.txt").unlink()
    (checkout / "out").symlink_to(checkout.parent)
    write(task / "out/escaped", "x")
    write(checkout / "notes/mine", "x")
    write(task / "notes", "x")
    write(task / "harmless", "x")
    before = files_in(checkout.parent)
    code, said = worktree("apply", "fix", *flags)
    named = [line.split(":")[0].strip() for line in said.splitlines()[1:]]
    assert (code, named) == (1, ["a.txt", "b.txt", "logo.bin", "new.txt", "notes", "out"])
    assert files_in(checkout.parent) == before


def test_the_preview_asks_and_only_what_it_showed_is_applied(checkout, task, worktree, monkeypatch):
    edit(task / "a.txt", 2, "task")
    write(task / "run.log", "ignored")
    before = files_in(checkout)
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    code, said = worktree("apply", "fix")
    assert (code, "a.txt +1 -1" in said, "stay in the worktree: run.log" in said) == (1, True, True)
    shown = applying.preview(checkout, "fix", undo=False)
    write(task / "unseen", "x")
    with pytest.raises(Problem, match="no longer as the preview"):
        applying.apply(checkout, "fix", undo=False, digest=shown.digest)
    assert files_in(checkout) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert worktree("apply", "fix")[0] == 0
    assert (checkout / "unseen").exists()


@pytest.mark.parametrize("error", [errno.EACCES, errno.ENOSPC])
def test_a_file_that_cannot_be_written_takes_the_others_back(checkout, task, worktree, monkeypatch, error):
    def failing(tree, path, *more, write=Tree.write):
        if path == b"lib/c.txt":
            raise OSError(error, os.strerror(error))
        write(tree, path, *more)

    monkeypatch.setattr(Tree, "write", failing)
    for name in ("a.txt", "lib/c.txt"):
        edit(task / name, 2, "task")
    before = files_in(checkout)
    code, said = worktree("apply", "fix", "-y")
    assert (code, os.strerror(error) in said, files_in(checkout)) == (1, True, before)
    assert "nothing to undo" in worktree("undo", "fix", "-y")[1]


def test_an_undo_after_a_kill_leaves_no_scratch_file_and_no_new_folder(checkout, task, worktree, monkeypatch):
    def dying(tree, path, *more, original=Tree.write):
        if path == b"new/file":
            write(checkout / "new/.evener-restoring", "half")
            raise KeyboardInterrupt
        original(tree, path, *more)

    write(task / "new/file", "x")
    before = files_in(checkout)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Tree, "write", dying)
        applying.apply(checkout, "fix", undo=False)
    assert worktree("undo", "fix", "-y")[0] == 0
    assert files_in(checkout) == before


def test_line_ends_that_git_converts_are_no_conflict(checkout, worktree):
    git(checkout, "config", "core.autocrlf", "true")
    (checkout / "a.txt").unlink()
    git(checkout, "restore", "a.txt")
    task = create(checkout, "fix")[0]
    edit(checkout / "a.txt", 20, "mine")
    edit(task / "a.txt", 2, "task")
    assert worktree("apply", "fix", "-y")[0] == 0
    wanted = "a.txt\n" + LINES.replace("line 20", "mine").replace("line 2", "task")
    assert (checkout / "a.txt").read_bytes() == wanted.replace("\n", "\r\n").encode()


def test_settings_that_a_task_made_wait_for_a_review_even_once_applied(checkout, task, worktree):
    set_trust(checkout, Trust())
    write(task / ".evener/launch.toml", 'model = "openai/theirs"\n')
    assert load_environment(task, Options()).settings.model is None
    assert "/trust" in worktree("apply", "fix", "-y")[1]
    assert load_environment(checkout, Options()).settings.model is None
